//! The changes that are worth trying for a job: first ending its own settings, then those of the table.

use std::collections::BTreeMap;

use clap::ValueEnum;

use super::tables::{Condition, TUNING};
use crate::facts::Facts;
use crate::facts::bench::{Change, Knob, Span, Test, Trial};
use crate::facts::environment::EnvChange;
use crate::facts::launch::{
    LaunchLine, LauncherKind, OptionRole, Wrapper, WrapperKind, assignment,
};
use crate::facts::mpi::{Family, MiddlewareKind};
use crate::facts::settings::{Setting, Source};
use crate::rules::settings::layers;
use crate::text;

/// With more settings than this, they are only ended all at once.
const MOST_ENDED_ALONE: usize = 4;

/// Whether the trial shows a fault that this knob could cure.
pub fn shows_fault(knob: Knob, trial: &Trial) -> bool {
    match knob {
        Knob::Binding => !trial.crowds().is_empty(),
        Knob::Transport => {
            trial.uses_tcp(Span::InsideNode) || super::conditions::unused_fabric(trial).is_some()
        }
        Knob::Mapping | Knob::Collectives => false,
    }
}

/// Changes that end the settings in force: one at a time, then all of them.
pub fn undoing(knob: Knob, facts: &Facts, trial: &Trial) -> Vec<Change> {
    let each = each_undoing(knob, facts, trial);
    let mut groups = BTreeMap::<String, Vec<&Change>>::new();
    for change in &each {
        let written = change.undone.concat();
        // A forced algorithm comes with its parameters.
        let key = match knob {
            Knob::Collectives => collective_in(&written).map(|test| test.to_string()),
            _ => Some(written),
        };
        if let Some(key) = key {
            groups.entry(key).or_default().push(change);
        }
    }
    let is_worth_parting = (2..=MOST_ENDED_ALONE).contains(&groups.len());
    let mut changes: Vec<_> = groups
        .into_values()
        .filter(|_| is_worth_parting)
        .map(together)
        .collect();
    changes.extend((!each.is_empty()).then(|| together(&each)));
    changes
}

/// The table's candidates for this job. Each also ends the settings that would stand against it.
pub fn from_table(knob: Knob, facts: &Facts, trial: &Trial) -> Vec<Change> {
    let ended = together(&each_undoing(knob, facts, trial));
    let has_line = facts.launch.line.is_some();
    let suitable = TUNING.candidates.iter().filter(|candidate| {
        candidate.knob == knob
            && candidate
                .when
                .iter()
                .all(|&condition| holds(condition, facts, trial))
    });
    suitable
        .map(|candidate| {
            let takes_options = has_line && !candidate.options.is_empty();
            let env = candidate.env.iter().filter(|_| !takes_options);
            ended.and(&Change {
                what: candidate.what.clone(),
                env: env
                    .map(|(name, value)| EnvChange::set(name, value))
                    .collect(),
                options: if takes_options {
                    candidate.options.clone()
                } else {
                    Vec::new()
                },
                cost: candidate.cost.clone(),
                ..Change::default()
            })
        })
        .filter(|change| !change.is_empty())
        .collect()
}

/// The settings of this kind that are in force, as they were written.
pub fn in_force(knob: Knob, facts: &Facts, trial: &Trial) -> Vec<String> {
    together(&each_undoing(knob, facts, trial)).undone
}

fn together<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Change {
    let all = changes
        .into_iter()
        .fold(Change::default(), |all, change| all.and(change));
    Change {
        what: format!("Drop {}", text::some_of(&all.undone, 4)),
        ..all
    }
}

fn collective_in(setting: &str) -> Option<Test> {
    let setting = setting.to_lowercase();
    let named = Test::value_variants()
        .iter()
        .filter(|test| setting.contains(&format!("_{test}")));
    named.copied().max_by_key(|test| test.to_string().len())
}

fn each_undoing(knob: Knob, facts: &Facts, trial: &Trial) -> Vec<Change> {
    let Some(table) = TUNING
        .settings
        .iter()
        .find(|settings| settings.knob == knob)
    else {
        return Vec::new();
    };
    let patterns: Vec<_> = table
        .variables
        .iter()
        .filter_map(|pattern| glob::Pattern::new(pattern).ok())
        .collect();
    let is_listed = |name: &str| patterns.iter().any(|pattern| pattern.matches(name));
    let line = facts.launch.line.as_ref();
    let mut changes = Vec::new();
    for (name, value) in facts.environment.iter().filter(|(name, _)| is_listed(name)) {
        changes.push(Change {
            env: vec![EnvChange::unset(name)],
            removed: line
                .map(|line| words_that_set(name, line))
                .unwrap_or_default(),
            undone: vec![format!("{name}={value}")],
            ..Change::default()
        });
    }
    // A distribution's parameter file leaves out transports for good reasons, until a fault says otherwise.
    if knob != Knob::Transport || shows_fault(knob, trial) {
        let in_files = facts
            .settings
            .in_force()
            .filter(|setting| matches!(setting.source, Source::File { .. }));
        changes.extend(
            in_files
                .filter(|setting| is_listed(&setting.variable))
                .filter_map(overriding),
        );
    }
    let role = match knob {
        Knob::Binding => Some(OptionRole::CpuBind),
        Knob::Mapping => Some(OptionRole::Mapping),
        _ => None,
    };
    let options = line.into_iter().flat_map(LaunchLine::options);
    let options =
        options.filter(|option| Some(option.role) == role || table.options.contains(&option.name));
    let binders = line
        .into_iter()
        .flat_map(wrappers)
        .filter(|wrapper| knob == Knob::Binding && wrapper.kind == WrapperKind::Binding);
    for words in options
        .map(|option| option.words.clone())
        .chain(binders.map(words_of))
    {
        changes.push(Change {
            undone: vec![text::shell_line(&words)],
            removed: vec![words],
            ..Change::default()
        });
    }
    changes
}

/// A file's setting cannot be unset, only overridden by its default.
fn overriding(setting: &Setting) -> Option<Change> {
    let default = match setting.parameter() {
        "pml" | "btl" | "mtl" | "smsc" | "coll" => "",
        "UCX_TLS" | "UCX_NET_DEVICES" => "all",
        name if name.ends_with("_algorithm") || name.ends_with("_use_dynamic_rules") => "0",
        _ => return None,
    };
    let env = vec![EnvChange::set(&setting.variable, default)];
    Some(Change {
        env,
        undone: vec![setting.to_string()],
        ..Change::default()
    })
}

fn wrappers(line: &LaunchLine) -> impl Iterator<Item = &Wrapper> {
    line.prefix
        .iter()
        .chain(line.programs.iter().flat_map(|program| &program.wrappers))
}

fn words_of(wrapper: &Wrapper) -> Vec<String> {
    let options = wrapper.options.iter().flat_map(|option| &option.words);
    [&wrapper.command]
        .into_iter()
        .chain(options)
        .chain(&wrapper.operands)
        .cloned()
        .collect()
}

fn words_that_set(name: &str, line: &LaunchLine) -> Vec<Vec<String>> {
    let options = line
        .options()
        .filter(|option| matches!(&option.variables[..], [only] if only.name == name));
    let operands = wrappers(line).flat_map(|wrapper| &wrapper.operands);
    let assignments =
        operands.filter(|word| assignment(word).is_some_and(|variable| variable.name == name));
    options
        .map(|option| option.words.clone())
        .chain(assignments.map(|word| vec![word.clone()]))
        .collect()
}

fn holds(condition: Condition, facts: &Facts, trial: &Trial) -> bool {
    let Some(mpi) = facts.mpi() else { return false };
    let own = if mpi.family.is_open_mpi() {
        LauncherKind::OpenMpi
    } else {
        LauncherKind::Hydra
    };
    let launcher = facts.launch.line.as_ref().map_or(own, |line| line.kind);
    let is_prrte = layers::mpi_major(facts) >= Some(5);
    match condition {
        Condition::Orte => launcher == LauncherKind::OpenMpi && !is_prrte,
        Condition::Prrte => launcher == LauncherKind::OpenMpi && is_prrte,
        Condition::OpenMpiLauncher => launcher == LauncherKind::OpenMpi,
        Condition::Hydra => launcher == LauncherKind::Hydra && mpi.family != Family::Intel,
        Condition::IntelHydra => launcher == LauncherKind::Hydra && mpi.family == Family::Intel,
        Condition::Srun => launcher == LauncherKind::Srun,
        Condition::Pals => launcher == LauncherKind::Pals,
        Condition::OpenMpi => mpi.family.is_open_mpi(),
        Condition::Mpich => mpi.family == Family::Mpich,
        Condition::HasUcx => {
            facts.stack.middleware(MiddlewareKind::Ucx).is_some()
                || holds(Condition::HasFabric, facts, trial)
        }
        Condition::UsesUcx => layers::uses_ucx(facts),
        Condition::UsesLibfabric => layers::uses_libfabric(facts),
        Condition::HasFabric => trial.routes.iter().any(|route| route.fabric.is_some()),
        Condition::SeveralNodes => trial.shape().nodes > 1,
    }
}

/// The CPUs that each rank's threads need, as far as the job says.
pub fn threads(facts: &Facts) -> usize {
    let by_variable = facts
        .environment
        .get("OMP_NUM_THREADS")
        .and_then(|list| list.split(',').next()?.trim().parse().ok());
    let by_line = facts
        .launch
        .line
        .as_ref()
        .and_then(LaunchLine::cpus_per_rank);
    by_variable.max(by_line).unwrap_or(1) as usize
}
