//! Weighs a predicted failure against the live transfers and the program's own decision.

use super::case::Case;
use super::intent::Will;
use crate::diagnosis::{Basis, Finding, Severity};
use crate::facts::gpu::{Cell, Span};

/// A reason why plain GPU memory will fail.
pub struct Cause {
    pub finding: Finding,
    pub is_certain: bool,
    /// Where it strikes.
    pub spans: Vec<Span>,
    /// The worker allocates in another way than the program, so its pass does not count.
    pub escapes_worker: bool,
}

impl Cause {
    pub fn new(finding: Finding, spans: &[Span]) -> Self {
        Self {
            finding,
            is_certain: true,
            spans: spans.into(),
            escapes_worker: false,
        }
    }

    pub fn doubtful_if(self, is_doubtful: bool) -> Self {
        Self {
            is_certain: !is_doubtful,
            ..self
        }
    }
}

/// An error where the program will meet a failure that is certain, a warning where either is open.
pub fn severity(will: Will, is_certain: bool) -> Severity {
    match will {
        Will::Yes if is_certain => Severity::Error,
        Will::Yes | Will::Maybe => Severity::Warning,
        Will::NoByChoice | Will::NoByItself => Severity::Note,
    }
}

/// Adds the failing cells to a finding.
pub fn with_failures(case: &Case, finding: Finding, failures: &[Cell]) -> Finding {
    if failures.is_empty() {
        return finding;
    }
    let hosts = failures
        .iter()
        .filter_map(|cell| case.table.hosts.get(cell))
        .flatten();
    finding
        .basis(Basis::Live)
        .more_evidence(
            failures
                .iter()
                .take(2)
                .map(|cell| case.table.describe(cell)),
        )
        .hosts(hosts.filter(|_| case.facts.job.is_some()))
}

/// The text as a sentence. Only "the" and "this" get a capital: other reasons start with a name, such as `amrex`.
pub fn sentence(text: &str) -> String {
    match text.strip_prefix("th") {
        Some(rest) => format!("Th{rest}."),
        None => format!("{text}."),
    }
}
