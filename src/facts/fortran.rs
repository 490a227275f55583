//! The MPI's Fortran modules and the compiler that made them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::FilePath;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fortran {
    /// The compiler that the MPI was built with, as its wrapper names it.
    pub built_with: Option<String>,
    /// The compiler that the wrapper would run now, if that is found.
    pub compiler: Option<Compiler>,
    pub module: Option<Module>,
    /// For nvfortran: the build shows `-Mstandard`, or the directive that the flag leads to.
    pub has_working_directive: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compiler {
    pub path: FilePath,
    /// The variable that chose it, such as OMPI_FC.
    pub chosen_by: Option<String>,
    pub vendor: Option<Vendor>,
    /// gfortran's major version.
    pub release: Option<u32>,
}

/// `mpi.mod`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Module {
    pub path: FilePath,
    pub vendor: Vendor,
    /// gfortran's module version.
    pub format: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vendor {
    Gnu,
    Intel,
    /// Also PGI, and the classic Flang that grew from it.
    Nvidia,
    Llvm,
}

impl Vendor {
    /// From a compiler's command. A plain `flang` may be either kind.
    pub fn of_command(command: &str) -> Option<Self> {
        let name = command.split_whitespace().next()?.rsplit('/').next()?;
        let marks = [
            ("gfortran", Self::Gnu),
            ("ifort", Self::Intel),
            ("ifx", Self::Intel),
            ("nvfortran", Self::Nvidia),
            ("pgf", Self::Nvidia),
            ("flang-new", Self::Llvm),
        ];
        marks
            .into_iter()
            .find(|(mark, _)| name.starts_with(mark) || name.contains(&format!("-{mark}")))
            .map(|(_, vendor)| vendor)
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Gnu => "gfortran",
            Self::Intel => "Intel Fortran",
            Self::Nvidia => "nvfortran or classic Flang",
            Self::Llvm => "LLVM Flang",
        })
    }
}
