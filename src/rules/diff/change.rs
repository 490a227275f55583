//! One thing that differs, and a finding made of several.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::diagnosis::{CheckId, Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;

/// More lines than anyone reads; the JSON report has all.
const MOST_LINES: usize = 12;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub good: &'a Facts,
    pub bad: &'a Facts,
}

#[derive(Serialize)]
pub struct Change {
    pub what: String,
    /// None is unset or absent.
    pub good: Option<String>,
    pub bad: Option<String>,
    pub matters: bool,
    /// Said in place of the two values, where those are long.
    #[serde(skip)]
    pub summary: Option<String>,
    #[serde(skip)]
    pub undo: Option<EnvChange>,
}

impl<'a> Pair<'a> {
    pub fn both<T>(self, see: impl Fn(&'a Facts) -> T) -> (T, T) {
        (see(self.good), see(self.bad))
    }

    /// A change that matters, if the two runs show something different.
    pub fn change(self, what: &str, see: impl Fn(&'a Facts) -> Option<String>) -> Option<Change> {
        let (good, bad) = self.both(|facts| see(facts).map(|text| without_noise(&text, facts)));
        Change::between(what, good, bad)
    }
}

/// Takes out what differs between any two jobs or users: the job's id and the home folder.
pub fn without_noise(text: &str, facts: &Facts) -> String {
    let mut text = text.to_owned();
    let environment = &facts.environment;
    if let Some(home) = environment.get("HOME").filter(|home| home.len() > 1) {
        text = text.replace(&format!("{}/", home.trim_end_matches('/')), "~/");
    }
    let ids = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"]
        .iter()
        .filter_map(|name| environment.get(name));
    // A short id could be any other number.
    ids.filter(|id| id.len() > 3)
        .fold(text, |text, id| text.replace(id, "JOB"))
}

/// Each key of either map, with its value in each.
pub fn side_by_side<'a, K: Ord, V>(
    good: &'a BTreeMap<K, V>,
    bad: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<_> = good.keys().chain(bad.keys()).collect();
    keys.into_iter()
        .map(|key| (key, good.get(key), bad.get(key)))
}

impl Change {
    pub fn between(what: &str, good: Option<String>, bad: Option<String>) -> Option<Self> {
        (good != bad).then(|| Self {
            what: what.into(),
            good,
            bad,
            matters: true,
            summary: None,
            undo: None,
        })
    }

    pub fn matters_if(self, matters: bool) -> Self {
        Self { matters, ..self }
    }

    /// For two lists: says what went and what came. Returns whether anything went.
    pub fn summarise_list(&mut self, separator: char) -> bool {
        let [good, bad] = [&self.good, &self.bad].map(|list| -> Vec<&str> {
            list.iter()
                .flat_map(|list| list.split(separator))
                .map(str::trim)
                .collect()
        });
        let only = |these: &[&str], those: &[&str], verb: &str| {
            let those: BTreeSet<_> = those.iter().collect();
            let entries: Vec<_> = these
                .iter()
                .filter(|entry| !those.contains(entry))
                .collect();
            (!entries.is_empty()).then(|| format!("{verb} {}", crate::text::some_of(entries, 6)))
        };
        let (lost, gained) = (only(&good, &bad, "lost"), only(&bad, &good, "gained"));
        let has_lost = lost.is_some();
        let parts: Vec<_> = lost.into_iter().chain(gained).collect();
        self.summary = Some(if parts.is_empty() {
            "the same entries in another order".into()
        } else {
            parts.join("; ")
        });
        has_lost
    }

    fn line(&self) -> String {
        let [good, bad] = [&self.good, &self.bad].map(|value| match value.as_deref() {
            None => "(none)",
            Some("") => "(empty)",
            Some(value) => value,
        });
        match &self.summary {
            Some(summary) => format!("{}: {summary}", self.what),
            None => format!("{}: {good} -> {bad}", self.what),
        }
    }
}

/// A warning if any of the changes matters, and otherwise a note.
pub fn finding(id: CheckId, changes: impl IntoIterator<Item = Change>) -> Option<Finding> {
    let mut changes: Vec<_> = changes.into_iter().collect();
    changes.sort_by_key(|change| !change.matters);
    let first = changes.first()?;
    let mut lines: Vec<_> = changes.iter().take(MOST_LINES).map(Change::line).collect();
    if changes.len() > MOST_LINES {
        lines.push(format!(
            "and {} more, which --format json lists",
            changes.len() - MOST_LINES
        ));
    }
    let undo: Vec<_> = changes
        .iter()
        .filter(|change| change.matters)
        .filter_map(|change| change.undo.clone())
        .collect();
    let fix = (!undo.is_empty())
        .then(|| Fix::environment("Go back to the values of the run that worked", undo));
    let finding = Finding::new(id)
        .severity(if first.matters {
            Severity::Warning
        } else {
            Severity::Note
        })
        .about(&first.what)
        .more_evidence(lines)
        .fixes(fix);
    Some(finding.field("changes", &changes))
}
