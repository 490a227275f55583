//! Launchers and launch lines. Each launcher has one small adapter: the table of its options.

mod amend;
mod flux;
mod hydra;
mod identify;
mod open_mpi;
mod options;
mod pals;
mod parse;
mod pmi;
pub mod script;
mod slurm;
mod srun;
mod surroundings;
mod wrappers;

use super::Subject;
use super::loader::Files;
use crate::facts::launch::{Launch, LaunchLine, LauncherKind, OptionRole, RankIdentity};
use crate::facts::{Environment, Facts};
pub use amend::{amended_words, with_launch_args};
use identify::identify;
pub use parse::{LineError, is_launcher_name, parse_line, prefix_of, starts_with_launcher};
pub use surroundings::Surroundings;

pub fn gather(subject: &Subject, facts: &Facts, files: &Files) -> Launch {
    let line = subject.line.as_ref();
    let mut around = Surroundings::of(subject);
    for change in line.iter().flat_map(|line| line.launcher_variables()) {
        around.environment.apply(&change);
    }
    let kind = line.map(|line| line.kind);
    let launcher = line
        .and_then(|line| around.find_on_path(line.launcher.first()?))
        .map(|path| identify(&path));
    let variable = match kind {
        None | Some(LauncherKind::Srun) => around.environment.non_empty("SLURM_MPI_TYPE"),
        Some(LauncherKind::Pals) => around.environment.non_empty("PALS_PMI"),
        _ => None,
    };
    let mut launch = Launch {
        line: line.cloned(),
        requested_pmi: line
            .and_then(|line| line.value(OptionRole::Pmi))
            .or(variable)
            .map(str::to_owned),
        launcher,
        ..Launch::default()
    };
    let Some(mpi) = facts.mpi() else {
        return launch;
    };
    let srun = match kind {
        Some(LauncherKind::Srun) => launch
            .launcher
            .as_ref()
            .map(|launcher| launcher.path.clone()),
        _ => around.find_on_path("srun"),
    };
    launch.slurm = srun.map(|srun| slurm::examine(srun, &around));
    launch.pmi = pmi::support(mpi, facts, files);
    launch.own = mpi.launcher.as_ref().map(identify);
    let others = ["flux", "aprun"]
        .into_iter()
        .filter_map(|name| around.find_on_path(name))
        .map(|path| identify(&path));
    launch.others = others
        .filter(|other| other.kind != LauncherKind::Unknown)
        .collect();
    launch
}

/// The rank that a launcher gave the process with these variables.
pub fn place(environment: &Environment) -> Option<RankIdentity> {
    RankIdentity::from_variables(|name| environment.get(name).map(str::to_owned))
}

/// The variables that the subject's ranks start with: those of the shell, and what the line sets or holds back.
pub fn rank_environment(subject: &Subject) -> Environment {
    let mut environment = subject.environment.clone();
    let Some((line, program)) = subject
        .line
        .as_ref()
        .and_then(|line| Some((line, line.program(&subject.program)?)))
    else {
        return environment;
    };
    if let Some(passed) = variables_passed_on(line, &environment) {
        // PATH stays so that the program is found; the loader and MPI do not read it.
        environment.retain(|name, _| {
            name == "PATH" || name.starts_with("SLURM_") || passed.iter().any(|kept| kept == name)
        });
    }
    for change in line.variables_of(program) {
        environment.apply(&change);
    }
    environment
}

/// The names in srun's `--export`, where it passes on only those.
fn variables_passed_on(line: &LaunchLine, environment: &Environment) -> Option<Vec<String>> {
    let list = line
        .value(OptionRole::Export)
        .or(environment.non_empty("SRUN_EXPORT_ENV"))
        .or(environment.non_empty("SLURM_EXPORT_ENV"));
    let names: Vec<String> = list
        .filter(|_| line.kind == LauncherKind::Srun)?
        .split(',')
        .map(str::to_owned)
        .collect();
    (!names.iter().any(|name| name.eq_ignore_ascii_case("ALL"))).then_some(names)
}
