//! Tables and trees as text.

use colored::Colorize;
use textwrap::core::display_width;

use super::layout::Page;
use super::{Style, chart};
use crate::diagnosis::{Body, TreeRow};
use crate::text::printable;

/// Deeper levels are drawn at this one.
const DEEPEST: usize = 40;

pub fn draw(body: &Body, style: Style, indent: usize, page: &mut Page) {
    let margin = " ".repeat(indent);
    let lines = match body {
        Body::Table { header, rows } => return table(header, rows, indent, page),
        Body::Tree(rows) => return tree(rows, style, &margin, page),
        Body::Lines(lines) => lines.clone(),
        Body::Curves { .. } | Body::HeatMap { .. } => chart::lines(body),
    };
    lines
        .iter()
        .for_each(|line| page.raw(&format!("{margin}{}", printable(line))));
}

fn table(header: &[String], rows: &[Vec<String>], indent: usize, page: &mut Page) {
    let all = || {
        [header]
            .into_iter()
            .filter(|header| !header.is_empty())
            .chain(rows.iter().map(Vec::as_slice))
    };
    let columns = all().map(<[_]>::len).max().unwrap_or(0);
    let cells = |column: usize| all().filter_map(move |row| row.get(column));
    let widths: Vec<_> = (0..columns)
        .map(|column| {
            cells(column)
                .map(|cell| display_width(&printable(cell)))
                .max()
                .unwrap_or(0)
        })
        .collect();
    let is_number = |cell: &String| {
        cell.is_empty() || cell == "-" || cell.trim_end_matches(['x', '%']).parse::<f64>().is_ok()
    };
    let is_numeric: Vec<_> = (0..columns)
        .map(|column| rows.iter().filter_map(|row| row.get(column)).all(is_number))
        .collect();
    // Columns of words that leave the last one no room are run together instead.
    let leading: usize = widths.iter().rev().skip(1).map(|width| width + 2).sum();
    if indent + leading > page.width - 8 && !is_numeric.contains(&true) {
        return rows
            .iter()
            .for_each(|row| page.paragraph(indent, indent + 4, &row.join("  ")));
    }
    for row in all() {
        // Not by `{:width$}`, which counts characters and panics past 65535.
        let pad = |(column, cell): (usize, &String)| {
            let cell = printable(cell);
            let room = " ".repeat(widths[column] - display_width(&cell));
            if is_numeric[column] {
                format!("{room}{cell}  ")
            } else {
                format!("{cell}{room}  ")
            }
        };
        let Some((last, before)) = row.split_last() else {
            continue;
        };
        let lead = " ".repeat(indent) + &before.iter().enumerate().map(pad).collect::<String>();
        if is_numeric[before.len()] || lead.len() > page.width - 20 {
            page.raw(&(lead + &pad((before.len(), last))));
        } else {
            page.wrapped(lead.normal(), display_width(&lead), last);
        }
    }
}

fn tree(rows: &[TreeRow], style: Style, margin: &str, page: &mut Page) {
    let [branch, last, stem] = if style.unicode {
        ["├─ ", "└─ ", "│  "]
    } else {
        ["|- ", "`- ", "|  "]
    };
    // From the bottom up: the depths at which a later sibling is still to come.
    let mut is_open = [false; DEEPEST + 1];
    let mut lines = Vec::new();
    for row in rows.iter().rev() {
        let depth = row.depth.min(DEEPEST);
        let stems = (1..depth).map(|level| if is_open[level] { stem } else { "   " });
        let own = (depth > 0).then_some(if is_open[depth] { branch } else { last });
        let note = printable(&row.note);
        let note = if row.is_fault {
            note.red()
        } else {
            note.dimmed()
        };
        lines.push(format!(
            "{margin}{}{}  {note}",
            stems.chain(own).collect::<String>(),
            printable(&row.label)
        ));
        is_open[depth..].fill(false);
        is_open[depth] = true;
    }
    lines.iter().rev().for_each(|line| page.raw(line));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(rows: &[[&str; 2]]) -> String {
        let rows: Vec<_> = rows
            .iter()
            .map(|row| row.map(String::from).to_vec())
            .collect();
        let mut page = Page::new(80);
        table(&[], &rows, 0, &mut page);
        page.finish()
    }

    #[test]
    fn cells_of_any_width_line_up() {
        assert_eq!(
            drawn(&[["計算", "1"], ["abc", "20"]]),
            "計算   1\nabc   20\n"
        );
        let long = "1".repeat(70_000);
        assert!(drawn(&[["UCX_RNDV_THRESH", &long]]).contains(&long));
    }
}
