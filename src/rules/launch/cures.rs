//! The ways to start an MPI that its line does not, the cheapest first.

use super::Judge;
use super::predict::{Outcome, Starter, predict};
use crate::diagnosis::Fix;
use crate::facts::environment::{EnvChange, EnvOp};
use crate::facts::launch::{LaunchLine, Launcher, LauncherKind, OptionRole, PmiClient, PmiSupport};
use crate::facts::mpi::Family;
use crate::rules::settings::layers::mpi_major;
use crate::text::shell_line;

const GPU_SETTINGS_LOST: &str = "srun's per-task GPU settings (--gpus-per-task, --gpu-bind) are lost under mpirun: \
    each rank sees all of its node's GPUs and must choose one";

impl Judge<'_> {
    pub(super) fn cures(&self) -> Vec<Fix> {
        let is_srun = self
            .line()
            .is_none_or(|line| line.kind == LauncherKind::Srun);
        let mut fixes: Vec<Fix> = if is_srun {
            self.by_plugin()
                .into_iter()
                .chain(self.by_intel_library())
                .chain(self.by_own_launcher())
                .collect()
        } else {
            self.by_pmi_option()
                .into_iter()
                .chain(self.by_path())
                .chain(self.by_own_launcher())
                .chain(self.by_srun())
                .collect()
        };
        // A wrong I_MPI_PMI_LIBRARY is the cause, and changing it leaves the line alone.
        if self.facts.launch.pmi.chosen_library.is_some() {
            fixes.sort_by_key(|fix| fix.kind);
        }
        let has_srun_route = self.working_plugin().is_some();
        // Whoever needs srun's GPU settings needs a way to keep srun.
        if self.slurm().is_some() && !has_srun_route {
            fixes.extend(self.by_administrator());
            fixes.extend(self.by_rebuild());
        } else if fixes.is_empty() {
            fixes.push(Fix::launch(
                format!(
                    "Start it with the launcher of {}: load the module that it was built with",
                    self.mpi
                ),
                [""; 0],
            ));
        }
        fixes
    }

    /// The first of Slurm's plugins under which this MPI starts.
    pub(super) fn working_plugin(&self) -> Option<&str> {
        let slurm = self.slurm()?;
        let usual = if self.mpi.family.is_open_mpi() {
            ["pmix", "pmi2", "cray_shasta"]
        } else {
            ["cray_shasta", "pmi2", "pmix"]
        };
        let installed = slurm.plugins.iter().flatten().map(String::as_str);
        let mut candidates = usual
            .into_iter()
            .filter(|plugin| slurm.has_plugin(plugin) != Some(false))
            .chain(installed);
        candidates.find(|&plugin| self.outcome(Starter::Srun { plugin }) == Outcome::Works)
    }

    fn by_plugin(&self) -> Option<Fix> {
        let plugin = self.working_plugin()?;
        let option = format!("--mpi={plugin}");
        // The option on a line outranks the variable.
        let is_on_line = self.line().is_some_and(|line| line.has(OptionRole::Pmi));
        let variable = (!is_on_line).then(|| EnvChange::set("SLURM_MPI_TYPE", plugin));
        Some(Fix::launch(format!("Start it with srun {option}"), [option]).env(variable))
    }

    /// I_MPI_PMI_LIBRARY, where changing it alone makes the same srun line work.
    fn by_intel_library(&self) -> Option<Fix> {
        let plugin = self.plugin().filter(|_| self.mpi.family == Family::Intel)?;
        let works_with = |pmi: PmiSupport| {
            predict(self.mpi, &pmi, Starter::Srun { plugin }, self.place()) == Outcome::Works
        };
        let pmi = &self.facts.launch.pmi;
        if pmi.chosen_library.is_some()
            && works_with(PmiSupport {
                chosen_library: None,
                ..pmi.clone()
            })
        {
            return Some(Fix::environment(
                "Let Intel MPI choose its PMI client",
                [EnvChange::unset("I_MPI_PMI_LIBRARY")],
            ));
        }
        let library = match plugin {
            "pmi2" => self.slurm()?.pmi2_library.as_ref()?.to_string(),
            _ if plugin.starts_with("pmix") && pmi.has(PmiClient::PmixOnDemand) => {
                "libpmix.so.2".into()
            }
            _ => return None,
        };
        Some(Fix::environment(
            format!("Give Intel MPI the PMI library for --mpi={plugin}"),
            [EnvChange::set("I_MPI_PMI_LIBRARY", library)],
        ))
    }

    fn by_pmi_option(&self) -> Option<Fix> {
        let kind = self.line()?.kind;
        let choices: &[&str] = match kind {
            LauncherKind::Pals => &["cray", "pmix"],
            LauncherKind::Flux => &["simple", "pmix", "cray-pals"],
            _ => return None,
        };
        let works = |pmi: &&&str| {
            Starter::new(kind, None, Some(pmi))
                .is_some_and(|starter| self.outcome(starter) == Outcome::Works)
        };
        let pmi = choices.iter().find(works)?;
        let option = if kind == LauncherKind::Pals {
            format!("--pmi={pmi}")
        } else {
            format!("--setopt=pmi={pmi}")
        };
        Some(Fix::launch(format!("Start it with {option}"), [option]))
    }

    /// The MPI's own mpirun, if that can start it: a build for Slurm may still install one.
    pub(super) fn working_own_launcher(&self) -> Option<&Launcher> {
        let own = self.facts.launch.own.as_ref()?;
        (self.outcome(Starter::new(own.kind, own.is_prrte, None)?) == Outcome::Works).then_some(own)
    }

    /// PATH, where the line names its launcher without a folder and has only options that every mpirun takes.
    fn by_path(&self) -> Option<Fix> {
        let (line, own) = (self.line()?, self.working_own_launcher()?);
        let is_bare = matches!(line.launcher.first()?.as_str(), "mpirun" | "mpiexec");
        let is_portable = line.kind == own.kind
            || line
                .options()
                .all(|option| matches!(option.name.as_str(), "n" | "np"));
        let folder = own
            .folder_of_mpirun
            .as_ref()
            .filter(|_| is_bare && is_portable)?;
        Some(Fix::environment(
            format!("Put the mpirun of {} first on PATH", self.mpi),
            [EnvChange::prepend("PATH", folder)],
        ))
    }

    fn by_own_launcher(&self) -> Option<Fix> {
        let own = self.working_own_launcher()?;
        let mut words = vec![own.path.to_string()];
        words.extend(
            self.line()
                .map(|line| translated(line, own.kind))
                .unwrap_or_default(),
        );
        let text = format!(
            "Start it with the MPI's own launcher: {}",
            shell_line(&words)
        );
        let leaves_srun = self
            .line()
            .is_none_or(|line| line.kind == LauncherKind::Srun);
        let fix = Fix::launch(
            text,
            if self.can_change_launcher() {
                words
            } else {
                Vec::new()
            },
        );
        Some(if leaves_srun {
            fix.cost(GPU_SETTINGS_LOST)
        } else {
            fix
        })
    }

    fn by_srun(&self) -> Option<Fix> {
        self.slurm()?.configuration.as_ref()?;
        let mut words = vec![
            "srun".to_owned(),
            format!("--mpi={}", self.working_plugin()?),
        ];
        words.extend(translated(self.line()?, LauncherKind::Srun));
        let text = format!("Start it with {}", shell_line(&words));
        let is_one_program = self.line().is_some_and(|line| line.programs.len() == 1);
        Some(Fix::launch(
            text,
            if is_one_program && self.can_change_launcher() {
                words
            } else {
                Vec::new()
            },
        ))
    }

    /// Files of programs have each launcher's own format.
    fn can_change_launcher(&self) -> bool {
        self.line()
            .is_some_and(|line| !line.has(OptionRole::ProgramFile))
    }

    fn by_administrator(&self) -> Option<Fix> {
        let lacks_pmix = self.slurm()?.has_plugin("pmix") == Some(false);
        (lacks_pmix && self.outcome(Starter::Srun { plugin: "pmix" }) == Outcome::Works).then(
            || Fix::administrator("Build Slurm --with-pmix, so that srun --mpi=pmix can start it"),
        )
    }

    fn by_rebuild(&self) -> Option<Fix> {
        let before_5 = matches!(mpi_major(self.facts), Some(..5));
        Some(Fix::rebuild(match self.mpi.family {
            Family::OpenMpi if before_5 => {
                "To keep srun, configure Open MPI --with-slurm --with-pmi --with-pmix, and use srun --mpi=pmi2"
            }
            Family::Mpich | Family::Mvapich => {
                "To keep srun, configure this MPI --with-slurm --with-pmi=pmi2, and use srun --mpi=pmi2"
            }
            _ => return None,
        }))
    }
}

/// The counts and variables of a line's first program, in another launcher's spelling.
fn translated(line: &LaunchLine, to: LauncherKind) -> Vec<String> {
    let options = line
        .programs
        .first()
        .into_iter()
        .flat_map(|program| &program.options);
    if line.kind == to {
        return options
            .flat_map(|option| option.words.iter().cloned())
            .collect();
    }
    let mut words = Vec::new();
    let ranks = options
        .clone()
        .rfind(|option| option.role == OptionRole::Ranks)
        .and_then(|option| option.values.first().cloned());
    if let Some(ranks) = ranks.or_else(|| line.ranks().map(|ranks| ranks.to_string())) {
        words.extend(["-n".into(), ranks]);
    }
    if let Some(count) = line.ranks_per_node() {
        words.extend(match to {
            LauncherKind::Srun => ["--ntasks-per-node".into(), count.to_string()],
            LauncherKind::OpenMpi => ["--map-by".into(), format!("ppr:{count}:node")],
            _ => ["-ppn".into(), count.to_string()],
        });
    }
    let variables: Vec<_> = options
        .flat_map(|option| &option.variables)
        .filter(|change| change.op == EnvOp::Set)
        .collect();
    if !variables.is_empty() {
        words.push("env".into());
        words.extend(
            variables
                .iter()
                .map(|change| format!("{}={}", change.name, change.value)),
        );
    }
    words
}
