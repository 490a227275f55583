//! The model-labelled cases and the recorded output of real launchers, in fixtures/logs.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

use crate::judge::{Judge, assert_none, fixtures, verdict};
use crate::support::repo;

#[derive(Deserialize)]
struct Case {
    healthy: bool,
    must_mention: Vec<Vec<String>>,
}

/// The check that each log of a folder must lead to; an empty name means that no alarm is allowed.
fn expected(folder: &str) -> BTreeMap<String, String> {
    let text = fs::read_to_string(repo("fixtures/logs/expected.toml")).unwrap();
    toml::from_str::<BTreeMap<String, BTreeMap<String, String>>>(&text)
        .unwrap()
        .remove(folder)
        .unwrap()
}

#[test]
fn every_case_gets_its_cause_and_its_fix() {
    let (judge, expected) = (Judge::new(), expected("cases"));
    let mut problems = Vec::new();
    for (name, folder) in fixtures("cases") {
        let case: Case =
            serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
        let log = fs::read(folder.join("job.log")).unwrap();
        let (ids, is_alarm) = judge.verdict(&log);
        let diagnosis = judge.diagnose(&log);
        let Some(cause) = verdict(&diagnosis)
            .into_iter()
            .find(|finding| finding.id.as_str() == expected[&name])
        else {
            problems.push(format!("{name}: {ids:?}"));
            continue;
        };
        if ids.len() > 3 || is_alarm == case.healthy {
            problems.push(format!("{name}: {ids:?}, alarm: {is_alarm}"));
        }
        // Without the evidence: quoting the log must not count as advice.
        let fixes = cause
            .fixes
            .iter()
            .map(|fix| format!("{} {:?}", fix.text, fix.env));
        let said = fixes
            .chain([cause.title.clone()])
            .collect::<String>()
            .to_lowercase();
        for group in &case.must_mention {
            if !group
                .iter()
                .any(|words| said.contains(&words.to_lowercase()))
            {
                problems.push(format!("{name}: {} mentions none of {group:?}", cause.id));
            }
        }
    }
    assert_none(&problems);
}

#[test]
fn recorded_logs_get_their_causes() {
    let judge = Judge::new();
    let mut problems = Vec::new();
    for folder in ["launchers"] {
        let expected = expected(folder);
        for (name, path) in fixtures(folder) {
            let (ids, is_alarm) = judge.verdict(fs::read(path).unwrap());
            let is_right = match expected.get(&name).map(String::as_str) {
                Some("") => !is_alarm,
                Some(check) => ids.iter().any(|id| id == check),
                None => false,
            };
            if !is_right {
                problems.push(format!("{folder}/{name}: {ids:?}, alarm: {is_alarm}"));
            }
        }
    }
    assert_none(&problems);
}
