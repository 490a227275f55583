//! The GPU tables of checks/tables/, read on first use.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::facts::Version;

#[derive(Deserialize)]
pub struct Gpus {
    pub models: BTreeMap<String, Vec<String>>,
    pub kokkos: BTreeMap<String, String>,
    pub generic: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
pub struct Cuda {
    pub releases: Vec<Release>,
}

#[derive(Deserialize)]
pub struct Release {
    pub cuda: Version,
    pub driver: u32,
    pub ptx: Version,
}

macro_rules! table {
    ($file:literal) => {
        LazyLock::new(|| {
            let text = include_str!(concat!("../../../checks/tables/", $file));
            toml::from_str(text).expect(concat!($file, " is valid"))
        })
    };
}

pub static GPUS: LazyLock<Gpus> = table!("gpus.toml");
pub static CUDA: LazyLock<Cuda> = table!("cuda.toml");
pub static LAMMPS_KOKKOS: LazyLock<BTreeMap<String, Version>> = table!("lammps-kokkos.toml");
