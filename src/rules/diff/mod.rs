//! What changed between a run that worked and one that does not.

mod change;
mod host;
mod relevance;
mod stack;
mod variables;

use super::settle::complete;
use super::{Catalogue, ids};
use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::facts::Facts;
use crate::text;
use change::Pair;
pub use relevance::{Relevance, relevance};

/// One of the two runs.
pub struct Side<'a> {
    pub name: String,
    pub facts: &'a Facts,
    pub diagnosis: Diagnosis,
}

/// The changes that matter come first, then the faults that only the bad run has, then the other changes.
pub fn compare(good: &Side, bad: &Side, catalogue: &Catalogue) -> Diagnosis {
    let pair = Pair {
        good: good.facts,
        bad: bad.facts,
    };
    let mut out = Diagnosis {
        subject: format!("{} -> {}", good.name, bad.name),
        headline: bad.diagnosis.headline.clone(),
        ..Diagnosis::default()
    };
    let mut changes = Vec::new();
    if good.facts.program.is_some() && bad.facts.program.is_some() {
        changes.extend(stack::compare(pair));
    } else {
        out.skip("libraries", "one of the two records no program");
    }
    let loads_other_files = changes
        .iter()
        .any(|finding| finding.id != ids::CHANGED_LAUNCHER);
    changes.extend(variables::compare(pair, loads_other_files));
    changes.extend(host::compare(pair));
    changes.retain(|finding| !catalogue.silenced.contains(&finding.id));
    for finding in &mut changes {
        complete(catalogue, finding);
    }

    let faults = new_faults(good, bad);
    changes.sort_by_key(|finding| (!is_blamed(finding, &faults), finding.rank));
    let (major, minor): (Vec<_>, Vec<_>) = changes
        .into_iter()
        .partition(|finding| finding.severity > Severity::Note);
    out.area(
        "diff",
        match (major.len(), minor.len()) {
            (0, 0) => "no change".into(),
            (0, _) => "only small changes".into(),
            (count, _) => format!("{} of change that can matter", text::count(count, "kind")),
        },
    );
    if !faults.is_empty() {
        out.area(
            "faults",
            format!(
                "{} only in {}",
                text::count(faults.len(), "finding"),
                bad.name
            ),
        );
    }
    out.findings = [major, faults, minor].concat();
    out.mark_areas();
    out
}

fn new_faults(good: &Side, bad: &Side) -> Vec<Finding> {
    let was_there = |finding: &Finding| {
        let mut before = good.diagnosis.findings.iter();
        before.any(|old| old.is_same_fault(finding) && old.severity >= finding.severity)
    };
    let alarms = bad
        .diagnosis
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Note);
    let mut faults: Vec<_> = alarms
        .filter(|finding| !was_there(finding))
        .map(|finding| finding.clone().area("faults"))
        .collect();
    let ids: Vec<_> = faults.iter().map(|fault| fault.id.clone()).collect();
    for fault in &mut faults {
        fault.caused_by.take_if(|cause| !ids.contains(cause));
    }
    faults
}

/// Whether a new fault names the change's subject.
fn is_blamed(change: &Finding, faults: &[Finding]) -> bool {
    let mut lines = faults
        .iter()
        .flat_map(|fault| fault.evidence.iter().chain([&fault.title]));
    lines.any(|line| {
        line.split(|letter: char| " =:/(),".contains(letter))
            .any(|word| word == change.about)
    })
}
