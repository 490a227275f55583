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
            let is_from_facts = plain.findings.iter().any(is_same);
            let Finding {
                id,
                severity,
                title,
                basis,
                caused_by,
                about,
                area,
                rank,
                evidence,
                hosts,
                fixes,
                ..
            } = finding.clone();
            RecordedFinding {
                id,
                severity,
                title,
                basis,
                caused_by,
                about,
                area,
                rank,
                evidence,
                hosts,
                fixes,
                is_from_facts,
            }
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
    fn finding(&self) -> Finding {
        let Self {
            id,
            severity,
            title,
            basis,
            caused_by,
            about,
            area,
            rank,
            evidence,
            hosts,
            fixes,
            ..
        } = self.clone();
        let fields = serde_json::Map::new();
        Finding {
            id,
            severity,
            title,
            basis,
            caused_by,
            about,
            area,
            rank,
            evidence,
            hosts,
            fixes,
            fields,
            host_dependent: false,
            wants: Default::default(),
        }
    }

    fn amend(&self, replayed: &mut Finding) {
        if replayed
            .fixes
            .iter()
            .chain(&self.fixes)
            .any(Fix::can_be_tried)
        {
            replayed.fixes = self.fixes.clone();
        }
        if !self.is_from_facts {
            let further = replayed
                .evidence
                .iter()
                .filter(|line| !self.evidence.contains(line));
            let fields = std::mem::take(&mut replayed.fields);
            *replayed = Finding {
                fields,
                ..self.finding().more_evidence(further.cloned())
            };
        }
    }
}

impl Bundle {
    /// Runs the rules on the recorded facts. It touches nothing on this machine.
    pub fn diagnose(&self, catalogue: &Catalogue) -> Diagnosis {
        let mut out = rules::diagnose(&self.facts, catalogue);
        let mut unmatched: Vec<_> = self.reported.findings.iter().take(MOST_FINDINGS).collect();
        for finding in &mut out.findings {
            let is_same =
                |then: &&RecordedFinding| then.id == finding.id && then.about == finding.about;
            if let Some(index) = unmatched.iter().position(is_same) {
                unmatched.remove(index).amend(finding);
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
}
