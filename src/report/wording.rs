//! The phrases that all reports share.

use super::shell::{self, Shell};
use crate::diagnosis::{Diagnosis, Fix, FixKind, Severity, Status, Verification};
use crate::text::{count, shell_line};

pub fn mark(status: Status, unicode: bool) -> &'static str {
    match (status, unicode) {
        (Status::Pass, true) => "✓",
        (Status::Pass, false) => "+",
        (Status::Error, true) => "✗",
        (Status::Error, false) => "x",
        (Status::Warning, _) => "!",
        (Status::NotChecked, _) => "-",
    }
}

/// `fix, verified by a live run`.
pub fn fix_label(fix: &Fix) -> &'static str {
    match (fix.verification, fix.kind) {
        (Verification::Live, _) => "fix, verified by a live run",
        (Verification::Model, FixKind::Launch) => "fix, verified against the launcher's rules",
        (Verification::Model, _) => "fix, verified against the loader's rules and the files",
        (Verification::None, FixKind::Rebuild) => "fix (rebuild)",
        (Verification::None, FixKind::Administrator) => "fix (administrator)",
        (Verification::None, _) if fix.can_be_tried() => "fix (not tried)",
        (Verification::None, _) => "fix",
    }
}

/// What to type: lines for a POSIX shell, and the options for the launch line.
pub fn fix_lines(fix: &Fix) -> Vec<String> {
    let options = shell_line(&fix.launch_args);
    let is_said = fix.text.contains(&options);
    let launch = (!fix.launch_args.is_empty() && !is_said)
        .then(|| format!("# on the launch line: {options}"));
    fix.env
        .iter()
        .map(|change| shell::change(change, Shell::Sh))
        .chain(launch)
        .collect()
}

/// `1 error, 2 notes.` What follows from another finding is not counted again.
pub fn tally(diagnosis: &Diagnosis) -> String {
    let roots = |severity| {
        diagnosis
            .findings
            .iter()
            .filter(|finding| finding.severity == severity && finding.caused_by.is_none())
            .count()
    };
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|severity| (roots(severity), severity.to_string()));
    let parts: Vec<_> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(*number, noun))
        .collect();
    let clean = if diagnosis.run_failed {
        "The run failed, but no fault of its environment was found"
    } else if diagnosis.incomplete {
        "No problems found, but not everything was checked"
    } else {
        "No problems found"
    };
    match (diagnosis.fails_at(Severity::Warning), parts.is_empty()) {
        (true, _) => format!("{}.", parts.join(", ")),
        (false, true) => format!("{clean}."),
        (false, false) => format!("{clean}; {}.", parts.join(", ")),
    }
}

/// The pieces of a sentence, and whether each stood between backticks.
pub fn code_spans(text: &str) -> Vec<(&str, bool)> {
    let pieces: Vec<_> = text.split('`').collect();
    let is_paired = pieces.len() % 2 == 1 && !text.contains("``");
    if !is_paired {
        return vec![(text, false)];
    }
    pieces
        .into_iter()
        .zip([false, true].into_iter().cycle())
        .collect()
}
