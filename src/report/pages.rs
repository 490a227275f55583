//! The pages of the checks: one for `explain`, or all of them for the manual.

use colored::Colorize;
use serde_json::{Value, json};

use super::layout::Page as Text;
use super::wording::fix_lines;
use crate::diagnosis::{Fix, FixKind};
use crate::rules::catalogue::Page;
use crate::text::printable;

fn kind(fix: &Fix) -> &'static str {
    match fix.kind {
        FixKind::Environment => "environment",
        FixKind::Launch => "launch",
        FixKind::Rebuild => "rebuild",
        FixKind::Administrator => "administrator",
    }
}

fn priced(fix: &Fix) -> String {
    fix.cost.as_ref().map_or_else(
        || fix.text.clone(),
        |cost| format!("{} (price: {cost})", fix.text),
    )
}

pub fn text(page: &Page, width: usize) -> String {
    let mut out = Text::new(width);
    out.wrapped(
        format!("{}[{}]: ", page.severity, printable(page.id.as_str())).bold(),
        4,
        &page.title,
    );
    for paragraph in page.explanation.trim_end().split("\n\n") {
        out.gap();
        if paragraph
            .lines()
            .any(|line| line.starts_with("    ") || line.starts_with("- "))
        {
            for line in paragraph.lines() {
                if line.starts_with("    ") {
                    out.raw(&printable(line))
                } else {
                    out.paragraph(0, 2, line)
                }
            }
        } else {
            out.paragraph(0, 0, &paragraph.replace('\n', " "));
        }
    }
    out.gap();
    for fix in &page.fixes {
        out.wrapped(format!("fix ({}): ", kind(fix)).bold(), 4, &priced(fix));
        fix_lines(fix)
            .iter()
            .for_each(|line| out.raw(&format!("      {}", printable(line))));
    }
    for (index, reference) in page.references.iter().enumerate() {
        if index == 0 {
            out.gap();
        }
        out.wrapped("see: ".dimmed(), 5, reference);
    }
    out.finish()
}

pub fn list(pages: &[&Page], width: usize) -> String {
    let mut out = Text::new(width);
    for family in pages.chunk_by(|a, b| a.family == b.family) {
        out.gap();
        out.raw(&printable(&family[0].family).bold().to_string());
        for page in family {
            out.wrapped(
                format!("  {:32} ", printable(page.id.as_str())).normal(),
                35,
                &page.title,
            );
        }
    }
    out.finish()
}

pub fn json(page: &Page) -> Value {
    json!({ "id": page.id, "family": page.family, "severity": page.severity, "title": page.title,
        "explanation": page.explanation.trim(), "fixes": page.fixes, "references": page.references })
}

/// The whole of docs/checks.md.
pub fn markdown(pages: &[&Page]) -> String {
    let mut out = String::from(
        "# Checks\n\nMade by `mpidoctor explain --format markdown`; edit the files in `checks/`, not this page.\nA rule may give a finding another severity than the usual one shown here.\n",
    );
    let prose = |text: &str| text.replace('<', "\\<");
    for family in pages.chunk_by(|a, b| a.family == b.family) {
        out += &format!("\n## {}\n", family[0].family);
        for page in family {
            out += &format!(
                "\n### {}\n\n**{}** ({})\n\n{}\n\n",
                page.id,
                prose(&page.title),
                page.severity,
                page.explanation.trim_end()
            );
            for fix in &page.fixes {
                let lines: String = fix_lines(fix)
                    .iter()
                    .map(|line| format!(" `{line}`"))
                    .collect();
                out += &format!("- Fix ({}): {}{lines}\n", kind(fix), prose(&priced(fix)));
            }
            if !page.references.is_empty() {
                out += &format!("- Sources: {}\n", prose(&page.references.join("; ")));
            }
        }
    }
    out
}
