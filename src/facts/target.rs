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
    /// The scripts that were followed, the outermost first.
    pub wrappers: Vec<FilePath>,
    /// The words of their `ulimit` lines.
    pub limits: Vec<Vec<String>>,
    pub unfollowed: Option<Unfollowed>,
    pub python: Option<Python>,
}

/// A script whose text does not settle what it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Unfollowed {
    pub script: FilePath,
    pub why: String,
    pub candidates: Vec<FilePath>,
    /// They are builds for different CPUs, and the executable is one of them. Otherwise it is the script's interpreter.
    pub is_stand_in_checked: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Python {
    /// Such as `3.11`; None if its standard library was not found.
    pub version: Option<String>,
    /// The script or module that it runs; None for the bare interpreter.
    pub runs: Option<String>,
    /// The top-level packages that the extension modules belong to.
    pub packages: Vec<String>,
    /// It imports mpi4py, which is in none of these folders.
    pub lacks_mpi4py_in: Option<Vec<FilePath>>,
    /// Where mpi4py chooses its MPI at import.
    pub mpi_choice: Option<MpiChoice>,
    /// There were more modules than are followed.
    pub is_truncated: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MpiChoice {
    Library(FilePath),
    /// No file with one of the names that it tries is in these places.
    NoLibrary {
        tried: Vec<String>,
    },
    /// It has no extension module for this ABI.
    NoModule {
        abi: String,
    },
}
