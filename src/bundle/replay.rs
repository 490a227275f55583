//! What the facts alone cannot give back: fixes that were tried, and what was found in a batch script.

use serde::{Deserialize, Serialize};

use super::Bundle;
use crate::diagnosis::{Basis, CheckId, Diagnosis, Finding, Fix, Severity};
use crate::facts::Facts;
use crate::rules::{self, Catalogue};

/// More than a report can show; ordering them takes cubic time.
const MOST_FINDINGS: usize = 500;

/// What was reported when the bundle was written.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reported {
    findings: Vec<RecordedFinding>,
    /// Only those that the facts do not give: what, and why.
    not_checked: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct RecordedFinding {
    id: CheckId,
    severity: Severity,
    title: String,
    basis: Basis,
    caused_by: Option<CheckId>,
    about: String,
    area: String,
    rank: u16,
    evidence: Vec<String>,
    hosts: Vec<String>,
    fixes: Vec<Fix>,
    /// The rules gave it just so. A replay leaves such a finding to its own rules, which may be newer.
    is_from_facts: bool,
}

impl Reported {
    pub(super) fn of(facts: &Facts, diagnosis: &Diagnosis) -> Self {
        let plain = rules::diagnose(facts, &Catalogue::default());
        let record = |finding: &Finding| {
            let is_same = |other: &Finding| {
                other.is_same_fault(finding)
                    && (
                        other.severity,
                        &other.title,
                        &other.evidence,
                        &other.caused_by,
                    ) == (
                        finding.severity,
                        &finding.title,
                        &finding.evidence,
                        &finding.caused_by,
                    )
            };
            RecordedFinding::new(finding, plain.findings.iter().any(is_same))
        };
        let further = diagnosis
            .not_checked
            .iter()
            .filter(|entry| !plain.not_checked.contains(entry));
        Self {
            findings: diagnosis.findings.iter().map(record).collect(),
            not_checked: further
                .map(|entry| (entry.what.clone(), entry.why.clone()))
                .collect(),
        }
    }
}

impl RecordedFinding {
    fn new(finding: &Finding, is_from_facts: bool) -> Self {
        Self {
            id: finding.id.clone(),
            severity: finding.severity,
            title: finding.title.clone(),
            basis: finding.basis,
            caused_by: finding.caused_by.clone(),
            about: finding.about.clone(),
            area: finding.area.clone(),
            rank: finding.rank,
            evidence: finding.evidence.clone(),
            hosts: finding.hosts.clone(),
            fixes: finding.fixes.clone(),
            is_from_facts,
        }
    }

    fn finding(&self) -> Finding {
        Finding {
            id: self.id.clone(),
            severity: self.severity,
            title: self.title.clone(),
            basis: self.basis,
            caused_by: self.caused_by.clone(),
            about: self.about.clone(),
            area: self.area.clone(),
            rank: self.rank,
            evidence: self.evidence.clone(),
            hosts: self.hosts.clone(),
            fixes: self.fixes.clone(),
            fields: Default::default(),
            host_dependent: false,
            wants: Vec::new(),
        }
    }

    /// `is_in_log` says that a log shows the fault, which the record was made without.
    fn amend(&self, replayed: &mut Finding, is_in_log: bool) {
        if replayed
            .fixes
            .iter()
            .chain(&self.fixes)
            .any(Fix::can_be_tried)
        {
            replayed.fixes = self.fixes.clone();
        }
        if self.is_from_facts {
            return;
        }
        let further = replayed
            .evidence
            .iter()
            .filter(|line| !self.evidence.contains(line));
        let mut amended = self.finding().more_evidence(further.cloned());
        amended.fields = std::mem::take(&mut replayed.fields);
        if is_in_log {
            amended.severity = amended.severity.max(replayed.severity);
            amended.rank = replayed.rank;
        }
        *replayed = amended;
    }
}

impl Bundle {
    /// Runs the rules on the recorded facts. It touches nothing on this machine.
    pub fn diagnose(&self, catalogue: &Catalogue) -> Diagnosis {
        let mut out = rules::diagnose(&self.facts, catalogue);
        let predicted = self.diagnose_without_logs(catalogue);
        let is_in_log = |finding: &Finding| {
            let is_unchanged = |other: &Finding| {
                other.is_same_fault(finding) && other.evidence == finding.evidence
            };
            predicted
                .as_ref()
                .is_some_and(|predicted| !predicted.findings.iter().any(is_unchanged))
        };
        let mut unmatched: Vec<_> = self.reported.findings.iter().take(MOST_FINDINGS).collect();
        for finding in &mut out.findings {
            let is_same =
                |then: &&RecordedFinding| then.id == finding.id && then.about == finding.about;
            if let Some(index) = unmatched.iter().position(is_same) {
                let is_in_log = is_in_log(finding);
                unmatched.remove(index).amend(finding, is_in_log);
                catalogue.overrides.apply_advice(finding);
            }
        }
        for then in unmatched {
            if !then.is_from_facts && !catalogue.silenced.contains(&then.id) {
                let mut finding = then.finding();
                catalogue.overrides.apply(&mut finding);
                out.add(finding);
            }
        }
        for (what, why) in self.reported.not_checked.iter().take(MOST_FINDINGS) {
            out.skip(what, why);
        }
        rules::order(&mut out);
        out
    }

    /// None if there are no logs.
    fn diagnose_without_logs(&self, catalogue: &Catalogue) -> Option<Diagnosis> {
        self.facts.logs.files.first()?;
        let mut facts = self.facts.clone();
        facts.logs.files.clear();
        Some(rules::diagnose(&facts, catalogue))
    }
}
