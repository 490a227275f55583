//! The choice that an mpi4py with one extension module for each MPI ABI makes at import.

use super::search_path::Installation;
use crate::facts::FilePath;
use crate::facts::target::MpiChoice;
use crate::probe::Subject;
use crate::probe::elf::ElfFile;
use crate::probe::loader::cache::Cache;

pub const ABIS: [&str; 3] = ["mpiabi", "mpich", "openmpi"];
const NAMES: [&str; 3] = ["libmpi.so", "libmpi.so.12", "libmpi.so.40"];
const SYSTEM_FOLDERS: [&str; 4] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

/// The choice, and the files to open in order. `suffixes` are what follows `MPI` in the names in mpi4py's `folder`.
pub fn choose(
    installation: &Installation,
    subject: &Subject,
    folder: &FilePath,
    suffixes: &[String],
) -> (Option<MpiChoice>, Vec<FilePath>) {
    let (abi, library) = match subject.environment.non_empty("MPI4PY_MPIABI") {
        Some(named) => (
            named
                .to_lowercase()
                .replace([' ', '-', '_'], "")
                .replace("impi", "mpich"),
            None,
        ),
        None => match find_library(installation, subject) {
            Ok((path, file)) => (abi_of(&file).into(), Some(path)),
            Err(tried) => return (Some(MpiChoice::NoLibrary { tried }), Vec::new()),
        },
    };
    let is_for_abi = |suffix: &&String| {
        suffix
            .strip_prefix(&format!(".{abi}"))
            .is_some_and(|rest| installation.takes_suffix(rest))
    };
    let Some(suffix) = suffixes.iter().find(is_for_abi) else {
        return (Some(MpiChoice::NoModule { abi }), Vec::new());
    };
    let module = folder.child(&format!("MPI{suffix}"));
    (
        library.clone().map(MpiChoice::Library),
        library.into_iter().chain([module]).collect(),
    )
}

/// MPICH 5 exports MPI_Abi_get_version from its own ABI's library too, where it answers that there is none.
fn abi_of(library: &ElfFile) -> &'static str {
    if library
        .dynamic
        .soname
        .as_ref()
        .is_some_and(|name| name.starts_with("libmpi_abi"))
    {
        "mpiabi"
    } else if library.exports("ompi_mpi_comm_self") {
        "openmpi"
    } else {
        "mpich"
    }
}

/// The first MPI library in mpi4py's order, or else the places that it tries.
fn find_library(
    installation: &Installation,
    subject: &Subject,
) -> Result<(FilePath, ElfFile), Vec<String>> {
    let environment = &subject.environment;
    let cache = Cache::read(&"/etc/ld.so.cache".into());
    let by_loader = |name: &str| -> Vec<FilePath> {
        if name.contains('/') {
            return vec![subject.directory.child(name)];
        }
        let within = |folder| subject.directory.child(folder).child(name);
        let cached = installation
            .machine
            .and_then(|machine| cache.find(name, machine, &[]));
        environment
            .list("LD_LIBRARY_PATH")
            .map(within)
            .chain(cached)
            .chain(SYSTEM_FOLDERS.map(within))
            .collect()
    };
    let places: Vec<String> = match environment.non_empty("MPI4PY_LIBMPI") {
        Some(list) => list.split(':').map(Into::into).collect(),
        None => {
            let own = installation
                .prefixes
                .iter()
                .filter(|prefix| **prefix != "/usr".into())
                .map(|prefix| prefix.child("lib").to_string());
            own.chain([String::new()]).collect()
        }
    };
    let candidates = places
        .iter()
        .flat_map(|place| match subject.directory.child(place) {
            _ if place.is_empty() => NAMES.iter().flat_map(|name| by_loader(name)).collect(),
            folder if folder.is_dir() => NAMES.map(|name| folder.child(name)).into(),
            _ => by_loader(place),
        });
    let preloaded = environment
        .get("LD_PRELOAD")
        .unwrap_or_default()
        .split([':', ' '])
        .filter(|name| !name.is_empty())
        .flat_map(by_loader);
    let open = |path: FilePath| {
        Some((
            ElfFile::open(&path)
                .ok()
                .filter(|file| file.exports("MPI_Get_version"))?,
            path,
        ))
    };
    let (file, path) = preloaded.chain(candidates).find_map(open).ok_or_else(|| {
        let show = |place: &String| {
            if place.is_empty() {
                "LD_LIBRARY_PATH and the system's folders".into()
            } else {
                place.clone()
            }
        };
        places.iter().map(show).collect::<Vec<_>>()
    })?;
    Ok((path, file))
}
