//! What happens when a launcher starts an MPI. docs/launchers.md has the measurements behind it.

use crate::facts::launch::{LauncherKind, PmiClient, PmiSupport};
use crate::facts::mpi::{Family, Mpi};

/// A launcher, with the choice that decides what it offers its ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Starter<'a> {
    Srun { plugin: &'a str },
    OpenMpi { is_prrte: Option<bool> },
    Hydra,
    Pals { pmi: Option<&'a str> },
    Flux { pmi: Option<&'a str> },
}

/// Where the launcher runs, which Open MPI 3 and 4 react to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    NoAllocation,
    /// In a Slurm allocation, on one of its nodes.
    SlurmNode,
    /// In a Slurm allocation, on the login node: every rank is started through srun.
    SlurmLogin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Works,
    /// Each process is rank 0 of 1, and the job exits 0.
    Singletons,
    Aborts,
    /// It fails under the condition given.
    Doubtful(&'static str),
    /// The files do not tell, for the reason given.
    Unknown(&'static str),
}

/// The protocol that a launcher serves.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Server {
    None,
    /// PMI-1 and PMI-2, over the descriptor in PMI_FD.
    Pmi,
    Pmix,
    Cray,
}

impl<'a> Starter<'a> {
    /// None for a launcher whose kind is unknown, and for srun when its plugin is.
    pub fn new(kind: LauncherKind, is_prrte: Option<bool>, pmi: Option<&'a str>) -> Option<Self> {
        Some(match kind {
            LauncherKind::Srun => Self::Srun { plugin: pmi? },
            LauncherKind::OpenMpi => Self::OpenMpi { is_prrte },
            LauncherKind::Hydra => Self::Hydra,
            LauncherKind::Pals => Self::Pals { pmi },
            LauncherKind::Flux => Self::Flux { pmi },
            LauncherKind::Unknown => return None,
        })
    }

    fn server(self) -> Option<Server> {
        match self {
            Self::Srun {
                plugin: "none" | "openmpi",
            }
            | Self::Pals { pmi: Some("none") }
            | Self::Flux { pmi: Some("off") } => Some(Server::None),
            Self::Srun { plugin: "pmi2" }
            | Self::Hydra
            | Self::Flux {
                pmi: Some("simple" | "pmi1" | "pmi2"),
            } => Some(Server::Pmi),
            Self::Srun { plugin } if plugin.starts_with("pmix") => Some(Server::Pmix),
            Self::OpenMpi { .. }
            | Self::Pals { pmi: Some("pmix") }
            | Self::Flux { pmi: Some("pmix") } => Some(Server::Pmix),
            Self::Srun {
                plugin: "cray_shasta",
            }
            | Self::Pals { pmi: Some("cray") }
            | Self::Flux {
                pmi: Some("cray-pals"),
            } => Some(Server::Cray),
            _ => None,
        }
    }

    /// What it offers, for a sentence of evidence.
    pub fn offer(self) -> &'static str {
        match self.server() {
            Some(Server::None) => "no PMI server",
            Some(Server::Pmi) => "PMI-1 and PMI-2",
            Some(Server::Pmix) => "PMIx",
            Some(Server::Cray) => "Cray's PMI",
            None => "a PMI server of the site's choice",
        }
    }
}

pub fn predict(mpi: &Mpi, pmi: &PmiSupport, starter: Starter, place: Place) -> Outcome {
    let server = match (starter.server(), starter) {
        (Some(server), _) => server,
        // Flux always serves PMI-1, and PALS Cray's PMI, unless they are told not to. Sites add more.
        (None, Starter::Flux { pmi: None })
            if pmi.has(PmiClient::BuiltIn) || pmi.has(PmiClient::Flux) =>
        {
            return Outcome::Works;
        }
        (None, Starter::Pals { pmi: None }) if mpi.family == Family::Cray => return Outcome::Works,
        (None, _) => {
            return Outcome::Unknown("which PMI server this launcher offers depends on the site");
        }
    };
    match mpi.family {
        Family::OpenMpi => match &mpi.version {
            Some(version) if version.major() >= 5 => open_mpi_5(starter, server),
            Some(version) if version.major() >= 3 => open_mpi_4(pmi, starter, server, place),
            _ => Outcome::Unknown("this version of Open MPI is not known"),
        },
        Family::Intel => intel(pmi, starter, server),
        Family::Mpich | Family::Mvapich => mpich(pmi, starter, server),
        Family::Cray => cray(starter, server),
        Family::Spectrum | Family::Unknown => Outcome::Unknown("how this MPI starts is not known"),
    }
}

fn open_mpi_5(starter: Starter, server: Server) -> Outcome {
    match (starter, server) {
        (
            Starter::OpenMpi {
                is_prrte: Some(false),
            },
            _,
        ) => Outcome::Doubtful(
            "This mpirun is of Open MPI 3 or 4. Some builds of it start Open MPI 5; under others the job may hang across nodes.",
        ),
        (_, Server::Pmix) => Outcome::Works,
        _ => Outcome::Singletons,
    }
}

fn open_mpi_4(pmi: &PmiSupport, starter: Starter, server: Server, place: Place) -> Outcome {
    match (starter, server) {
        (
            Starter::OpenMpi {
                is_prrte: Some(true),
            },
            _,
        ) if place == Place::SlurmLogin => Outcome::Doubtful(
            "Under Open MPI 5's mpirun, ranks of Open MPI 3 or 4 on mpirun's own node run alone. In a batch job, some are there.",
        ),
        (
            Starter::OpenMpi {
                is_prrte: Some(true),
            },
            _,
        ) => Outcome::Singletons,
        (Starter::OpenMpi { .. } | Starter::Srun { .. }, Server::Pmix) => Outcome::Works,
        (Starter::Srun { .. }, _) if pmi.has(PmiClient::SlurmPmi1) => Outcome::Works,
        (Starter::Srun { .. }, Server::Pmi) if pmi.has(PmiClient::SlurmPmi2) => Outcome::Works,
        (Starter::Srun { .. }, _) if pmi.has(PmiClient::Cray) || pmi.has(PmiClient::Other) => {
            Outcome::Unknown(OTHER_LIBRARY)
        }
        (Starter::Srun { .. }, _) => Outcome::Aborts,
        (Starter::Flux { .. }, Server::Pmi) if pmi.has(PmiClient::Flux) => Outcome::Works,
        // Hydra starts its helpers with srun, and Open MPI takes their variables for its own.
        (Starter::Hydra, _) if place != Place::NoAllocation => Outcome::Aborts,
        (Starter::Hydra, _) | (_, Server::None) => Outcome::Singletons,
        _ => Outcome::Unknown("Open MPI 3 and 4 need the site's help under this launcher"),
    }
}

const OTHER_LIBRARY: &str = "its PMI library is of an unknown make";

fn mpich(pmi: &PmiSupport, starter: Starter, server: Server) -> Outcome {
    let is_srun = matches!(starter, Starter::Srun { .. });
    match (&pmi.clients[..], server) {
        ([], _) => Outcome::Unknown("no PMI client was recognised in it"),
        _ if pmi.has(PmiClient::Other) => Outcome::Unknown(OTHER_LIBRARY),
        ([PmiClient::BuiltIn], Server::Pmi) | ([PmiClient::Pmix], Server::Pmix) => Outcome::Works,
        ([PmiClient::BuiltIn], Server::Pmix) | ([PmiClient::Pmix], Server::Pmi)
            if pmi.refuses_other_server =>
        {
            Outcome::Aborts
        }
        ([PmiClient::BuiltIn | PmiClient::Pmix], _) if !is_srun && server == Server::Cray => {
            Outcome::Unknown(CRAY_AND_PMI)
        }
        ([PmiClient::BuiltIn | PmiClient::Pmix], _) => Outcome::Singletons,
        ([PmiClient::SlurmPmi1], _) if is_srun => Outcome::Works,
        (_, Server::Pmi)
            if is_srun && (pmi.has(PmiClient::SlurmPmi2) || pmi.has(PmiClient::BuiltIn)) =>
        {
            Outcome::Works
        }
        (_, Server::None) if !pmi.has(PmiClient::SlurmPmi1) => Outcome::Singletons,
        ([PmiClient::SlurmPmi2], Server::Pmix) => Outcome::Singletons,
        _ => Outcome::Unknown("which of its PMI clients would start here is not known"),
    }
}

const CRAY_AND_PMI: &str = "whether this launcher also serves plain PMI depends on its release";

fn intel(pmi: &PmiSupport, starter: Starter, server: Server) -> Outcome {
    let is_srun = matches!(starter, Starter::Srun { .. });
    let chosen = pmi.chosen_library.as_ref().map(|library| library.client);
    match (chosen, server) {
        _ if starter == Starter::Hydra => Outcome::Works,
        (Some(Some(PmiClient::Pmix)), Server::Pmix) => Outcome::Works,
        (Some(Some(PmiClient::SlurmPmi1)), _) | (Some(Some(PmiClient::SlurmPmi2)), Server::Pmi)
            if is_srun =>
        {
            Outcome::Works
        }
        (Some(Some(PmiClient::Pmix)), _)
        | (Some(Some(PmiClient::SlurmPmi2)), Server::None | Server::Pmix) => Outcome::Aborts,
        (Some(Some(_)), _) => {
            Outcome::Unknown("I_MPI_PMI_LIBRARY names a library whose use here is not known")
        }
        // A library that cannot be opened leaves the built-in client, but no search for libpmix.
        (_, Server::Pmi) => Outcome::Works,
        (None, Server::Pmix)
            if starter == (Starter::Srun { plugin: "pmix" })
                && pmi.has(PmiClient::PmixOnDemand) =>
        {
            Outcome::Works
        }
        _ if is_srun || server == Server::None || matches!(starter, Starter::OpenMpi { .. }) => {
            Outcome::Singletons
        }
        _ => Outcome::Unknown("Intel MPI needs the site's settings under this launcher"),
    }
}

fn cray(starter: Starter, server: Server) -> Outcome {
    match (starter, server) {
        (_, Server::Cray) => Outcome::Works,
        (Starter::OpenMpi { .. } | Starter::Hydra, _) => Outcome::Doubtful(
            "Cray MPICH expects Cray's PMI, from srun or PALS. Without it, it stops or runs each rank alone.",
        ),
        _ => Outcome::Unknown("what Cray's PMI library accepts depends on its release"),
    }
}
