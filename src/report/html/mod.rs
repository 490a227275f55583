//! One self-contained page: no script, and nothing fetched.

mod charts;
mod exhibits;

use std::fmt::Write;

use super::wording;
use crate::diagnosis::{Diagnosis, Finding, Fix, Severity, Status};
use crate::hostlist;
use crate::text::printable;

pub fn render(diagnosis: &Diagnosis) -> String {
    let subject = escape(&diagnosis.subject);
    let worst = diagnosis
        .findings
        .iter()
        .map(|finding| finding.severity)
        .max();
    let verdict = match worst {
        Some(Severity::Error) => "error",
        Some(Severity::Warning) => "warning",
        _ if diagnosis.incomplete => "skipped",
        _ => "pass",
    };
    let mut page = format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>mpidoctor: {subject}</title>
<style>
{style}</style>
</head>
<body>
<header>
<h1><small>mpidoctor</small> {subject}</h1>
<p class="stack">{stack}</p>
<p class="verdict {verdict}">{tally}</p>
</header>
<main>
"#,
        style = include_str!("style.css"),
        stack = escape(&diagnosis.headline.join(" · ")),
        tally = prose(&wording::tally(diagnosis)),
    );
    page += &areas(diagnosis);
    if !diagnosis.findings.is_empty() {
        page += &section("Findings", &each(&diagnosis.findings, finding));
    }
    if !diagnosis.not_checked.is_empty() {
        let entries = each(&diagnosis.not_checked, |entry| {
            format!(
                "<li><b>{}</b>: {}</li>\n",
                escape(&entry.what),
                prose(&entry.why)
            )
        });
        page += &section("Not checked", &format!("<ul>\n{entries}</ul>\n"));
    }
    page += &each(&diagnosis.exhibits, |exhibit| {
        section(&exhibit.title, &exhibits::draw(&exhibit.body))
    });
    page + concat!(
        "</main>\n<footer>mpidoctor ",
        env!("CARGO_PKG_VERSION"),
        "</footer>\n</body>\n</html>\n"
    )
}

fn section(title: &str, content: &str) -> String {
    format!(
        "<section>\n<h2>{}</h2>\n{content}</section>\n",
        escape(title)
    )
}

fn areas(diagnosis: &Diagnosis) -> String {
    let rows = each(&diagnosis.areas, |area| {
        let (class, label) = match area.status {
            Status::Pass => ("pass", "passed"),
            Status::NotChecked => ("skipped", "not checked"),
            Status::Warning => ("warning", "warning"),
            Status::Error => ("error", "error"),
        };
        format!(
            "<tr class=\"{class}\"><td class=\"mark\" aria-label=\"{label}\">{}</td><th scope=\"row\">{}</th><td>{}</td></tr>\n",
            wording::mark(area.status, true),
            escape(&area.name),
            prose(&area.summary)
        )
    });
    if rows.is_empty() {
        rows
    } else {
        format!("<table class=\"areas\">\n{rows}</table>\n")
    }
}

fn finding(finding: &Finding) -> String {
    let severity = finding.severity;
    let follows = if finding.caused_by.is_some() {
        " follows"
    } else {
        ""
    };
    let mut about = format!("<code>{}</code>", escape(finding.id.as_str()));
    if let Some(cause) = &finding.caused_by {
        let _ = write!(
            about,
            " · follows from <code>{}</code>",
            escape(cause.as_str())
        );
    }
    if !finding.hosts.is_empty() {
        let _ = write!(
            about,
            " · on <code>{}</code>",
            escape(&hostlist::fold(&finding.hosts))
        );
    }
    format!(
        "<article class=\"{severity}{follows}\">\n<h3><span class=\"badge\">{severity}</span> {}</h3>\n<p class=\"about\">{about}</p>\n{}{}</article>\n",
        prose(&finding.title),
        block("evidence", &finding.evidence),
        each(
            finding.fixes.iter().filter(|_| finding.caused_by.is_none()),
            fix
        )
    )
}

fn fix(fix: &Fix) -> String {
    let class = if fix.is_verified() {
        "fix verified"
    } else {
        "fix"
    };
    format!(
        "<p class=\"{class}\"><b>{}:</b> {}</p>\n{}{}",
        escape(wording::fix_label(fix)),
        prose(&fix.text),
        block("command", &wording::fix_lines(fix)),
        each(&fix.cost, |cost| format!(
            "<p class=\"about\">Price: {}</p>\n",
            prose(cost)
        ))
    )
}

fn block(class: &str, lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let lines: Vec<_> = lines.iter().map(|line| escape(line)).collect();
    format!("<pre class=\"{class}\">{}</pre>\n", lines.join("\n"))
}

fn each<T>(items: impl IntoIterator<Item = T>, draw: impl FnMut(T) -> String) -> String {
    items.into_iter().map(draw).collect()
}

/// Safe between tags and in a quoted attribute.
fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(&printable(text)).into_owned()
}

/// A sentence, with what is in backticks set as code.
fn prose(text: &str) -> String {
    each(wording::code_spans(text), |(piece, is_code)| {
        if is_code {
            format!("<code>{}</code>", escape(piece))
        } else {
            escape(piece)
        }
    })
}
