//! Changes in settings, modules and other variables.

use std::collections::BTreeMap;

use super::change::{Change, Pair, finding, side_by_side, without_noise};
use super::{Relevance, relevance};
use crate::diagnosis::{Finding, Fix, FixKind};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::settings::Source;
use crate::rules::ids;
use crate::text;

struct Value<'a> {
    text: &'a str,
    /// The parameter file that it comes from.
    file: Option<&'a Source>,
}

/// `loads_other_files` says whether a changed search path had any effect.
pub fn compare(pair: Pair, loads_other_files: bool) -> Vec<Finding> {
    let (good, bad) = pair.both(values);
    let (mut settings, mut others) = (Vec::new(), Vec::new());
    for (&name, good, bad) in side_by_side(&good, &bad) {
        let kind = relevance(name).unwrap_or(Relevance::Noise);
        let Some(change) = changed(pair, name, good, bad).filter(|_| kind != Relevance::Noise)
        else {
            continue;
        };
        if kind == Relevance::Relevant && (name != "LD_LIBRARY_PATH" || loads_other_files) {
            settings.push(change);
        } else {
            others.push(change.matters_if(false));
        }
    }
    let findings = [
        finding(ids::CHANGED_SETTING, settings),
        modules(pair),
        finding(ids::CHANGED_ENVIRONMENT, others),
    ];
    findings.into_iter().flatten().collect()
}

fn values(facts: &Facts) -> BTreeMap<&str, Value<'_>> {
    let variables = facts
        .environment
        .iter()
        .map(|(name, text)| (name, Value { text, file: None }));
    // Reversed, so that the strongest of each name is the one that stays.
    let settings = facts.settings.all.iter().rev().map(|setting| {
        let file = Some(&setting.source).filter(|source| **source != Source::Environment);
        (
            setting.variable.as_str(),
            Value {
                text: &setting.value,
                file,
            },
        )
    });
    variables.chain(settings).collect()
}

fn changed(pair: Pair, name: &str, good: Option<&Value>, bad: Option<&Value>) -> Option<Change> {
    let plain = |value: Option<&Value>, facts| value.map(|value| without_noise(value.text, facts));
    let mut change = Change::between(name, plain(good, pair.good), plain(bad, pair.bad))?;
    // A scheduler hands out other GPUs to each job; only their number tells something.
    let devices = |value: Option<&Value>| {
        value.map(|value| {
            value
                .text
                .split(',')
                .filter(|device| !matches!(*device, "" | "-1" | "NoDevFiles"))
                .count()
        })
    };
    if (name.ends_with("_VISIBLE_DEVICES") || name == "GPU_DEVICE_ORDINAL")
        && devices(good) == devices(bad)
    {
        return None;
    }
    if name.ends_with("PATH") {
        change.summarise_list(':');
    } else if let Some(file) = bad
        .and_then(|value| value.file)
        .or(good.and_then(|value| value.file))
    {
        let [before, after] =
            [&change.good, &change.bad].map(|value| value.as_deref().unwrap_or("(none)"));
        change.summary = Some(format!("{before} -> {after} (in {file})"));
    }
    change.undo = match (good, bad.and_then(|value| value.file)) {
        (_, Some(Source::OverrideFile { .. })) | (None, Some(_)) => None,
        // A line of another install's file is no advice for this one.
        (Some(Value { file: Some(_), .. }), None) => bad.map(|_| EnvChange::unset(name)),
        (Some(good), _) => Some(EnvChange::set(name, good.text)),
        (None, None) => Some(EnvChange::unset(name)),
    };
    Some(change)
}

fn modules(pair: Pair) -> Option<Finding> {
    let (good, bad) = pair.both(|facts| -> BTreeMap<_, _> {
        let loaded = facts.environment.list("LOADEDMODULES");
        loaded
            .map(|module| {
                (
                    module.rsplit_once('/').map_or(module, |(name, _)| name),
                    module.to_owned(),
                )
            })
            .collect()
    });
    let changes: Vec<_> = side_by_side(&good, &bad)
        .filter_map(|(name, good, bad)| Change::between(name, good.cloned(), bad.cloned()))
        .collect();
    let commands = changes.iter().map(|change| {
        let verb = match (&change.good, &change.bad) {
            (Some(_), Some(_)) => "swap",
            (Some(_), None) => "load",
            (None, _) => "unload",
        };
        let modules = change.bad.iter().chain(&change.good).map(String::as_str);
        format!(
            "`{}`",
            text::shell_line(["module", verb].into_iter().chain(modules))
        )
    });
    let advice = format!(
        "Go back to the modules that worked: {}",
        text::some_of(commands, 6)
    );
    Some(finding(ids::CHANGED_MODULES, changes)?.fix(Fix::new(FixKind::Environment, advice)))
}
