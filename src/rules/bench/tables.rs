//! checks/tables/media.toml and tuning.toml.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::facts::bench::{Knob, Medium};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    medium: Medium,
    pub usual: [f64; 2],
    pub slow: f64,
    pub least_share: Option<f64>,
    pub most_gigabits: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    pub settings: Vec<Settings>,
    pub candidates: Vec<Candidate>,
    pub algorithms: Algorithms,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub knob: Knob,
    pub variables: Vec<String>,
    #[serde(default)]
    pub options: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub knob: Knob,
    pub what: String,
    pub when: Vec<Condition>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub options: Vec<String>,
    pub cost: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// The launcher is the mpirun of Open MPI before 5.
    Orte,
    /// That of Open MPI 5.
    Prrte,
    OpenMpiLauncher,
    Hydra,
    IntelHydra,
    Srun,
    Pals,
    /// The library is Open MPI.
    OpenMpi,
    Mpich,
    HasUcx,
    UsesUcx,
    UsesLibfabric,
    HasFabric,
    SeveralNodes,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Algorithms {
    pub r#unsafe: Vec<String>,
    pub keep_order: Vec<String>,
    pub mpich_names: Vec<String>,
}

pub static TUNING: LazyLock<Tuning> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../checks/tables/tuning.toml"))
        .expect("tuning.toml is valid")
});

pub fn expectation(medium: Medium) -> Option<&'static Expectation> {
    #[derive(Deserialize)]
    struct Table {
        media: Vec<Expectation>,
    }
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        toml::from_str(include_str!("../../../checks/tables/media.toml"))
            .expect("media.toml is valid")
    });
    TABLE.media.iter().find(|entry| entry.medium == medium)
}
