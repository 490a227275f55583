//! The MPI stack and the runtimes beside it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::libraries::LibraryId;
use super::{FilePath, Version};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stack {
    /// Every MPI in the process, the one that its calls reach first.
    pub mpis: Vec<Mpi>,
    /// The files that call MPI.
    pub callers: Vec<MpiCaller>,
    pub middleware: Vec<Middleware>,
    pub openmp: Vec<OpenMpRuntime>,
    /// Every mpirun, mpiexec and mpicc on PATH, in its order.
    pub tools: Vec<MpiTool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mpi {
    /// The program itself where MPI is linked statically.
    pub library: LibraryId,
    pub family: Family,
    /// The vendor's own version: 2021.17 for Intel MPI, 8.1.28 for Cray MPICH.
    pub version: Option<Version>,
    /// None for an ABI that the worker cannot call.
    pub abi: Option<Abi>,
    /// Where it is installed now.
    pub prefix: FilePath,
    /// The options given to `configure`, where the build records them.
    pub configure: Option<String>,
    /// MPICH's device, such as `ch4:ucx`.
    pub device: Option<String>,
    /// Its own mpirun or mpiexec.
    pub launcher: Option<FilePath>,
    pub open_mpi: Option<OpenMpiFolders>,
}

/// Where Open MPI will look, after OPAL_PREFIX and its kin are applied.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenMpiFolders {
    /// The prefix compiled into libopen-pal.
    pub built_prefix: Option<FilePath>,
    pub components: FilePath,
    pub configuration: FilePath,
    /// Help texts and wrapper data.
    pub data: FilePath,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    OpenMpi,
    Spectrum,
    Mpich,
    Mvapich,
    Intel,
    Cray,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Abi {
    OpenMpi,
    Mpich,
    /// The MPI 5 standard ABI.
    Standard,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MpiCaller {
    pub library: LibraryId,
    /// The ABI that its imports or its NEEDED entries give away.
    pub built_for: Option<Abi>,
    /// What gave it away: a symbol or a soname.
    pub witness: Option<String>,
    /// The MPI functions that it imports, in lower case without `mpi_`: `alltoallw`.
    pub functions: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MiddlewareKind {
    Ucx,
    Libfabric,
    Pmix,
    Hwloc,
    /// libopen-pal and libopen-rte.
    OpenMpiRuntime,
}

/// One layer under MPI, as it would be loaded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Middleware {
    pub kind: MiddlewareKind,
    /// Its libraries, the main one (libucp) first.
    pub parts: Vec<LibraryId>,
    pub version: Option<Version>,
    /// The copy that the MPI would load by itself, where that is another file.
    pub displaced: Option<DisplacedCopy>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DisplacedCopy {
    /// The loaded library that took its place.
    pub by: LibraryId,
    pub path: FilePath,
    pub version: Option<Version>,
    /// The MPI ships it or names its folder, rather than merely finding it on the system.
    pub is_pinned: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OpenMpRuntime {
    pub library: LibraryId,
    pub vendor: OpenMpVendor,
    /// It exports `acc_register_library`, which NVIDIA's OpenACC runtime takes for a profiler's.
    pub has_openacc_hook: bool,
    /// For NVIDIA's runtimes: a libgomp.so.1 in the same folder that is not GNU's.
    pub own_libgomp: Option<FilePath>,
}

/// Judged by exports, never by name: libgomp.so.1 is often a link to another runtime.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenMpVendor {
    Gnu,
    Llvm,
    Intel,
    Nvidia,
    NvidiaOpenAcc,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MpiTool {
    pub kind: ToolKind,
    pub path: FilePath,
    pub real_path: FilePath,
    pub family: Family,
    pub version: Option<Version>,
    pub prefix: FilePath,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Mpirun,
    Mpiexec,
    Mpicc,
}

impl Stack {
    pub fn middleware(&self, kind: MiddlewareKind) -> Option<&Middleware> {
        self.middleware.iter().find(|layer| layer.kind == kind)
    }

    /// Whether any file imports this MPI function, given as in [`MpiCaller::functions`].
    pub fn calls(&self, function: &str) -> bool {
        self.callers
            .iter()
            .any(|caller| caller.functions.iter().any(|name| name == function))
    }
}

impl Family {
    pub fn is_open_mpi(self) -> bool {
        matches!(self, Self::OpenMpi | Self::Spectrum)
    }

    pub fn is_mpich(self) -> bool {
        matches!(self, Self::Mpich | Self::Mvapich | Self::Intel | Self::Cray)
    }
}

/// `UCX 1.13.1`, or `UCX` alone.
pub fn versioned(name: impl fmt::Display, version: Option<&Version>) -> String {
    version.map_or_else(|| name.to_string(), |version| format!("{name} {version}"))
}

impl fmt::Display for Mpi {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&versioned(self.family, self.version.as_ref()))
    }
}

impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::OpenMpi => "Open MPI",
            Self::Spectrum => "Spectrum MPI",
            Self::Mpich => "MPICH",
            Self::Mvapich => "MVAPICH",
            Self::Intel => "Intel MPI",
            Self::Cray => "Cray MPICH",
            Self::Unknown => "an unknown MPI",
        })
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::OpenMpi => "Open MPI ABI",
            Self::Mpich => "MPICH ABI",
            Self::Standard => "MPI standard ABI",
        })
    }
}

impl fmt::Display for MiddlewareKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Ucx => "UCX",
            Self::Libfabric => "libfabric",
            Self::Pmix => "PMIx",
            Self::Hwloc => "hwloc",
            Self::OpenMpiRuntime => "Open MPI runtime",
        })
    }
}

impl fmt::Display for OpenMpVendor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Gnu => "GNU OpenMP",
            Self::Llvm => "LLVM OpenMP",
            Self::Intel => "Intel OpenMP",
            Self::Nvidia => "NVIDIA OpenMP",
            Self::NvidiaOpenAcc => "NVIDIA OpenACC",
        })
    }
}
