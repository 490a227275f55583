//! What the probes saw, as plain data. Rules read nothing else, so a diagnosis can be replayed anywhere.

pub mod bench;
pub mod cpu;
pub mod environment;
pub mod fortran;
pub mod gpu;
pub mod host;
pub mod job;
pub mod launch;
pub mod libraries;
pub mod live;
pub mod log;
pub mod mpi;
pub mod path;
pub mod program;
pub mod request;
pub mod settings;
pub mod target;
pub mod version;

use serde::{Deserialize, Serialize};

pub use environment::Environment;
pub use path::FilePath;
pub use request::Request;
pub use version::Version;

/// Every part has a default that means "nothing known", so that older bundles still open.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub request: Request,
    /// The variables that the program would start with.
    pub environment: Environment,
    /// The folder that it would start in.
    pub directory: FilePath,
    /// The program's own arguments.
    pub arguments: Vec<String>,
    pub target: target::Target,
    /// None when only logs were read.
    pub program: Option<program::Program>,
    pub libraries: libraries::Libraries,
    pub stack: mpi::Stack,
    pub settings: settings::Settings,
    pub host: host::Host,
    pub cpu: cpu::CpuCode,
    pub fortran: fortran::Fortran,
    pub launch: launch::Launch,
    pub gpu: gpu::Gpu,
    pub live: live::Live,
    /// Set by `preflight`.
    pub job: Option<job::Job>,
    pub logs: log::Logs,
}

impl Facts {
    /// The MPI that the program's calls reach.
    pub fn mpi(&self) -> Option<&mpi::Mpi> {
        self.stack.mpis.first()
    }
}
