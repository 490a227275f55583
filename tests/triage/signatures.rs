//! Every signature is sound, and its example leads to its check.

use mpidoctor::facts::log::Role;

use crate::judge::{CATALOGUE, Judge, assert_none};

#[test]
fn every_signature_is_complete() {
    let mut problems = Vec::new();
    for page in CATALOGUE.pages() {
        for signature in &page.signatures {
            let unknown = signature
                .or
                .iter()
                .find(|check| CATALOGUE.page(&check.as_str().into()).is_none());
            let problem = match signature.validate() {
                Err(problem) => problem,
                _ if signature.reference.len() < 3 => "it has no reference".into(),
                _ if signature.text.len() > 48 => "its text is not short".into(),
                _ if unknown.is_some() => format!("there is no check {unknown:?}"),
                _ => continue,
            };
            problems.push(format!("{} {:?}: {problem}", page.id, signature.text));
        }
    }
    assert_none(&problems);
}

#[test]
fn every_example_leads_to_its_check() {
    let judge = Judge::new();
    let mut problems = Vec::new();
    for page in CATALOGUE.pages() {
        for signature in &page.signatures {
            let log = judge.scan(&signature.example);
            let is_matched = log
                .matches
                .iter()
                .any(|found| found.check == page.id.as_str() && found.text == signature.text);
            let (verdict, is_alarm) = judge.verdict(&signature.example);
            // These say too little to lead once the rest of their line is there.
            let may_follow = matches!(
                signature.role,
                Role::Exit | Role::Aftermath | Role::Noise | Role::Symptom
            );
            let problem = if !is_matched {
                "does not match its example"
            } else if !may_follow && !verdict.contains(&page.id.to_string()) {
                "is not the verdict on its example"
            } else if is_alarm && matches!(signature.role, Role::Warning | Role::Noise) {
                "raises an alarm by itself"
            } else {
                continue;
            };
            problems.push(format!(
                "{} {:?} {problem}: {verdict:?}",
                page.id, signature.text
            ));
        }
    }
    assert_none(&problems);
}
