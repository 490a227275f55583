//! One file for a ticket: the facts, from which any machine comes to the same findings.

mod file;
mod format;
mod names;
mod node;
mod privacy;
mod rewrite;
mod secrets;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::diagnosis::{CheckId, Diagnosis, Fix, Severity};
use crate::error::Result;
use crate::facts::Facts;
use crate::rules::{self, Catalogue};
use crate::text;
pub use file::{destination, is_bundle, read};
pub use format::{decode, encode};
pub use node::Node;
pub use privacy::{Privacy, protect};
pub use secrets::may_hold;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Bundle {
    pub written_by: String,
    /// In words, for whoever opens the file.
    #[serde(default)]
    pub holds: Vec<String>,
    #[serde(default)]
    pub is_masked: bool,
    #[serde(default)]
    pub variables_left_out: usize,
    /// What was found at the time. A replay takes only the fixes from here, which it cannot try.
    #[serde(default)]
    pub findings: Vec<RecordedFinding>,
    pub facts: Facts,
    #[serde(default)]
    pub logs: Vec<LogText>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordedFinding {
    pub id: CheckId,
    pub severity: Severity,
    pub about: String,
    pub fixes: Vec<Fix>,
}

/// A log for people to read. What the rules need of the whole log is in the facts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogText {
    pub name: String,
    /// Its middle is left out.
    pub is_cut: bool,
    pub lines: Vec<String>,
}

/// What [`write`] did.
#[derive(Debug)]
pub struct Receipt {
    pub bytes: u64,
    pub holds: Vec<String>,
}

impl Bundle {
    /// Everything as it was seen: [`protect`] it before it goes anywhere.
    pub fn new(facts: &Facts, diagnosis: &Diagnosis) -> Self {
        let findings = diagnosis.findings.iter().map(|finding| RecordedFinding {
            id: finding.id.clone(),
            severity: finding.severity,
            about: finding.about.clone(),
            fixes: finding.fixes.clone(),
        });
        Self {
            written_by: concat!("mpidoctor ", env!("CARGO_PKG_VERSION")).into(),
            findings: findings.collect(),
            facts: facts.clone(),
            ..Self::default()
        }
    }

    /// Runs the rules on the recorded facts. It touches nothing on this machine.
    pub fn diagnose(&self, catalogue: &Catalogue) -> Diagnosis {
        let mut diagnosis = rules::diagnose(&self.facts, catalogue);
        let mut unused: Vec<_> = self.findings.iter().collect();
        for finding in &mut diagnosis.findings {
            let is_same =
                |then: &&RecordedFinding| then.id == finding.id && then.about == finding.about;
            let Some(index) = unused.iter().position(is_same) else {
                continue;
            };
            let then = unused.remove(index);
            if finding
                .fixes
                .iter()
                .chain(&then.fixes)
                .any(Fix::can_be_tried)
            {
                finding.fixes = then.fixes.clone();
                catalogue.overrides.apply_advice(finding);
            }
        }
        diagnosis
    }

    fn contents(&self) -> Vec<String> {
        let facts = &self.facts;
        let mut holds = Vec::new();
        if let Some(program) = &facts.program {
            let libraries = text::count(facts.libraries.all.len().saturating_sub(1), "library");
            holds.push(format!(
                "{} and {libraries}: paths, versions and settings, but no code",
                program.given
            ));
        }
        holds.push(format!(
            "the host {}: limits, CPU, GPUs and network devices",
            facts.host.name
        ));
        if let crate::facts::live::Live::Ran(run) = &facts.live {
            holds.push(format!(
                "a live test of {}, with its output",
                text::count(run.ranks.len(), "rank")
            ));
        }
        holds.push(format!(
            "{} from the allow-list, and not the other {}",
            text::count(facts.environment.iter().count(), "variable"),
            self.variables_left_out
        ));
        holds.extend(self.logs.iter().map(|log| {
            let part = if log.is_cut {
                "the start and end of the log"
            } else {
                "the log"
            };
            format!(
                "{part} {} ({})",
                log.name,
                text::count(log.lines.len(), "line")
            )
        }));
        holds.push("nothing that looks like a secret".into());
        holds.push(match self.is_masked {
            true => "masks in place of user and host names".into(),
            false => "user and host names (`mpidoctor bundle --mask` hides them)".into(),
        });
        holds
    }
}

/// Takes out what must not leave the machine, and writes the rest atomically.
pub fn write(path: impl AsRef<Path>, bundle: Bundle, privacy: &Privacy) -> Result<Receipt> {
    let mut bundle = protect(bundle, privacy)?;
    bundle.holds = bundle.contents();
    Ok(Receipt {
        bytes: file::save(path.as_ref(), &bundle)?,
        holds: bundle.holds,
    })
}
