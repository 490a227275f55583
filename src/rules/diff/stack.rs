//! Changes in the program, its libraries and its launcher.

use std::collections::{BTreeMap, HashSet};

use super::change::{Change, Pair, finding, side_by_side, without_noise};
use crate::diagnosis::Finding;
use crate::facts::Facts;
use crate::facts::launch::OptionRole;
use crate::facts::libraries::{Library, LibraryId, PROGRAM};
use crate::facts::mpi::{ToolKind, versioned};
use crate::rules::ids;
use crate::text;

/// A part of the stack: what people call it, and its main file.
type Parts = BTreeMap<String, (String, LibraryId)>;

pub fn compare(pair: Pair) -> Vec<Finding> {
    let mpi = finding(ids::CHANGED_MPI, changed_parts(pair, mpis));
    // Another MPI brings its own layers and libraries, which then say nothing new.
    let has_other_mpi = mpi.is_some();
    let layers = changed_parts(pair, layers).into_iter();
    let layers = layers.map(|change| {
        let matters = change.matters && !has_other_mpi;
        change.matters_if(matters)
    });
    let program = changed_file(pair, "program", Some(("", PROGRAM)), Some(("", PROGRAM)));
    let findings = [
        mpi,
        finding(ids::CHANGED_MIDDLEWARE, layers),
        finding(ids::CHANGED_LAUNCHER, launcher(pair)),
        finding(ids::CHANGED_PROGRAM, program),
        finding(ids::CHANGED_LIBRARIES, libraries(pair, has_other_mpi)),
    ];
    findings.into_iter().flatten().collect()
}

fn mpis(facts: &Facts) -> Parts {
    let named = facts.stack.mpis.iter().enumerate().map(|(index, mpi)| {
        let what = if index == 0 {
            "MPI".into()
        } else {
            format!("MPI number {}", index + 1)
        };
        (what, (mpi.to_string(), mpi.library))
    });
    named.collect()
}

fn layers(facts: &Facts) -> Parts {
    let middleware = facts.stack.middleware.iter().filter_map(|layer| {
        let name = versioned(layer.kind, layer.version.as_ref());
        Some((layer.kind.to_string(), (name, *layer.parts.first()?)))
    });
    let openmp = facts.stack.openmp.iter();
    middleware
        .chain(openmp.map(|runtime| {
            (
                runtime.vendor.to_string(),
                (runtime.vendor.to_string(), runtime.library),
            )
        }))
        .collect()
}

fn changed_parts(pair: Pair, see: fn(&Facts) -> Parts) -> Vec<Change> {
    fn borrowed((name, id): &(String, LibraryId)) -> (&str, LibraryId) {
        (name, *id)
    }
    let (good, bad) = pair.both(see);
    side_by_side(&good, &bad)
        .filter_map(|(what, good, bad)| {
            changed_file(pair, what, good.map(borrowed), bad.map(borrowed))
        })
        .collect()
}

/// Compares two files by name, place and build. The same build in another place does not matter.
fn changed_file(
    pair: Pair,
    what: &str,
    good: Option<(&str, LibraryId)>,
    bad: Option<(&str, LibraryId)>,
) -> Option<Change> {
    let sides = [(pair.good, good), (pair.bad, bad)];
    let builds = sides.map(|(facts, part)| part.map(|(_, id)| build(&facts.libraries[id])));
    let [good, bad] = sides.map(|(facts, part)| {
        let (name, id) = part?;
        let library = &facts.libraries[id];
        let place = match library.real_path.as_ref().or(library.path.as_ref()) {
            Some(path) => without_noise(&path.to_string(), facts),
            None => "not found".into(),
        };
        Some(if name.is_empty() {
            place
        } else {
            format!("{name} ({place})")
        })
    });
    let is_same_build = builds[0] == builds[1];
    if good != bad {
        return Some(Change::between(what, good, bad)?.matters_if(!is_same_build));
    }
    let [before, after] = builds;
    let with = |build: Option<String>| Some(format!("{}, {}", good.as_ref()?, build?));
    let change = Change::between(what, with(before), with(after))?;
    let summary = Some(format!("{} is another build", good?));
    Some(Change { summary, ..change })
}

fn build(library: &Library) -> String {
    match &library.build_id {
        Some(id) => format!("build {id}"),
        None => format!("{} bytes", library.size),
    }
}

/// Those that are neither the program, a plugin nor a part that is compared by name.
fn plain_libraries(facts: &Facts) -> BTreeMap<&str, LibraryId> {
    let stack = &facts.stack;
    let named: HashSet<_> = (stack.mpis.iter().map(|mpi| mpi.library))
        .chain(
            stack
                .middleware
                .iter()
                .flat_map(|layer| layer.parts.iter().copied()),
        )
        .chain(stack.openmp.iter().map(|runtime| runtime.library))
        .chain([PROGRAM])
        .collect();
    let plain = facts
        .libraries
        .iter()
        .filter(|(id, library)| !named.contains(id) && !library.is_plugin_stage());
    plain.map(|(id, library)| (library.stem(), id)).collect()
}

fn libraries(pair: Pair, has_other_mpi: bool) -> Vec<Change> {
    let (good, bad) = pair.both(plain_libraries);
    let (good_mpi, bad_mpi) = pair.both(|facts| -> HashSet<_> {
        let mpi = facts
            .mpi()
            .filter(|mpi| has_other_mpi && mpi.library != PROGRAM);
        mpi.iter()
            .flat_map(|mpi| facts.libraries.closure(mpi.library))
            .collect()
    });
    let changed = side_by_side(&good, &bad).filter_map(|(stem, good, bad)| {
        let (old, new) = (
            good.map(|&id| &pair.good.libraries[id]),
            bad.map(|&id| &pair.bad.libraries[id]),
        );
        let is_mpis_own = good.is_none_or(|id| good_mpi.contains(id))
            && bad.is_none_or(|id| bad_mpi.contains(id));
        let is_lost = new.is_some_and(|library| !library.is_loaded());
        let matters = match (old, new) {
            _ if is_lost => true,
            (Some(old), Some(new)) => {
                let folder = |library: &Library, facts| {
                    library
                        .real_path
                        .as_ref()
                        .map(|path| without_noise(&format!("{}/", path.folder()), facts))
                };
                !is_mpis_own
                    && (folder(old, pair.good) != folder(new, pair.bad) || old.soname != new.soname)
            }
            _ if is_mpis_own => return None,
            _ => old.or(new).is_some_and(Library::is_preloaded),
        };
        let what = new
            .or(old)
            .and_then(|library| library.name.rsplit('/').next())
            .unwrap_or(stem);
        let change = changed_file(
            pair,
            what,
            good.map(|&id| ("", id)),
            bad.map(|&id| ("", id)),
        )?;
        let matters = matters && change.matters;
        Some((!is_lost, change.matters_if(matters)))
    });
    let mut changes: Vec<_> = changed.collect();
    changes.sort_by_key(|(is_loaded, _)| *is_loaded);
    changes.into_iter().map(|(_, change)| change).collect()
}

fn launcher(pair: Pair) -> Vec<Change> {
    let mpirun = pair.change("mpirun on PATH", |facts| {
        let tool = facts
            .stack
            .tools
            .iter()
            .find(|tool| tool.kind == ToolKind::Mpirun)?;
        Some(format!(
            "{} ({})",
            versioned(tool.family, tool.version.as_ref()),
            tool.real_path
        ))
    });
    let (good, bad) = pair.both(|facts| facts.launch.slurm.as_ref());
    let slurm = good.zip(bad).map(|(good, bad)| {
        let [good_plugins, bad_plugins] =
            [good, bad].map(|slurm| Some(slurm.plugins.as_ref()?.join(", ")));
        [
            Change::between(
                "Slurm's MpiDefault",
                good.default_plugin.clone(),
                bad.default_plugin.clone(),
            ),
            Change::between("Slurm's MPI plugins", good_plugins, bad_plugins),
        ]
    });
    let (good, bad) = pair.both(|facts| {
        let line = facts.launch.line.as_ref()?;
        let is_noise = |role| {
            matches!(
                role,
                OptionRole::Hosts | OptionRole::HostFile | OptionRole::Redirection
            )
        };
        let options = line.options().filter(|option| !is_noise(option.role));
        let words = line
            .launcher
            .iter()
            .chain(options.flat_map(|option| &option.words));
        Some(without_noise(&text::shell_line(words), facts))
    });
    // A bundle that was made without a line says nothing about it.
    let line = good
        .zip(bad)
        .and_then(|(good, bad)| Change::between("launch line", Some(good), Some(bad)));
    [line, mpirun]
        .into_iter()
        .chain(slurm.into_iter().flatten())
        .flatten()
        .collect()
}
