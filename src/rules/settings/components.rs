//! Lists of Open MPI's and PMIx's components that name one which is not there.

use super::change::change;
use super::layers::mpi_major;
use crate::diagnosis::{Finding, Severity};
use crate::facts::Facts;
use crate::facts::settings::{Reader, Setting};
use crate::rules::ids;
use crate::text::some_of;

/// MPI_Init fails if one of these cannot be opened. The others open on first use, or may fail.
const NEEDED_AT_START: [&str; 8] = [
    "pml",
    "btl",
    "bml",
    "osc",
    "coll",
    "smsc",
    "accelerator",
    "shmem",
];
/// Read only by mpirun, up to Open MPI 4.
const OF_MPIRUN: [&str; 5] = ["plm", "ras", "rmaps", "oob", "routed"];

pub fn judge(facts: &Facts, found: &mut Vec<Finding>) {
    for setting in facts.settings.in_force() {
        let components = match Reader::of(&setting.variable) {
            Some(Reader::OpenMpi) => &facts.settings.components,
            Some(Reader::Pmix) => &facts.settings.pmix_components,
            _ => continue,
        };
        if let Some(installed) = components.get(setting.parameter()) {
            found.extend(judge_list(facts, setting, installed));
        }
    }
}

fn judge_list(facts: &Facts, setting: &Setting, installed: &[String]) -> Option<Finding> {
    let framework = setting.parameter();
    let selection = setting.selection();
    let finding = |title: String| {
        Finding::new(ids::COMPONENT_NOT_FOUND)
            .title(title)
            .about(&setting.variable)
            .evidence(setting.to_string())
    };
    if selection.names.iter().any(|name| name.contains('^')) {
        let excluded: Vec<_> = selection
            .names
            .iter()
            .filter(|name| selection.excludes || name.contains('^'))
            .map(|name| name.trim_matches('^'))
            .collect();
        let finding = finding(format!("{} has a ^ inside its list", setting.variable))
            .evidence("Only a whole list can be negated, by one ^ at its start.");
        return Some(finding.fix(change(
            facts,
            setting,
            Some(&format!("^{}", excluded.join(","))),
        )));
    }

    let major = mpi_major(facts)?;
    // The sm BTL of Open MPI 3 and 4 is a stub that stops the job; in 5 it is vader's new name.
    let is_there = |name: &str| match (framework, name) {
        ("btl", "sm") if matches!(major, 3 | 4) => false,
        ("btl", "vader") if major >= 5 => true,
        _ => installed.iter().any(|known| known == name),
    };
    let (kept, missing): (Vec<&str>, Vec<&str>) =
        selection.wanted().iter().partition(|name| is_there(name));
    if missing.is_empty() {
        return unloadable(facts, setting);
    }

    let is_pmix = Reader::of(&setting.variable) == Some(Reader::Pmix);
    let by_mpirun =
        OF_MPIRUN.contains(&framework) && crate::rules::host::Plan::of(facts).may_use_mpirun();
    let is_fatal = if is_pmix {
        kept.is_empty()
    } else {
        NEEDED_AT_START.contains(&framework) || by_mpirun
    };
    let owner = if is_pmix {
        "this PMIx".into()
    } else {
        facts.mpi()?.to_string()
    };
    let offered = installed.iter().filter(|name| is_there(name));
    let respelt = |name: &&str| match name.trim() {
        "sm" if framework == "btl" => Some("vader".to_owned()),
        name => offered
            .clone()
            .find(|known| {
                strsim::damerau_levenshtein(known, &name.to_lowercase())
                    <= usize::from(name.len() > 3)
            })
            .cloned(),
    };
    let corrected: Option<Vec<_>> = missing.iter().map(respelt).collect();
    let corrected = corrected.map(|names| {
        kept.iter()
            .map(ToString::to_string)
            .chain(names)
            .collect::<Vec<_>>()
            .join(",")
    });
    let finding = finding(format!("{} names {}, which {owner} does not have", setting.variable, some_of(missing.iter().map(|name| format!("{name:?}")), 3)))
        .severity(if is_fatal { Severity::Error } else { Severity::Warning })
        .evidence(format!("Its {framework} components are {}", some_of(offered.clone(), 16)))
        .more_evidence((!is_fatal).then(|| format!("It prints \"A requested component was not found\", and fails if the job needs {framework}.")))
        .fixes(corrected.map(|list| change(facts, setting, Some(&list))))
        // What is left of a list may lack the network that the missing name stood for.
        .fix(change(facts, setting, None));
    Some(finding)
}

/// A plugin whose own libraries are missing counts as not found.
fn unloadable(facts: &Facts, setting: &Setting) -> Option<Finding> {
    let framework =
        Some(setting.parameter()).filter(|framework| NEEDED_AT_START.contains(framework))?;
    let libraries = &facts.libraries;
    let lacking = |name: &&str| {
        let (plugin, _) = libraries.find(&format!("mca_{framework}_{name}"))?;
        Some((
            name.to_string(),
            libraries
                .closure(plugin)
                .into_iter()
                .find(|&id| !libraries[id].is_loaded())?,
        ))
    };
    let (name, missing) = setting.selection().wanted().iter().find_map(lacking)?;
    let finding = Finding::new(ids::COMPONENT_NOT_FOUND)
        .title(format!(
            "{} names {name:?}, which cannot be loaded",
            setting.variable
        ))
        .about(&setting.variable)
        .evidence(setting.to_string())
        .evidence(libraries.origin(missing))
        .fix(change(facts, setting, None));
    Some(finding)
}
