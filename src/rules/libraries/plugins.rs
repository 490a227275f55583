//! Plugins that will not load. Most are for hardware that is not there, and nobody misses them.

use std::collections::BTreeMap;

use super::{loading::is_driver_library, symbols, wrong_copy};
use crate::diagnosis::{Diagnosis, Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::libraries::{FoundBy, Library, LibraryId, LoadStage, PluginHost};
use crate::rules::ids;
use crate::text::some_of;

/// Open MPI cannot start without these.
const ESSENTIAL: &[&str] = &[
    "mca_pmix_ext",
    "mca_pmix_pmix",
    "mca_pml_ob1",
    "mca_btl_self",
    "mca_ess_pmi",
    "mca_ess_hnp",
];

/// What keeps a plugin from loading.
struct Obstacle {
    /// The library that is missing, or that lacks a symbol.
    library: LibraryId,
    sentence: String,
    /// A wrong copy, as opposed to software that is not installed.
    is_mismatch: bool,
    better: Option<crate::facts::FilePath>,
}

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let libraries = &facts.libraries;
    if libraries.all.iter().any(|library| {
        !library.is_loaded() && !library.is_plugin_stage() && !library.is_preloaded()
    }) {
        return;
    }
    let mut blocked = BTreeMap::<_, (Obstacle, Vec<LibraryId>)>::new();
    let is_plugin = |library: &Library| {
        library.is_plugin_stage()
            && (library.found_by == FoundBy::Opened
                || library.stage == LoadStage::Plugin(PluginHost::IntelMpi)
                    && library.stem() == "libfabric")
    };
    for (id, _) in libraries
        .iter()
        .filter(|&(id, library)| is_plugin(library) && is_in_use(facts, id))
    {
        if let Some(obstacle) = obstacle(facts, id) {
            blocked
                .entry(obstacle.library)
                .or_insert((obstacle, Vec::new()))
                .1
                .push(id);
        }
    }
    for (obstacle, plugins) in blocked.into_values() {
        let is_needed = plugins.iter().any(|&id| is_needed(facts, id));
        let culprit = &libraries[obstacle.library];
        let is_chosen = matches!(
            culprit.found_by,
            FoundBy::LibraryPath | FoundBy::Preload | FoundBy::Rpath(0) | FoundBy::Runpath(0)
        );
        let severity = match () {
            () if is_needed => Severity::Error,
            () if obstacle.is_mismatch && (is_chosen || obstacle.better.is_some())
                || culprit.problem.is_some() =>
            {
                Severity::Warning
            }
            () if obstacle.is_mismatch => Severity::Note,
            () => continue,
        };
        let names = some_of(plugins.iter().map(|&id| libraries.short_name(id)), 3);
        let outcome = if is_needed {
            "MPI cannot start without it."
        } else {
            "MPI will go on without it, perhaps on a slower transport."
        };
        out.add(
            Finding::new(ids::PLUGIN_UNLOADABLE)
                .severity(severity)
                .title(format!("{names} will not load"))
                .about(libraries.short_name(obstacle.library))
                .host_dependent(is_driver_library(culprit))
                .evidence(obstacle.sentence)
                .evidence(libraries.origin(obstacle.library))
                .more_evidence(wrong_copy::chosen_by(facts, obstacle.library))
                .evidence(outcome)
                .wants([libraries.short_name(obstacle.library)])
                .fixes(wrong_copy::fixes(
                    facts,
                    obstacle.library,
                    obstacle.better.as_slice(),
                ))
                .fix(Fix::administrator(format!(
                    "Install the {} that this MPI was built with, or load its module",
                    libraries.short_name(obstacle.library)
                ))),
        );
    }
}

/// The framework and name of an Open MPI component.
fn component(library: &Library) -> Option<(&str, &str)> {
    library
        .stem()
        .strip_prefix("mca_")
        .filter(|_| library.stage == LoadStage::Plugin(PluginHost::OpenMpi))?
        .split_once('_')
}

/// False for a component that the settings exclude, and for a library that only such components need.
pub fn is_in_use(facts: &Facts, id: LibraryId) -> bool {
    let libraries = &facts.libraries;
    let is_allowed = |library: &Library| {
        component(library).is_none_or(|(framework, name)| facts.settings.allows(framework, name))
    };
    let library = &libraries[id];
    match library.stage {
        LoadStage::Plugin(PluginHost::OpenMpi) if component(library).is_some() => {
            is_allowed(library)
        }
        LoadStage::Plugin(PluginHost::OpenMpi) => {
            let components = libraries
                .iter()
                .filter(|(_, other)| component(other).is_some() && is_allowed(other));
            libraries
                .closure_of(components.map(|(other, _)| other).collect())
                .contains(&id)
        }
        LoadStage::Plugin(_) => libraries
            .ancestry(id)
            .find(|&other| libraries[other].stage != library.stage)
            .is_none_or(|host| host >= id || is_in_use(facts, host)),
        _ => true,
    }
}

fn is_needed(facts: &Facts, id: LibraryId) -> bool {
    let library = &facts.libraries[id];
    let is_only_choice = |(framework, name)| {
        facts
            .settings
            .mca(framework)
            .is_some_and(|setting| setting.selection().wanted() == [name])
    };
    let is_shared_memory_only = facts.environment.get("I_MPI_FABRICS") == Some("shm");
    ESSENTIAL
        .iter()
        .any(|start| library.stem().starts_with(start))
        || component(library).is_some_and(is_only_choice)
        || library.stage == LoadStage::Plugin(PluginHost::IntelMpi) && !is_shared_memory_only
}

fn obstacle(facts: &Facts, plugin: LibraryId) -> Option<Obstacle> {
    let libraries = &facts.libraries;
    let own: Vec<_> = libraries
        .closure(plugin)
        .into_iter()
        .filter(|&id| libraries[id].is_plugin_stage())
        .collect();
    if let Some(&library) = own.iter().find(|&&id| !libraries[id].is_loaded()) {
        let sentence = format!(
            "{} {}.",
            libraries.short_name(library),
            libraries[library]
                .problem
                .as_deref()
                .unwrap_or("is not found")
        );
        return Some(Obstacle {
            library,
            sentence,
            is_mismatch: false,
            better: None,
        });
    }
    own.into_iter().find_map(|id| {
        let user = libraries.short_name(id);
        if let Some(missing) = libraries[id].missing_versions.first() {
            let sentence = format!(
                "{user} needs version {}, which this copy lacks:",
                missing.version
            );
            return Some(Obstacle {
                library: missing.provider,
                sentence,
                is_mismatch: true,
                better: missing.found_in.clone(),
            });
        }
        // Plugins import freely from programs that open them; only a symbol with a known home counts.
        let (symbol, library) = libraries[id]
            .missing_symbols
            .iter()
            .find_map(|symbol| Some((symbol, symbols::suspect(facts, id, symbol)?)))?;
        let sentence = format!("{user} imports {}, which this copy lacks:", symbol.name);
        Some(Obstacle {
            library,
            sentence,
            is_mismatch: true,
            better: symbol.found_in.clone(),
        })
    })
}
