//! GPU code and devices, from files alone.

mod application;
#[cfg(test)]
mod damage;
mod fatbin;
mod hip_bundle;
mod kokkos;
mod libcuda;
mod mpi_support;
pub mod node;
pub mod program;
mod section;

use super::loader::Files;
use crate::facts::gpu::{Gpu, GpuProgram};
use crate::facts::{Facts, Version};

/// `program` is what [`program::gather`] found.
pub fn gather(program: Option<GpuProgram>, facts: &Facts, files: &Files) -> Gpu {
    let Some(program) = program else {
        return Gpu::default();
    };
    Gpu {
        mpi: mpi_support::gather(facts, files, program.platform),
        libcuda: libcuda::find(facts, files),
        node: node::gather(&facts.environment),
        program: Some(program),
        relaunches: Vec::new(),
    }
}

/// 12.4.127 for `libcudart.so.12.4.127`.
fn version_in_name(name: &str) -> Option<Version> {
    Version::parse(name.rsplit_once(".so.")?.1)
}
