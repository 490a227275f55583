//! Whether the launch line that was given starts this MPI.

use super::evidence::outcome_word;
use super::predict::{Outcome, Starter};
use super::{AREA, Judge};
use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::facts::launch::{LaunchLine, LauncherKind, OptionRole};
use crate::rules::ids;
use crate::text::shell_line;

impl Judge<'_> {
    pub(super) fn line_given(&self, line: &LaunchLine, out: &mut Diagnosis) {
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
}
