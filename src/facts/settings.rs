//! The MPI, UCX, libfabric and PMIx settings in force.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::FilePath;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The strongest first: of two with one variable, the first is in force.
    pub all: Vec<Setting>,
    /// Open MPI's components by framework, built in or installed. Gathered only if something is set.
    pub components: Components,
    pub pmix_components: Components,
    /// The providers in the folders of FI_PROVIDER_PATH, where that is set.
    pub provider_files: Option<Vec<String>>,
    /// Variables that are in no table of ours, but whose names the MPI library holds.
    pub recognised: Vec<String>,
    pub open_mpi_install: Option<OpenMpiInstall>,
}

pub type Components = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    /// The variable that it is, or that does the same: `OMPI_MCA_btl` for `btl` in a parameter file.
    pub variable: String,
    pub value: String,
    pub source: Source,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// A variable, or an option of the launch line that sets one.
    Environment,
    File {
        path: FilePath,
        line: usize,
    },
    /// A site's override file, which beats variables.
    OverrideFile {
        path: FilePath,
        line: usize,
    },
}

/// What is in the folders where Open MPI will look.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenMpiInstall {
    /// The prefix in force holds this build of Open MPI.
    pub prefix_is_own: bool,
    /// So does the prefix that it was built for.
    pub built_prefix_is_own: bool,
    pub has_components: bool,
    pub has_help: bool,
    /// Its launcher sets OPAL_PREFIX, or its library works the prefix out.
    pub relocates_itself: bool,
}

/// Who reads a setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    OpenMpi,
    /// Open MPI 5's launcher.
    Prrte,
    Pmix,
    Ucx,
    Libfabric,
    /// MPICH and all that derive from it.
    Mpich,
    Intel,
    Mvapich,
}

/// How the variables of each reader start.
pub const PREFIXES: [(&str, Reader); 12] = [
    ("OMPI_MCA_", Reader::OpenMpi),
    ("OPAL_", Reader::OpenMpi),
    ("PRTE_MCA_", Reader::Prrte),
    ("PMIX_MCA_", Reader::Pmix),
    ("UCX_", Reader::Ucx),
    ("FI_", Reader::Libfabric),
    ("MPIR_CVAR_", Reader::Mpich),
    ("MPICH_", Reader::Mpich),
    ("HYDRA_", Reader::Mpich),
    ("I_MPI_", Reader::Intel),
    ("MV2_", Reader::Mvapich),
    ("MVP_", Reader::Mvapich),
];

impl Reader {
    pub fn of(variable: &str) -> Option<Self> {
        PREFIXES
            .iter()
            .find(|(prefix, _)| variable.starts_with(prefix))
            .map(|&(_, reader)| reader)
    }
}

impl Settings {
    /// The setting in force for a variable such as `UCX_TLS`, `FI_PROVIDER` or `OMPI_MCA_pml`, from wherever it comes.
    pub fn get(&self, variable: &str) -> Option<&Setting> {
        self.all.iter().find(|setting| setting.variable == variable)
    }

    /// An MCA parameter of Open MPI, such as `pml`.
    pub fn mca(&self, parameter: &str) -> Option<&Setting> {
        self.get(&format!("OMPI_MCA_{parameter}"))
    }

    /// A control variable of the MPICH family, such as `ENABLE_GPU`, under any of its prefixes.
    pub fn cvar(&self, name: &str) -> Option<&Setting> {
        ["MPIR_CVAR_", "MPIR_PARAM_", "MVP_", "MPICH_"]
            .iter()
            .find_map(|prefix| self.get(&format!("{prefix}{name}")))
    }

    /// Whether the parameter of an Open MPI framework lets a component be used. It may not be installed.
    pub fn allows(&self, framework: &str, component: &str) -> bool {
        self.mca(framework)
            .is_none_or(|setting| setting.selection().allows(component))
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Setting> {
        self.all.iter().filter(|&setting| {
            self.get(&setting.variable)
                .is_some_and(|first| std::ptr::eq(first, setting))
        })
    }
}

/// A list of what to use, or after `^` of what to leave out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection<'a> {
    pub excludes: bool,
    pub names: Vec<&'a str>,
}

impl<'a> Selection<'a> {
    pub fn allows(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.contains(&name) != self.excludes
    }

    /// The names that it asks for: none if it excludes.
    pub fn wanted(&self) -> &[&'a str] {
        if self.excludes { &[] } else { &self.names }
    }
}

impl Setting {
    pub fn selection(&self) -> Selection<'_> {
        let list = self.value.trim_start_matches('^');
        Selection {
            excludes: list.len() < self.value.len(),
            names: list.split(',').filter(|name| !name.is_empty()).collect(),
        }
    }

    /// Its value as a switch; None if it is no such value.
    pub fn as_bool(&self) -> Option<bool> {
        match self.value.trim().to_ascii_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "on" | "enable" | "enabled" => Some(true),
            "f" | "false" | "n" | "no" | "off" | "disable" | "disabled" => Some(false),
            number => number.parse::<i64>().ok().map(|number| number != 0),
        }
    }

    /// The name without `OMPI_MCA_` and its kin, as a parameter file has it.
    pub fn parameter(&self) -> &str {
        self.variable
            .split_once("_MCA_")
            .map_or(&self.variable, |(_, parameter)| parameter)
    }
}

/// `OMPI_MCA_pml=ucx`, or `pml = ^ucx (/etc/openmpi/openmpi-mca-params.conf, line 63)`: one line of evidence.
impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.source {
            Source::Environment => write!(out, "{}={}", self.variable, self.value),
            source => write!(out, "{} = {} ({source})", self.parameter(), self.value),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Environment => write!(out, "environment"),
            Self::File { path, line } | Self::OverrideFile { path, line } => {
                write!(out, "{}, line {line}", path.tidy())
            }
        }
    }
}

const LISTED: &str = include_str!("../../checks/tables/variables.txt");

/// The names of real settings in checks/tables/variables.txt.
pub fn listed_variables() -> impl Iterator<Item = &'static str> {
    LISTED.lines().filter(|line| !line.starts_with('#'))
}

pub fn is_listed(variable: &str) -> bool {
    memchr::memmem::find(LISTED.as_bytes(), format!("\n{variable}\n").as_bytes()).is_some()
}
