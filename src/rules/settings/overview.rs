//! The summary line, and the table of all settings with those that they override.

use std::collections::BTreeMap;

use super::change::is_on_line;
use super::spelling;
use crate::diagnosis::{Body, Diagnosis, Exhibit, Prominence};
use crate::facts::Facts;
use crate::facts::settings::{Reader, Setting, Source};
use crate::text::count;

pub fn describe(facts: &Facts, out: &mut Diagnosis) {
    let is_read = |setting: &&Setting| {
        facts.mpi().is_some_and(|mpi| {
            Reader::of(&setting.variable).is_none_or(|reader| spelling::reads(mpi, reader))
        })
    };
    let in_force: Vec<_> = facts.settings.in_force().filter(is_read).collect();
    let from_files = in_force
        .iter()
        .filter(|setting| setting.source != Source::Environment)
        .count();
    out.area(
        "settings",
        match (in_force.len(), from_files) {
            (0, _) => "none is set".into(),
            (all, 0) => format!("{} in force", count(all, "variable")),
            (all, _) => format!("{all} in force, {from_files} of them from parameter files"),
        },
    );

    let mut all: Vec<_> = facts.settings.all.iter().filter(is_read).collect();
    all.sort_by_key(|setting| &setting.variable);
    let row = |setting: &&Setting| {
        let source = if is_on_line(facts, setting) {
            "launch line".into()
        } else {
            setting.source.to_string()
        };
        let state = if in_force.contains(setting) {
            "in force"
        } else {
            "overridden"
        };
        vec![
            setting.variable.clone(),
            setting.value.clone(),
            source,
            state.into(),
        ]
    };
    let rows: Vec<Vec<String>> = all.iter().map(row).collect();
    let header = ["name", "value", "source", "state"]
        .map(String::from)
        .to_vec();
    let entries = rows
        .iter()
        .map(|row| header.iter().zip(row).collect::<BTreeMap<_, _>>());
    out.field("settings", entries.collect::<Vec<_>>());
    if !rows.is_empty() {
        out.exhibits.push(Exhibit::new(
            "Settings",
            Prominence::Verbose,
            Body::Table { header, rows },
        ));
    }
}
