//! GPU code, devices and transfers.

mod code;
mod device;
mod program;
mod record;
pub mod tables;

use serde::{Deserialize, Serialize};

pub use code::{DeviceCode, Image, Reach, Target, Units};
pub use device::{Architecture, Driver, Platform, toolkit_of_ptx};
pub use program::{
    Application, GpuProgram, Kokkos, KokkosVersions, Lammps, PoolUser, Runtime, is_vendor_library,
};
pub use record::{
    Bandwidth, Cell, Device, Memory, Pattern, Record, Seat, Size, Span, Step, Strided, Trouble,
    seat, unfinished,
};

use super::libraries::LibraryId;
use super::live::Run;
use super::{FilePath, Version};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    /// None for a program that does not use a GPU, and then nothing else is gathered.
    pub program: Option<GpuProgram>,
    pub mpi: MpiSupport,
    /// The libcuda.so.1 that the program would load.
    pub libcuda: Option<Libcuda>,
    pub node: Node,
    /// Further launches of the worker, each after a GPU transfer had ended the one before.
    pub relaunches: Vec<Run>,
}

/// What the MPI's files say about GPU memory.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MpiSupport {
    /// Whether it was built for the program's platform; None where its files do not tell.
    pub is_built_in: Option<bool>,
    /// What tells.
    pub witness: String,
    pub ucx: Option<UcxModules>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UcxModules {
    pub folder: FilePath,
    /// It has transports for the program's platform.
    pub has_gpu: bool,
    pub has_gdrcopy: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Libcuda {
    pub path: FilePath,
    /// None where it is opened at run time.
    pub library: Option<LibraryId>,
    pub is_stub: bool,
    /// From the name of the real file.
    pub release: Option<Version>,
}

/// What a host's kernel shows of its GPUs and of the way from them to the network.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub architectures: Vec<Architecture>,
    /// The release of NVIDIA's kernel module.
    pub kernel_module: Option<Version>,
    /// NVIDIA's open kernel module, which can export GPU memory as a dma-buf.
    pub is_open_module: bool,
    pub has_peermem: bool,
    pub has_gdrdrv: bool,
    pub adapters: Vec<Adapter>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Adapter {
    /// `mlx5_0`, `cxi0`.
    pub name: String,
    pub numa_node: Option<u32>,
}

impl Node {
    pub fn has_adapter(&self, prefix: &str) -> bool {
        self.adapters
            .iter()
            .any(|adapter| adapter.name.starts_with(prefix))
    }
}
