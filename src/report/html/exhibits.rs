//! Tables and trees in the HTML page.

use super::{block, charts, each, escape};
use crate::diagnosis::{Body, TreeRow};

/// Deeper rows stay at this depth: browsers flatten deep nesting anyway.
const DEEPEST: usize = 40;

pub fn draw(body: &Body) -> String {
    let content = match body {
        Body::Lines(lines) => block("lines", lines),
        Body::Table { header, rows } => table(header, rows),
        Body::Tree(rows) => tree(rows),
        Body::Curves {
            x_label,
            y_label,
            curves,
        } => charts::curves(x_label, y_label, curves),
        Body::HeatMap {
            unit,
            labels,
            values,
        } => charts::heat_map(unit, labels, values),
    };
    format!("<div class=\"exhibit\">\n{content}</div>\n")
}

fn table(header: &[String], rows: &[Vec<String>]) -> String {
    let line = |tag: &str, cells: &[String]| {
        format!(
            "<tr>{}</tr>\n",
            each(cells, |cell| format!("<{tag}>{}</{tag}>", escape(cell)))
        )
    };
    let head = match header {
        [] => String::new(),
        _ => format!("<thead>{}</thead>\n", line("th", header)),
    };
    format!(
        "<table>\n{head}<tbody>\n{}</tbody>\n</table>\n",
        each(rows, |row| line("td", row))
    )
}

/// Nested lists whose branches fold.
fn tree(rows: &[TreeRow]) -> String {
    const CLOSE: &str = "</ul></details></li>\n";
    let mut list = String::from("<ul class=\"tree\">\n");
    let mut open = 0;
    for (index, row) in rows.iter().enumerate() {
        list += &CLOSE.repeat(open - row.depth.min(open));
        open = open.min(row.depth);
        let class = if row.is_fault { " class=\"fault\"" } else { "" };
        let text = format!(
            "<span{class}><b>{}</b> <i>{}</i></span>",
            escape(&row.label),
            escape(&row.note)
        );
        if open < DEEPEST
            && rows
                .get(index + 1)
                .is_some_and(|next| next.depth > row.depth)
        {
            list += &format!("<li><details open><summary>{text}</summary><ul>\n");
            open += 1;
        } else {
            list += &format!("<li>{text}</li>\n");
        }
    }
    list + &CLOSE.repeat(open) + "</ul>\n"
}
