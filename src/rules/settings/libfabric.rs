//! libfabric providers that are asked for and cannot start.

use super::change::change;
use super::layers::uses_libfabric;
use crate::diagnosis::Finding;
use crate::facts::Facts;
use crate::facts::host::FabricKind;
use crate::facts::mpi::Family;
use crate::rules::ids;
use crate::text::some_of;

/// Each provider with the hardware that it needs.
const PROVIDERS: [(&str, Option<FabricKind>); 18] = [
    ("verbs", Some(FabricKind::Verbs)),
    ("mlx", Some(FabricKind::Verbs)),
    ("psm2", Some(FabricKind::OmniPath)),
    ("opx", Some(FabricKind::OmniPath)),
    ("efa", Some(FabricKind::Efa)),
    ("cxi", Some(FabricKind::Slingshot)),
    ("psm", Some(FabricKind::Verbs)),
    ("usnic", Some(FabricKind::Verbs)),
    ("psm3", None),
    ("gni", None),
    ("ucx", None),
    ("tcp", None),
    ("net", None),
    ("udp", None),
    ("sockets", None),
    ("shm", None),
    ("sm2", None),
    ("lnx", None),
];

enum Lack {
    Hardware,
    File,
    SuchName,
}

pub fn judge(facts: &Facts, found: &mut Vec<Finding>) {
    if uses_libfabric(facts) {
        found.extend(empty_provider_path(facts).or_else(|| no_provider(facts)));
    }
}

/// The files of Intel's libfabric, which has no provider built in. None for any other.
fn intel_files(facts: &Facts) -> Option<&[String]> {
    let is_intels =
        facts.mpi()?.family == Family::Intel && facts.settings.get("I_MPI_OFI_LIBRARY").is_none();
    let is_bundled = facts
        .settings
        .get("I_MPI_OFI_LIBRARY_INTERNAL")
        .is_none_or(|switch| switch.as_bool() != Some(false));
    let loaded = facts
        .libraries
        .find("libfabric")
        .and_then(|(_, library)| library.real_path.as_ref());
    let is_in_prefix =
        loaded.is_none_or(|path| facts.mpi().is_some_and(|mpi| path.starts_with(&mpi.prefix)));
    facts
        .settings
        .provider_files
        .as_deref()
        .filter(|_| is_intels && is_bundled && is_in_prefix)
}

fn empty_provider_path(facts: &Facts) -> Option<Finding> {
    let setting = facts
        .settings
        .get("FI_PROVIDER_PATH")
        .filter(|_| intel_files(facts).is_some_and(<[_]>::is_empty))?;
    let finding = Finding::new(ids::TRANSPORT_NOT_AVAILABLE)
        .title("FI_PROVIDER_PATH holds no provider for Intel MPI's libfabric")
        .about("FI_PROVIDER_PATH")
        .evidence(setting.to_string())
        .evidence("No lib*-fi.so is there, so MPI_Init will fail with \"OFI addrinfo() failed\".")
        .fix(change(facts, setting, None));
    Some(finding)
}

fn no_provider(facts: &Facts) -> Option<Finding> {
    let of_intel = facts
        .settings
        .get("I_MPI_OFI_PROVIDER")
        .filter(|_| facts.mpi().is_some_and(|mpi| mpi.family == Family::Intel));
    let setting = of_intel.or_else(|| facts.settings.get("FI_PROVIDER"))?;
    let lack = |entry: &&str| {
        // In `verbs;ofi_rxm` the first part is the one that needs hardware.
        let name = entry
            .split([';', '+'])
            .next()
            .unwrap_or(entry)
            .to_lowercase();
        let file = if name == "psm2" { "psmx2" } else { &name };
        let is_file = |files: &[String]| {
            files
                .iter()
                .any(|known| known.split('-').next() == Some(file))
        };
        let has_hardware = |kind| {
            facts.host.has_fabric(kind)
                || kind == FabricKind::Verbs && facts.host.rdma_devices().next().is_some()
        };
        let lack = match PROVIDERS.iter().find(|(known, _)| *known == name) {
            Some((_, Some(kind))) if !has_hardware(*kind) => Lack::Hardware,
            Some(_) if intel_files(facts).is_some_and(|files| !is_file(files)) => Lack::File,
            None if !name.starts_with("ofi_")
                && !facts
                    .settings
                    .provider_files
                    .as_deref()
                    .is_some_and(is_file) =>
            {
                Lack::SuchName
            }
            _ => return None,
        };
        Some((name, lack))
    };
    let lacks: Vec<_> = setting
        .selection()
        .wanted()
        .iter()
        .map(lack)
        .collect::<Option<_>>()
        .filter(|lacks: &Vec<_>| !lacks.is_empty())?;
    let reasons = lacks.iter().take(4).map(|(name, lack)| match lack {
        Lack::Hardware => format!("This host has no device for {name}"),
        Lack::File => format!("No file for {name} is in FI_PROVIDER_PATH"),
        Lack::SuchName => format!("{name:?} is no provider of libfabric"),
    });
    let finding = Finding::new(ids::TRANSPORT_NOT_AVAILABLE)
        .title(format!(
            "{} asks for {}, which libfabric cannot use here",
            setting.variable,
            some_of(lacks.iter().map(|(name, _)| name), 3)
        ))
        .about(&setting.variable)
        .host_dependent(lacks.iter().any(|(_, lack)| matches!(lack, Lack::Hardware)))
        .evidence(setting.to_string())
        .more_evidence(reasons)
        .evidence("MPI_Init will fail to find a provider.")
        .fix(change(facts, setting, None))
        .fix(change(facts, setting, Some("tcp")).cost("TCP is much slower than a fabric"));
    Some(finding)
}
