//! A mismatch in words: what the launcher offers, and what the MPI speaks.

use super::Judge;
use super::predict::{Outcome, Starter};
use crate::diagnosis::Finding;
use crate::facts::launch::{OptionRole, PmiClient};
use crate::rules::ids;

impl Judge<'_> {
    pub(super) fn mismatch(&self, launcher: &str, outcome: Outcome) -> Finding {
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

    pub(super) fn plugin_source(&self) -> String {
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

    pub(super) fn srun_offer(&self, plugin: &str) -> String {
        format!(
            "srun uses its plugin {plugin} ({}), which offers {}",
            self.plugin_source(),
            Starter::Srun { plugin }.offer()
        )
    }

    /// What the MPI speaks, and how that is known.
    pub(super) fn spoken(&self) -> String {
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

/// Its name in the JSON report.
pub fn outcome_word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Works => "works",
        Outcome::Singletons => "singletons",
        Outcome::Aborts => "aborts",
        Outcome::Doubtful(_) => "doubtful",
        Outcome::Unknown(_) => "unknown",
    }
}
