//! Whether a launcher can start this MPI.

mod cures;
mod export;
mod predict;
mod script;

use super::ids;
use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::facts::Facts;
use crate::facts::launch::{LaunchLine, LauncherKind, OptionRole, PmiClient, Slurm, WrapperKind};
use crate::facts::mpi::Mpi;
use crate::text::shell_line;
use predict::{Outcome, Place, Starter, predict};
pub use script::judge_script;

/// The summary line, which has the name of the family of checks.
const AREA: &str = "launch";

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    export::judge(facts, out);
    let Some(mpi) = facts.mpi() else { return };
    let judge = Judge { facts, mpi };
    match judge.line() {
        Some(line) => judge.line_given(line, out),
        // A job that is running has been launched already.
        None if facts.job.is_some() => {}
        None => judge.launchers_here(out),
    }
}

struct Judge<'a> {
    facts: &'a Facts,
    mpi: &'a Mpi,
}

impl Judge<'_> {
    fn line(&self) -> Option<&LaunchLine> {
        self.facts.launch.line.as_ref()
    }

    /// Slurm, unless it is merely installed and nothing asks for it.
    fn slurm(&self) -> Option<&Slurm> {
        let is_named = self
            .line()
            .is_some_and(|line| line.kind == LauncherKind::Srun);
        self.facts
            .launch
            .slurm
            .as_ref()
            .filter(|slurm| is_named || slurm.configuration.is_some())
    }

    /// The plugin that srun would use.
    fn plugin(&self) -> Option<&str> {
        self.facts
            .launch
            .requested_pmi
            .as_deref()
            .or(self.slurm()?.default_plugin.as_deref())
    }

    fn place(&self) -> Place {
        let is_set = |name| self.facts.environment.non_empty(name).is_some();
        let line = self.line();
        if line.is_some_and(|line| {
            line.prefix
                .iter()
                .any(|wrapper| wrapper.kind == WrapperKind::Allocation)
        }) {
            Place::SlurmLogin
        } else if is_set("SLURMD_NODENAME")
            || line
                .and_then(|line| line.origin.as_ref())
                .is_some_and(|o| !o.directives.is_empty())
        {
            Place::SlurmNode
        } else if is_set("SLURM_JOB_ID") {
            Place::SlurmLogin
        } else {
            Place::NoAllocation
        }
    }

    fn outcome(&self, starter: Starter) -> Outcome {
        predict(self.mpi, &self.facts.launch.pmi, starter, self.place())
    }

    fn line_given(&self, line: &LaunchLine, out: &mut Diagnosis) {
        let launch = &self.facts.launch;
        let name = shell_line(line.launcher.first());
        let shown = match &line.origin {
            Some(origin) => format!("{}: {}", origin.place, shell_line(&line.words)),
            None => shell_line(&line.words),
        };
        let Some(launcher) = &launch.launcher else {
            out.area(AREA, format!("{name} is not found"));
            let finding = Finding::new(ids::LAUNCHER_NOT_FOUND)
                .evidence(shown)
                .evidence(format!("no program {name} is on PATH"));
            // Some sites install their launcher on the compute nodes alone.
            let is_of_the_site =
                !matches!(name.as_str(), "mpirun" | "mpiexec" | "srun") && !name.contains('/');
            return out.add(finding.host_dependent(is_of_the_site).fixes(self.cures()));
        };
        let pmi = if line.kind == LauncherKind::Srun {
            self.plugin()
        } else {
            launch.requested_pmi.as_deref()
        };
        let Some(starter) = Starter::new(line.kind, launcher.is_prrte, pmi) else {
            let why = match (line.kind, self.working_plugin()) {
                (LauncherKind::Srun, Some(plugin)) => format!(
                    "no slurm.conf here tells srun's default; {} needs --mpi={plugin}",
                    self.mpi
                ),
                (LauncherKind::Srun, None) => "no slurm.conf here tells srun's default".into(),
                _ => format!(
                    "{} is no launcher that mpidoctor knows; `mpidoctor preflight` tests it",
                    launcher.path
                ),
            };
            return out.skip_area(AREA, why);
        };
        let (name, offer) = match starter {
            Starter::Srun { plugin } => (format!("srun --mpi={plugin}"), self.srun_offer(plugin)),
            _ => (
                name,
                format!(
                    "{} is {}, which offers {}",
                    launcher.path,
                    line.kind,
                    starter.offer()
                ),
            ),
        };
        if let (Starter::Srun { plugin }, Some(slurm)) = (starter, self.slurm())
            && slurm.has_plugin(plugin) == Some(false)
        {
            out.area(AREA, format!("Slurm has no plugin for {name}"));
            let installed = slurm
                .plugins
                .iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(", ");
            let finding = Finding::new(ids::SLURM_PLUGIN_MISSING)
                .evidence(shown)
                .evidence(format!("{name} ({})", self.plugin_source()));
            return out.add(
                finding
                    .evidence(format!("this Slurm has: {installed}"))
                    .fixes(self.cures()),
            );
        }
        let outcome = self.outcome(starter);
        out.field("launch", serde_json::json!({ "launcher": line.kind, "pmi": pmi, "prediction": outcome_word(outcome) }));
        let mismatch = || {
            self.mismatch(&name, outcome)
                .evidence(&shown)
                .evidence(&offer)
                .evidence(self.spoken())
                .fixes(self.cures())
        };
        match outcome {
            Outcome::Works => out.area(AREA, format!("{name} can start {}", self.mpi)),
            Outcome::Singletons if self.ranks(line) == Some(1) => out.area(
                AREA,
                format!("{name} can start one rank of {}, but no more", self.mpi),
            ),
            Outcome::Singletons | Outcome::Aborts => {
                out.area(AREA, format!("{name} cannot start {}", self.mpi));
                out.add(mismatch());
            }
            Outcome::Doubtful(condition) => {
                out.area(AREA, format!("{name} is not made for {}", self.mpi));
                out.add(mismatch().severity(Severity::Warning).evidence(condition));
            }
            Outcome::Unknown(why) => out.skip_area(
                AREA,
                format!(
                    "{name} with {}: {why}; `mpidoctor preflight` tests it",
                    self.mpi
                ),
            ),
        }
    }

    /// The ranks that the line starts. srun takes from its job what the line leaves out.
    fn ranks(&self, line: &LaunchLine) -> Option<u32> {
        let is_counted = line.has(OptionRole::Ranks) || line.has(OptionRole::RanksPerNode);
        if is_counted || line.kind != LauncherKind::Srun || line.programs.len() > 1 {
            return line.ranks();
        }
        let of_job = |role, variable| {
            line.allocation_value(role)
                .or(self.facts.environment.non_empty(variable))
        };
        if let Some(ranks) = of_job(OptionRole::Ranks, "SLURM_NTASKS") {
            return ranks.parse().ok();
        }
        // Outside a script, the line may be meant for any job.
        line.origin.as_ref()?;
        let is_per_resource = ["SLURM_NTASKS_PER_GPU", "SLURM_GPUS_PER_TASK"]
            .iter()
            .any(|name| self.facts.environment.get(name).is_some());
        let per_node = of_job(OptionRole::RanksPerNode, "SLURM_NTASKS_PER_NODE")
            .map_or(Some(1), |count| count.parse().ok())?;
        line.nodes()
            .filter(|_| !is_per_resource)?
            .checked_mul(per_node)
    }

    fn launchers_here(&self, out: &mut Diagnosis) {
        let mut able = Vec::new();
        let plugin = self.plugin().filter(|_| self.slurm().is_some());
        let by_default = plugin.map(|plugin| self.outcome(Starter::Srun { plugin }));
        match (by_default, self.working_plugin()) {
            (Some(Outcome::Works), _) => able.push("srun".to_owned()),
            (_, Some(plugin)) => able.push(format!("srun --mpi={plugin}")),
            _ => {}
        }
        let works = |kind| {
            Starter::new(kind, None, None)
                .is_some_and(|starter| self.outcome(starter) == Outcome::Works)
        };
        let others = self
            .facts
            .launch
            .others
            .iter()
            .filter(|other| works(other.kind));
        able.extend(
            self.working_own_launcher()
                .into_iter()
                .chain(others)
                .map(|launcher| launcher.path.to_string()),
        );
        out.field("launchers", &able);
        match (able.is_empty(), by_default) {
            (true, Some(Outcome::Aborts | Outcome::Singletons)) => {
                out.area(AREA, format!("no launcher here can start {}", self.mpi))
            }
            (true, _) => out.skip_area(
                AREA,
                format!("no launcher that is known to start {} was found", self.mpi),
            ),
            (false, _) => out.area(
                AREA,
                format!("{} can start {}", able.join(" and "), self.mpi),
            ),
        }
        // The user may never type a plain srun, so this is no alarm unless nothing else will do.
        if let (Some(plugin), Some(outcome @ (Outcome::Aborts | Outcome::Singletons))) =
            (plugin, by_default)
        {
            let finding = self
                .mismatch("srun without --mpi", outcome)
                .evidence(self.srun_offer(plugin))
                .evidence(self.spoken());
            out.add(
                finding
                    .severity(if able.is_empty() {
                        Severity::Warning
                    } else {
                        Severity::Note
                    })
                    .fixes(self.cures()),
            );
        }
    }

    fn mismatch(&self, launcher: &str, outcome: Outcome) -> Finding {
        let mpi = self.mpi;
        let title = match outcome {
            Outcome::Aborts => format!("Under {launcher}, {mpi} will abort in MPI_Init"),
            Outcome::Singletons => {
                format!("Under {launcher}, {mpi} will run singletons: each process as rank 0 of 1")
            }
            _ => format!("{launcher} belongs to another MPI than the program's {mpi}"),
        };
        Finding::new(ids::LAUNCHER_PMI_MISMATCH)
            .title(title)
            .field("prediction", outcome_word(outcome))
    }

    fn plugin_source(&self) -> String {
        match self.slurm().and_then(|slurm| slurm.configuration.as_ref()) {
            _ if self.line().is_some_and(|line| line.has(OptionRole::Pmi)) => {
                "from the line".into()
            }
            Some(path) if self.facts.launch.requested_pmi.is_none() => {
                format!("the default, from MpiDefault in {path}")
            }
            _ => "from SLURM_MPI_TYPE".into(),
        }
    }

    fn srun_offer(&self, plugin: &str) -> String {
        format!(
            "srun uses its plugin {plugin} ({}), which offers {}",
            self.plugin_source(),
            Starter::Srun { plugin }.offer()
        )
    }

    /// What the MPI speaks, and how that is known.
    fn spoken(&self) -> String {
        let pmi = &self.facts.launch.pmi;
        let name = |client: &PmiClient| match client {
            PmiClient::BuiltIn => "PMI-1",
            PmiClient::SlurmPmi1 => "Slurm's PMI-1",
            PmiClient::SlurmPmi2 => "PMI-2",
            PmiClient::Pmix => "PMIx",
            PmiClient::PmixOnDemand => "PMIx if the plugin's name is exactly pmix",
            PmiClient::Cray => "Cray's PMI",
            PmiClient::Flux => "Flux's PMI",
            PmiClient::Other => "some PMI",
        };
        match pmi
            .chosen_library
            .as_ref()
            .map(|library| (&library.name, &library.client))
        {
            Some((library, Some(client))) => format!(
                "I_MPI_PMI_LIBRARY={library} makes {} speak {}",
                self.mpi,
                name(client)
            ),
            Some((library, None)) => format!(
                "I_MPI_PMI_LIBRARY={library} cannot be opened, which leaves {} with PMI-1",
                self.mpi
            ),
            None => {
                let clients: Vec<_> = pmi
                    .clients
                    .iter()
                    .zip(&pmi.witnesses)
                    .filter(|(client, _)| **client != PmiClient::Flux)
                    .map(|(client, file)| format!("{} ({file})", name(client)))
                    .collect();
                format!("{} speaks {}", self.mpi, clients.join(" and "))
            }
        }
    }
}

fn outcome_word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Works => "works",
        Outcome::Singletons => "singletons",
        Outcome::Aborts => "aborts",
        Outcome::Doubtful(_) => "doubtful",
        Outcome::Unknown(_) => "unknown",
    }
}
