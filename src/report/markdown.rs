//! A report to paste into a ticket. Text from outside is escaped or fenced, and so stays text.

use std::fmt::Write;

use super::layout::Page;
use super::{Detail, Style, wording};
use crate::diagnosis::{Body, Diagnosis, Exhibit, Finding, Prominence, Severity};
use crate::hostlist;
use crate::text::printable;

pub fn render(diagnosis: &Diagnosis) -> String {
    // Trees and charts are drawn as for a terminal, but a ticket cannot show colours.
    colored::control::set_override(false);
    let mut blocks = vec![format!("## mpidoctor: {}", inline(&diagnosis.subject))];
    if !diagnosis.headline.is_empty() {
        blocks.push(format!(
            "Stack: {}",
            inline(&diagnosis.headline.join(" · "))
        ));
    }
    blocks.push(format!("**{}**", inline(&wording::tally(diagnosis))));
    if !diagnosis.areas.is_empty() {
        let rows = diagnosis.areas.iter().map(|area| {
            vec![
                wording::mark(area.status, true).into(),
                area.name.clone(),
                area.summary.clone(),
            ]
        });
        blocks.push(table(
            &["", "Area", "Result"].map(String::from),
            &rows.collect::<Vec<_>>(),
        ));
    }
    blocks.extend(diagnosis.findings.iter().flat_map(finding));
    let shown = diagnosis
        .exhibits
        .iter()
        .filter(|exhibit| exhibit.prominence == Prominence::Always);
    blocks.extend(shown.flat_map(exhibit));
    if !diagnosis.not_checked.is_empty() {
        let entries = diagnosis.not_checked.iter();
        let entries =
            entries.map(|entry| format!("- {}", inline(&format!("{}: {}", entry.what, entry.why))));
        blocks.extend([
            "### Not checked".into(),
            entries.collect::<Vec<_>>().join("\n"),
        ]);
    }
    blocks.join("\n\n") + "\n"
}

fn finding(finding: &Finding) -> Vec<String> {
    let level = if finding.caused_by.is_some() {
        "####"
    } else {
        "###"
    };
    let id = inline(&format!("`{}`", finding.id));
    let mut blocks = vec![format!(
        "{level} {} {id}: {}",
        finding.severity,
        inline(&finding.title)
    )];
    if let Some(cause) = &finding.caused_by {
        blocks.push(inline(&format!("Follows from `{cause}`.")));
    }
    if !finding.hosts.is_empty() {
        blocks.push(inline(&format!(
            "Hosts: `{}`",
            hostlist::fold(&finding.hosts)
        )));
    }
    if !finding.evidence.is_empty() {
        blocks.push(fenced("text", &finding.evidence));
    }
    for fix in finding.fixes.iter().filter(|_| finding.caused_by.is_none()) {
        blocks.push(format!(
            "**{}:** {}",
            inline(wording::fix_label(fix)),
            inline(&fix.text)
        ));
        let lines = wording::fix_lines(fix);
        if !lines.is_empty() {
            blocks.push(fenced("sh", &lines));
        }
        blocks.extend(
            fix.cost
                .iter()
                .map(|cost| format!("Price: {}", inline(cost))),
        );
    }
    blocks
}

fn exhibit(exhibit: &Exhibit) -> [String; 2] {
    let body = match &exhibit.body {
        Body::Table { header, rows } => table(header, rows),
        other => {
            let style = Style {
                width: 100,
                unicode: true,
                detail: Detail::Normal,
                fail_on: Severity::Error,
            };
            let mut page = Page::new(style.width);
            super::exhibit::draw(other, style, 0, &mut page);
            fenced(
                "text",
                &page.finish().lines().map(String::from).collect::<Vec<_>>(),
            )
        }
    };
    [format!("### {}", inline(&exhibit.title)), body]
}

fn table(header: &[String], rows: &[Vec<String>]) -> String {
    let width = rows
        .iter()
        .map(Vec::len)
        .fold(header.len().max(1), usize::max);
    let line = |cells: &[String]| {
        let cell = |index: usize| {
            cells
                .get(index)
                .map(|text| inline(text))
                .unwrap_or_default()
        };
        format!(
            "| {} |",
            (0..width).map(cell).collect::<Vec<_>>().join(" | ")
        )
    };
    let mut lines = vec![line(header), format!("|{}", " --- |".repeat(width))];
    lines.extend(rows.iter().map(|row| line(row)));
    lines.join("\n")
}

/// The fence is longer than any run of backticks inside.
fn fenced(language: &str, lines: &[String]) -> String {
    let runs = lines
        .iter()
        .flat_map(|line| line.split(|letter| letter != '`'));
    let fence = "`".repeat(runs.map(str::len).fold(2, usize::max) + 1);
    let mut block = format!("{fence}{language}\n");
    for line in lines {
        let _ = writeln!(block, "{}", printable(line));
    }
    block + &fence
}

/// One line of text in which only `code` keeps its meaning.
fn inline(text: &str) -> String {
    let mut line = String::new();
    for (piece, is_code) in wording::code_spans(&printable(text.trim())) {
        // In a table a bar would end the span, and what follows would be markup again.
        if is_code && !piece.contains(['|', '<']) {
            let _ = write!(line, "`{piece}`");
        } else if is_code {
            escape(&format!("`{piece}`"), &mut line);
        } else {
            escape(piece, &mut line);
        }
    }
    line
}

fn escape(text: &str, line: &mut String) {
    for (index, letter) in text.char_indices() {
        let (before, after) = (&text[..index], &text[index + letter.len_utf8()..]);
        let is_markup = match letter {
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            // The start of a list, and of an address that would become a link.
            '-' | '+' => line.is_empty(),
            '.' | ')' => before.ends_with("www") || line.bytes().all(|byte| byte.is_ascii_digit()),
            ':' => after.starts_with("//"),
            _ => r"\`*[]|~#$@".contains(letter),
        };
        match letter {
            '<' => line.push_str("&lt;"),
            '>' => line.push_str("&gt;"),
            '&' => line.push_str("&amp;"),
            _ if is_markup => line.extend(['\\', letter]),
            _ => line.push(letter),
        }
    }
}
