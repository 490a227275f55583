//! What rules conclude and reports show. Nothing here knows about MPI.

mod exhibit;
mod finding;
mod fix;

use schemars::JsonSchema;
use serde::Serialize;

pub use exhibit::{Body, Curve, Exhibit, Prominence, TreeRow};
pub use finding::{Basis, CheckId, Finding, Severity};
pub use fix::{Fix, FixKind, Verification};

#[derive(Debug, Clone, Default)]
pub struct Diagnosis {
    /// What was examined, as the user named it.
    pub subject: String,
    /// A few words for each part of the stack: `Open MPI 4.1.4`.
    pub headline: Vec<String>,
    pub areas: Vec<Area>,
    /// The most likely root cause first; what follows from a finding comes right after it.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub exhibits: Vec<Exhibit>,
    /// Further top-level fields of the JSON report, such as `live`.
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The command's main test could not be made.
    pub incomplete: bool,
    /// A log shows a failure, which need not be a fault that mpidoctor reports.
    pub run_failed: bool,
}

/// One line of the summary: `✓ mpi  2 ranks started and exchanged data`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Area {
    pub name: String,
    pub status: Status,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pass,
    NotChecked,
    Warning,
    Error,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NotChecked {
    pub what: String,
    pub why: String,
}

impl Area {
    /// Whether this summary line says it already.
    pub fn says(&self, entry: &NotChecked) -> bool {
        self.name == entry.what && self.summary.ends_with(&entry.why)
    }
}

impl Diagnosis {
    pub fn add(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub fn has(&self, id: &CheckId) -> bool {
        self.findings.iter().any(|finding| finding.id == *id)
    }

    /// Adds a summary line. Its mark follows the findings of the family of checks with that name.
    pub fn area(&mut self, name: &str, summary: impl Into<String>) {
        self.areas.push(Area {
            name: name.into(),
            status: Status::Pass,
            summary: summary.into(),
        });
    }

    /// Adds a summary line for a whole area that was not checked.
    pub fn skip_area(&mut self, name: &str, why: impl Into<String>) {
        let why = why.into();
        let summary = format!("not checked: {why}");
        self.areas.push(Area {
            name: name.into(),
            status: Status::NotChecked,
            summary,
        });
        self.skip(name, why);
    }

    pub fn skip(&mut self, what: impl Into<String>, why: impl Into<String>) {
        let entry = NotChecked {
            what: what.into(),
            why: why.into(),
        };
        if !self.not_checked.contains(&entry) {
            self.not_checked.push(entry);
        }
    }

    /// Sets a top-level field of the JSON report.
    pub fn field(&mut self, name: &str, value: impl Serialize) {
        self.fields
            .insert(name.into(), serde_json::to_value(value).unwrap_or_default());
    }

    pub fn fails_at(&self, threshold: Severity) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.severity >= threshold)
    }

    /// Adds the diagnosis of another program of the same job. What both found is said once.
    pub fn merge(&mut self, other: Self) {
        fn add_new<T>(own: &mut Vec<T>, other: Vec<T>, is_same: impl Fn(&T, &T) -> bool) {
            let new: Vec<_> = other
                .into_iter()
                .filter(|item| !own.iter().any(|known| is_same(known, item)))
                .collect();
            own.extend(new);
        }
        add_new(&mut self.headline, other.headline, PartialEq::eq);
        add_new(&mut self.areas, other.areas, |a, b| {
            a.name == b.name && a.summary == b.summary
        });
        add_new(&mut self.findings, other.findings, |a, b| {
            a.is_same_fault(b) && a.evidence == b.evidence
        });
        add_new(&mut self.not_checked, other.not_checked, PartialEq::eq);
        self.exhibits.extend(other.exhibits);
        for (name, value) in other.fields {
            self.fields.entry(name).or_insert(value);
        }
        self.incomplete |= other.incomplete;
        self.run_failed |= other.run_failed;
    }

    /// Sets each summary line's mark from the findings that are left.
    pub fn mark_areas(&mut self) {
        for area in &mut self.areas {
            let own = self
                .findings
                .iter()
                .filter(|finding| finding.area == area.name);
            area.status = match own.map(|finding| finding.severity).max() {
                Some(Severity::Error) => Status::Error,
                Some(Severity::Warning) => Status::Warning,
                _ if area.status == Status::NotChecked => Status::NotChecked,
                _ => Status::Pass,
            };
        }
    }
}
