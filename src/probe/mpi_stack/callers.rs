//! The files that call MPI, and the ABI that each was compiled for.

use std::collections::HashSet;

use crate::facts::libraries::{LibraryId, PROGRAM};
use crate::facts::mpi::{Abi, Mpi, MpiCaller};
use crate::probe::elf::ElfFile;
use crate::probe::loader::Loader;
use crate::text;

pub fn find(mpis: &[Mpi], loader: &Loader) -> Vec<MpiCaller> {
    let libraries = &loader.libraries;
    let shared = mpis.iter().filter(|mpi| mpi.library != PROGRAM);
    let inside: HashSet<_> = shared
        .flat_map(|mpi| libraries.closure(mpi.library))
        .collect();
    // An MPI's own C++ and Fortran bindings import nearly every function.
    let is_binding = |id: LibraryId| {
        [
            "libmpi_",
            "libmpich",
            "libmpicxx",
            "libmpifort",
            "libfmpich",
        ]
        .iter()
        .any(|start| libraries[id].stem().starts_with(start))
    };
    let outside = |&(id, _): &(LibraryId, _)| {
        id == PROGRAM
            || !(inside.contains(&id) || libraries[id].is_plugin_stage() || is_binding(id))
    };
    loader
        .files
        .iter()
        .filter(outside)
        .filter_map(|(id, file)| caller(id, file))
        .collect()
}

fn caller(library: LibraryId, file: &ElfFile) -> Option<MpiCaller> {
    let mut functions = Vec::new();
    let mut witness = None;
    for name in file
        .imports()
        .iter()
        .filter(|import| !import.symbol.is_weak())
        .map(|import| import.symbol.name)
    {
        let fortran = || name.strip_prefix(b"mpi_")?.strip_suffix(b"_");
        if let Some(function) = name.strip_prefix(b"MPI_").or_else(fortran) {
            functions.push(
                text::from_bytes(function)
                    .to_lowercase()
                    .trim_end_matches("_f08ts")
                    .trim_end_matches("_f08")
                    .into(),
            );
        } else if name.starts_with(b"ompi_mpi_") {
            witness.get_or_insert_with(|| (Abi::OpenMpi, text::from_bytes(name)));
        }
    }
    let by_soname = || {
        file.dynamic
            .needed
            .iter()
            .find_map(|name| Some((abi_of_soname(name)?, name.clone())))
    };
    let (built_for, witness) = witness.or_else(by_soname).unzip();
    functions.sort();
    functions.dedup();
    (!functions.is_empty()).then_some(MpiCaller {
        library,
        built_for,
        witness,
        functions,
    })
}

fn abi_of_soname(name: &str) -> Option<Abi> {
    let name = name.rsplit('/').next()?;
    let starts = |names: &[&str]| names.iter().any(|start| name.starts_with(start));
    match () {
        () if starts(&["libmpi_abi.so"]) => Some(Abi::Standard),
        () if starts(&[
            "libmpi.so.40",
            "libmpi.so.20",
            "libmpi_mpifh",
            "libmpi_usempi",
        ]) =>
        {
            Some(Abi::OpenMpi)
        }
        // Open MPI 1.10 was libmpi.so.12 too, but its callers give themselves away by their imports.
        () if starts(&["libmpich", "libmpifort.so", "libmpi.so.12"]) => Some(Abi::Mpich),
        () => None,
    }
}
