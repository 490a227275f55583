//! Which layer would carry the MPI's messages, given its build, its settings and this host.

use crate::facts::Facts;
use crate::facts::host::FabricKind;
use crate::facts::mpi::{Family, MiddlewareKind};
use crate::facts::settings::Setting;

pub fn is_open_mpi(facts: &Facts) -> bool {
    facts.mpi().is_some_and(|mpi| mpi.family.is_open_mpi())
}

/// The first number of the MPI's version.
pub fn mpi_major(facts: &Facts) -> Option<u32> {
    Some(facts.mpi()?.version.as_ref()?.major())
}

/// Whether the MPICH family passes messages inside a node through its own shared memory.
pub fn mpich_shares_memory(facts: &Facts) -> bool {
    facts.settings.cvar("NOLOCAL").and_then(Setting::as_bool) != Some(true)
}

/// Whether an Open MPI component is installed and the settings let it be used.
pub fn has_component(facts: &Facts, framework: &str, name: &str) -> bool {
    let components = &facts.settings.components;
    // With nothing set, the list is not gathered; the plugins that load then tell.
    let is_installed = match components.get(framework) {
        Some(names) => names.iter().any(|installed| installed == name),
        None => {
            components.is_empty()
                && (name != "ucx" || facts.stack.middleware(MiddlewareKind::Ucx).is_some())
        }
    };
    is_installed && facts.settings.allows(framework, name)
}

/// The network module of MPICH's ch4 device: the one chosen, or else the first that was built.
fn netmod(facts: &Facts) -> Option<String> {
    let built = facts
        .mpi()?
        .device
        .as_deref()?
        .strip_prefix("ch4:")?
        .to_lowercase();
    let mut built = built.split([' ', ',']);
    let chosen = facts
        .settings
        .cvar("CH4_NETMOD")
        .map(|setting| setting.value.to_lowercase());
    chosen
        .filter(|chosen| built.clone().any(|name| name == chosen))
        .or_else(|| built.next().map(Into::into))
}

pub fn uses_ucx(facts: &Facts) -> bool {
    match facts.mpi().map(|mpi| mpi.family) {
        Some(family) if family.is_open_mpi() => {
            let is_preferred = facts
                .host
                .fabric_devices
                .iter()
                .any(|device| device.name.starts_with("mlx"));
            has_component(facts, "pml", "ucx")
                && ucx_pml_starts(facts)
                && (is_preferred || !has_component(facts, "pml", "ob1"))
        }
        Some(Family::Mpich | Family::Mvapich) => netmod(facts).as_deref() == Some("ucx"),
        _ => false,
    }
}

pub fn uses_libfabric(facts: &Facts) -> bool {
    match facts.mpi().map(|mpi| mpi.family) {
        Some(Family::Intel) => facts
            .settings
            .get("I_MPI_FABRICS")
            .is_none_or(|fabrics| fabrics.value != "shm"),
        Some(Family::Cray) => facts.stack.middleware(MiddlewareKind::Libfabric).is_some(),
        Some(Family::Mpich | Family::Mvapich) => netmod(facts).as_deref() == Some("ofi"),
        Some(family) if family.is_open_mpi() => {
            let is_needed = !has_component(facts, "pml", "ob1") && !uses_ucx(facts)
                || facts.host.has_fabric(FabricKind::Slingshot);
            has_component(facts, "pml", "cm") && has_component(facts, "mtl", "ofi") && is_needed
        }
        _ => false,
    }
}

/// From 4.1.1 the UCX PML starts only on RDMA hardware, unless it is told to take other transports.
pub fn ucx_pml_starts(facts: &Facts) -> bool {
    let is_choosy = facts
        .mpi()
        .and_then(|mpi| mpi.version.as_ref())
        .is_some_and(|version| version.at_least(&[4, 1, 1]));
    let is_told = ["pml_ucx_tls", "opal_common_ucx_tls", "osc_ucx_tls"]
        .iter()
        .any(|name| facts.settings.mca(name).is_some());
    !is_choosy || is_told || !facts.host.fabric_devices.is_empty()
}
