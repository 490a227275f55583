//! What stands between the name that the user gave and an ELF file: a wrapper or an interpreter.

use serde::{Deserialize, Serialize};

use super::FilePath;
use super::environment::EnvChange;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Target {
    /// The ELF file to judge.
    pub executable: FilePath,
    /// Opened at run time in this order, each with its own scope: extension modules by path, and
    /// an MPI library that is chosen at run time by path or soname.
    pub extensions: Vec<FilePath>,
    /// What a wrapper sets before it starts the executable.
    pub environment: Vec<EnvChange>,
}
