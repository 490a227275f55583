//! What should be equal on all nodes of a job.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use crate::facts::Facts;
use crate::facts::libraries::PROGRAM;

/// Settings that give each rank its own device or cores, and so rightly differ.
const PER_RANK_SETTINGS: &[&str] = &[
    "UCX_NET_DEVICES",
    "UCX_IB_PCI_BW",
    "FI_CXI_DEVICE_NAME",
    "FI_VERBS_IFACE",
    "MPICH_OFI_NIC_",
    "MV2_IBA_HCA",
    "MV2_CPU_MAPPING",
    "I_MPI_PIN_",
    "OMPI_MCA_btl_openib_if_include",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Trait {
    Program,
    /// By its file name.
    Library(String),
    /// By the option of `ulimit`.
    Limit(char),
    CpuFeature(String),
    GpuDriver,
    Setting(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TraitValue {
    /// A build id, a version or a setting's value.
    Text(String),
    /// `u64::MAX` is unlimited.
    Amount(u64),
}

/// A trait that a node lacks has no entry.
pub fn traits(facts: &Facts) -> BTreeMap<Trait, TraitValue> {
    let mut all = BTreeMap::new();
    for (id, library) in facts.libraries.loaded() {
        let name = match id {
            PROGRAM => Trait::Program,
            _ => Trait::Library(facts.libraries.short_name(id)),
        };
        let identity = library.build_id.clone().unwrap_or_default();
        all.entry(name).or_insert(TraitValue::Text(identity));
    }
    let limits = facts.host.limits;
    for (option, limit) in [
        ('l', limits.locked_memory),
        ('n', limits.open_files),
        ('s', limits.stack),
    ] {
        let amount = TraitValue::Amount(limit.soft.unwrap_or(u64::MAX));
        all.insert(Trait::Limit(option), amount);
    }
    for feature in &facts.host.cpu_features {
        all.insert(
            Trait::CpuFeature(feature.to_string()),
            TraitValue::Amount(1),
        );
    }
    let libcuda = facts
        .gpu
        .libcuda
        .as_ref()
        .and_then(|file| file.release.as_ref());
    if let Some(release) = facts.gpu.node.kernel_module.as_ref().or(libcuda) {
        all.insert(Trait::GpuDriver, TraitValue::Text(release.to_string()));
    }
    for setting in facts.settings.in_force() {
        if !PER_RANK_SETTINGS
            .iter()
            .any(|start| setting.variable.starts_with(start))
        {
            let value = TraitValue::Text(setting.value.clone());
            all.insert(Trait::Setting(setting.variable.clone()), value);
        }
    }
    all
}

/// Nodes with one fingerprint get the same findings, so the facts of one stand for all.
pub fn fingerprint(facts: &Facts) -> u64 {
    let host = &facts.host;
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    traits(facts).hash(&mut hasher);
    facts
        .program
        .as_ref()
        .map(|program| &program.given)
        .hash(&mut hasher);
    // Free space matters only once it is short, and then by its order of magnitude.
    let magnitude = |free: u64| free.min(1 << 30).checked_ilog2();
    let temporary = host.temporary.as_ref();
    (
        host.shared_memory.map(|space| magnitude(space.free)),
        temporary.map(|folder| {
            (
                &folder.problem,
                folder.space.map(|space| magnitude(space.free)),
            )
        }),
        host.copy_barrier.map(|barrier| barrier.to_string()),
        host.fabric_devices
            .iter()
            .map(|device| &device.name)
            .collect::<Vec<_>>(),
        host.cpus.online.len(),
        format!("{:?}", facts.gpu.node),
    )
        .hash(&mut hasher);
    hasher.finish()
}
