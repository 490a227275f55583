//! How a program uses GPUs, as far as its files tell.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{DeviceCode, Platform};
use crate::facts::Version;
use crate::facts::libraries::LibraryId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GpuProgram {
    pub platform: Platform,
    /// The files that hold or call GPU code, without the MPI's own.
    pub files: Vec<LibraryId>,
    pub code: Vec<DeviceCode>,
    pub runtimes: Vec<Runtime>,
    pub kokkos: Option<Kokkos>,
    pub application: Option<Application>,
    /// Users of stream-ordered pools other than Kokkos.
    pub pool_users: Vec<PoolUser>,
    /// It imports one of the MPIX_ queries for GPU support.
    pub asks_mpi: bool,
    /// It imports the allocator of managed memory.
    pub may_use_managed: bool,
}

/// A CUDA runtime.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Runtime {
    /// libcudart, or the file that it is linked into.
    pub library: LibraryId,
    pub is_static: bool,
    pub version: Option<Version>,
}

/// A Kokkos with a GPU back end.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kokkos {
    pub library: LibraryId,
    pub platform: Platform,
    /// The text that shows that it allocates from a pool.
    pub pool_marker: Option<String>,
    pub versions: KokkosVersions,
    pub is_compiled_by_clang: bool,
}

/// Kokkos embeds no version string, so often only a range of minor releases is known.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KokkosVersions {
    pub first: Option<Version>,
    pub last: Option<Version>,
}

/// A program whose way of deciding about GPU-aware MPI is known.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Application {
    Lammps(Lammps),
    Gromacs {
        /// It communicates from the GPU only if GMX_ENABLE_DIRECT_GPU_COMM is set.
        is_opt_in: bool,
    },
    Amrex,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lammps {
    /// `29 Aug 2024`.
    pub release: Option<String>,
    /// The variable that must be 1 for this build to trust its MPI with GPU memory.
    pub gate: Option<String>,
    /// The words after `package kokkos` in its input script.
    pub package_words: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolUser {
    /// The file imports an allocator; whether MPI gets that memory is unknown.
    Import { library: LibraryId, symbol: String },
    /// A script that uses CUDA.jl.
    Julia { script: String },
    /// A script that names CuPy's or RMM's stream-ordered allocator.
    Python { script: String, allocator: String },
}

/// NVIDIA's and AMD's own libraries hold kernels for single architectures and choose among them at run time.
pub fn is_vendor_library(stem: &str) -> bool {
    const PREFIXES: &[&str] = &[
        "libcublas",
        "libcufft",
        "libcurand",
        "libcusolver",
        "libcusparse",
        "libcudnn",
        "libcutensor",
        "libcudss",
        "libcufile",
        "libcupti",
        "libcudart",
        "libnccl",
        "libnpp",
        "libnvjpeg",
        "libnvrtc",
        "libnvJitLink",
        "libnvshmem",
        "libcudafor",
        "libcudadevice",
        "libacc",
        "libroc",
        "libhip",
        "librccl",
        "libMIOpen",
        "libamdhip",
        "libsci_acc",
    ];
    stem == "libcuda" || PREFIXES.iter().any(|prefix| stem.starts_with(prefix))
}

impl KokkosVersions {
    pub fn may_be(&self, version: &Version) -> bool {
        let minor = |version: &Version| (version.major(), version.minor());
        self.first
            .as_ref()
            .is_none_or(|first| minor(first) <= minor(version))
            && self
                .last
                .as_ref()
                .is_none_or(|last| minor(version) <= minor(last))
    }
}

impl fmt::Display for KokkosVersions {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (&self.first, &self.last) {
            (Some(first), Some(last)) if first == last => write!(out, "Kokkos {first}"),
            (Some(first), Some(last)) => write!(out, "Kokkos {first} to {last}"),
            (Some(first), None) => write!(out, "Kokkos {first} or later"),
            (None, Some(last)) => write!(out, "Kokkos {last} or earlier"),
            (None, None) => out.pad("Kokkos"),
        }
    }
}
