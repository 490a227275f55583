//! Which of PMI-1, PMI-2 and PMIx an MPI speaks, from its files.

use crate::facts::launch::{ChosenPmiLibrary, PmiClient, PmiSupport};
use crate::facts::libraries::LoadStage;
use crate::facts::mpi::{Family, Mpi};
use crate::facts::{Facts, FilePath};
use crate::probe::elf::ElfFile;
use crate::probe::loader::Files;
use crate::probe::system::names_in;

pub fn support(mpi: &Mpi, facts: &Facts, files: &Files) -> PmiSupport {
    let mut support = PmiSupport::default();
    let mut add = |client, witness: String| {
        if !support.clients.contains(&client) {
            support.clients.push(client);
            support.witnesses.push(witness);
        }
    };
    let libraries = &facts.libraries;
    let own_name = libraries.short_name(mpi.library);
    let has_text = |text| {
        files
            .get(mpi.library)
            .is_some_and(|file| file.has_text(text))
    };

    // Of MPICH's kin only what libmpi itself names counts: UCX or libfabric may bring a libpmix along.
    let linked = if mpi.family.is_open_mpi() {
        libraries.closure(mpi.library)
    } else {
        libraries[mpi.library].needs.clone()
    };
    for id in linked {
        let (library, file) = (&libraries[id], files.get(id));
        if let Some(client) = file.and_then(|file| client_in(library.stem(), file)) {
            add(
                if mpi.family == Family::Cray {
                    PmiClient::Cray
                } else {
                    client
                },
                library.shown(),
            );
        }
    }
    if mpi.family.is_open_mpi() {
        add(PmiClient::Pmix, own_name);
        let components = mpi
            .open_mpi
            .iter()
            .flat_map(|folders| names_in(&folders.components));
        let is_missing = |stem| {
            libraries
                .iter()
                .any(|(_, l)| l.stage != LoadStage::StartUp && l.stem() == stem && !l.is_loaded())
        };
        for name in components {
            match name.as_str() {
                "mca_pmix_s1.so" if !is_missing("libpmi") => add(PmiClient::SlurmPmi1, name),
                "mca_pmix_s2.so" if !is_missing("libpmi2") => add(PmiClient::SlurmPmi2, name),
                "mca_pmix_cray.so" => add(PmiClient::Cray, name),
                "mca_pmix_flux.so" => add(PmiClient::Flux, name),
                _ => {}
            }
        }
    } else if mpi.family == Family::Cray {
        add(PmiClient::Cray, own_name);
    } else {
        if has_text("pmi_subversion") {
            add(PmiClient::BuiltIn, own_name.clone());
        }
        if mpi.family == Family::Intel && has_text("libpmix.so") {
            add(PmiClient::PmixOnDemand, own_name);
        }
        support.refuses_other_server =
            mpi.family != Family::Intel && has_text("launcher not compatible with PMI");
    }
    if let Some(name) = facts
        .environment
        .non_empty("I_MPI_PMI_LIBRARY")
        .filter(|_| mpi.family == Family::Intel)
    {
        support.chosen_library = Some(ChosenPmiLibrary {
            name: name.into(),
            client: chosen_client(name, facts),
        });
    }
    support
}

/// The same interface does not mean the same protocol: old releases of PMIx ship a libpmi2 of their own.
fn client_in(stem: &str, file: &ElfFile) -> Option<PmiClient> {
    match stem {
        "libpmix" => Some(PmiClient::Pmix),
        "libpmi" | "libpmi2"
            if file.has_text("PMIX_")
                || file
                    .dynamic
                    .needed
                    .iter()
                    .any(|name| name.starts_with("libpmix")) =>
        {
            Some(if file.has_text("pmi_subversion") {
                PmiClient::Other
            } else {
                PmiClient::Pmix
            })
        }
        "libpmi2" if file.has_text("PMI_CONTROL_PORT") || file.has_text("FLUX_") => {
            Some(PmiClient::Other)
        }
        "libpmi2" => Some(PmiClient::SlurmPmi2),
        "libpmi" if file.has_text("SLURM_") && !file.has_text("PMI_CONTROL_PORT") => {
            Some(PmiClient::SlurmPmi1)
        }
        "libpmi" => Some(PmiClient::Other),
        _ => None,
    }
}

fn chosen_client(name: &str, facts: &Facts) -> Option<PmiClient> {
    let path = FilePath::from(name);
    let stem = path
        .name()
        .split(".so")
        .next()
        .unwrap_or_default()
        .to_owned();
    if !name.contains('/') {
        // The loader finds a bare name, so it is judged by that name alone.
        return Some(if stem == "libpmix" {
            PmiClient::Pmix
        } else {
            PmiClient::Other
        });
    }
    let file = ElfFile::open(facts.directory.child(name)).ok()?;
    Some(client_in(&stem, &file).unwrap_or(PmiClient::Other))
}
