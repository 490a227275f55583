//! Reading mpidoctor's JSON report.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::Output;

/// A report. Its `Display` shows the command and all that it printed.
#[derive(Debug)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// The whole object, for the fields that have no accessor.
    pub json: Value,
    pub output: Output,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Finding {
    pub id: String,
    pub severity: String,
    pub title: String,
    pub basis: String,
    pub caused_by: Option<String>,
    pub evidence: Vec<String>,
    pub hosts: Vec<String>,
    pub fixes: Vec<Value>,
}

impl Finding {
    /// Whether it is an error or a warning.
    pub fn is_alarm(&self) -> bool {
        self.severity != "note"
    }

    /// Whether `text` is in the title or the evidence.
    pub fn mentions(&self, text: &str) -> bool {
        self.title.contains(text) || self.evidence.iter().any(|line| line.contains(text))
    }

    pub fn has_verified_fix(&self) -> bool {
        self.fixes.iter().any(|fix| fix["verification"] != "none")
    }

    #[track_caller]
    pub fn assert_mentions(&self, text: &str) -> &Self {
        assert!(self.mentions(text), "expected {text:?} in {self:#?}");
        self
    }
}

impl Report {
    #[track_caller]
    pub(super) fn read(output: Output) -> Self {
        let json = output.json();
        match Vec::deserialize(&json["findings"]) {
            Ok(findings) => Self {
                findings,
                json,
                output,
            },
            Err(error) => panic!("the findings break the contract: {error}\n{output}"),
        }
    }

    pub fn ids(&self) -> Vec<&str> {
        self.findings
            .iter()
            .map(|finding| finding.id.as_str())
            .collect()
    }

    /// The errors and warnings.
    pub fn alarms(&self) -> Vec<&Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.is_alarm())
            .collect()
    }

    pub fn find(&self, id: &str) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.id == id)
    }

    /// How many ranks the live test ran, if it ran.
    pub fn live_ranks(&self) -> Option<u64> {
        self.json["live"]["ranks"].as_u64()
    }

    /// Each "not checked" entry as `what: why`.
    pub fn not_checked(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let entries = self.json["not_checked"].as_array().into_iter().flatten();
        entries
            .map(|entry| format!("{}: {}", text(&entry["what"]), text(&entry["why"])))
            .collect()
    }

    /// The finding `id`, which must be there with this severity.
    #[track_caller]
    pub fn assert_finds(&self, id: &str, severity: &str) -> &Finding {
        match self
            .findings
            .iter()
            .find(|found| found.id == id && found.severity == severity)
        {
            Some(finding) => finding,
            None => panic!("expected {severity}[{id}]\n{self}"),
        }
    }

    /// The first finding, which must be `id`.
    #[track_caller]
    pub fn assert_first(&self, id: &str) -> &Finding {
        assert!(
            self.ids().first() == Some(&id),
            "expected {id} first\n{self}"
        );
        &self.findings[0]
    }

    #[track_caller]
    pub fn assert_lacks(&self, id: &str) -> &Self {
        assert!(self.find(id).is_none(), "did not expect {id}\n{self}");
        self
    }

    /// No error, no warning, and exit status 0.
    #[track_caller]
    pub fn assert_quiet(&self) -> &Self {
        assert!(
            self.alarms().is_empty(),
            "expected no error or warning\n{self}"
        );
        self.output.assert_success();
        self
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Output {
            line,
            status,
            stderr,
            ..
        } = &self.output;
        writeln!(
            f,
            "$ {line}\nstatus {status}, live ranks {:?}",
            self.live_ranks()
        )?;
        for finding in &self.findings {
            let Finding {
                id,
                severity,
                title,
                caused_by,
                ..
            } = finding;
            writeln!(
                f,
                "{severity}[{id}]: {title} (caused by {caused_by:?}, on {:?})",
                finding.hosts
            )?;
            finding
                .evidence
                .iter()
                .try_for_each(|line| writeln!(f, "    {line}"))?;
            finding
                .fixes
                .iter()
                .try_for_each(|fix| writeln!(f, "    fix: {fix}"))?;
        }
        self.not_checked()
            .iter()
            .try_for_each(|line| writeln!(f, "not checked: {line}"))?;
        write!(f, "--- stderr\n{stderr}")
    }
}
