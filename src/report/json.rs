//! The JSON report and its schema. Its fields are a contract: add, never rename or remove.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::diagnosis::{Area, Diagnosis, Finding, NotChecked, Severity};

const SCHEMA_VERSION: u32 = 1;

/// What `mpidoctor --format json` prints. Commands and checks add further fields.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "mpidoctor report")]
struct Report<'a> {
    /// The version of this format.
    schema: u32,
    verdict: Verdict,
    /// What was examined, as it was named.
    subject: &'a str,
    /// Null when no live test ran.
    live: Option<Live>,
    /// The most likely root cause first.
    findings: &'a [Finding],
    not_checked: &'a [NotChecked],
    summary: &'a [Area],
    #[serde(flatten)]
    more: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Pass,
    /// There is a finding at or above --fail-on.
    Fail,
    /// There is none, but the main test could not be made.
    Incomplete,
}

#[derive(Serialize, serde::Deserialize, JsonSchema)]
struct Live {
    /// The ranks that ran.
    ranks: usize,
    #[serde(flatten)]
    more: Map<String, Value>,
}

pub fn render(diagnosis: &Diagnosis, fail_on: Severity) -> String {
    let mut more = diagnosis.fields.clone();
    document(&Report {
        schema: SCHEMA_VERSION,
        verdict: match (diagnosis.fails_at(fail_on), diagnosis.incomplete) {
            (true, _) => Verdict::Fail,
            (false, true) => Verdict::Incomplete,
            (false, false) => Verdict::Pass,
        },
        subject: &diagnosis.subject,
        live: more
            .remove("live")
            .and_then(|live| serde_json::from_value(live).ok()),
        findings: &diagnosis.findings,
        not_checked: &diagnosis.not_checked,
        summary: &diagnosis.areas,
        more,
    })
}

pub fn schema() -> String {
    let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
    document(&settings.into_generator().into_root_schema_for::<Report>())
}

/// JSON escapes the C0 controls itself; the others must not reach a terminal either.
pub fn document(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).unwrap_or_default() + "\n";
    let is_control = |letter: &char| ('\u{7f}'..='\u{9f}').contains(letter);
    if !json.chars().any(|letter| is_control(&letter)) {
        return json;
    }
    json.chars()
        .map(|letter| {
            if is_control(&letter) {
                format!("\\u{:04x}", u32::from(letter))
            } else {
                letter.into()
            }
        })
        .collect()
}
