//! Whatever looks at the machine without running foreign code. Probes return facts and judge nothing.

pub mod child;
pub mod cpu;
pub mod elf;
pub mod fortran;
pub mod gpu;
pub mod host;
pub mod job;
pub mod launcher;
pub mod loader;
pub mod log;
pub mod settings;
pub mod site;
pub mod system;
pub mod target;

use crate::facts::launch::LaunchLine;
use crate::facts::{Environment, FilePath, Request};

/// One program in one setting: all that the probes start from.
#[derive(Debug, Clone)]
pub struct Subject {
    /// A path, or a name on PATH.
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: Environment,
    /// The absolute path of the folder that it starts in.
    pub directory: FilePath,
    pub request: Request,
    /// The line that would start it, where the user gave one.
    pub line: Option<LaunchLine>,
}
