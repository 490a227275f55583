//! From an install prefix to its MPI library.

use crate::error::{Error, Result};
use crate::facts::{Environment, FilePath};
use crate::probe::system;

const FOLDERS: [&str; 7] = [
    "lib",
    "lib64",
    "lib/release",
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
    "lib/powerpc64le-linux-gnu",
    ".",
];
const NAMES: [&str; 5] = [
    "libmpi.so",
    "libmpich.so",
    "libmpi_cray.so",
    "libmpi_ibm.so",
    "libmpi_abi.so",
];

/// The library of an install prefix or of a launcher. Any other word is returned as it is.
pub fn library_of(word: &str, environment: &Environment) -> Result<String> {
    let path = FilePath::from(word);
    let library = if path.is_dir() {
        library_in(&path)
            .ok_or_else(|| Error::at(&path, "no MPI library is in this folder or its lib folder"))?
    } else if ["mpirun", "mpiexec"]
        .iter()
        .any(|name| path.name().starts_with(name))
    {
        let launcher = if word.contains('/') {
            Some(path)
        } else {
            system::on_path(word, environment)
        };
        launcher.and_then(|launcher| library_beside(&launcher)).ok_or_else(|| {
            Error::new(format!("no MPI was found through {word}; name a program, a launch line or an install prefix"))
        })?
    } else {
        path
    };
    Ok(library.to_string())
}

fn library_beside(launcher: &FilePath) -> Option<FilePath> {
    let real = system::real_path(launcher)?;
    let prefix = real.folder().folder();
    // Debian keeps all its MPIs in one prefix, each with a folder of its own.
    let own = if real.name().contains("hydra") {
        "mpich"
    } else {
        "openmpi"
    };
    let inner = FOLDERS
        .iter()
        .map(|folder| prefix.child(folder).child(own))
        .filter(|folder| folder.is_dir());
    inner
        .chain([prefix.clone()])
        .find_map(|prefix| library_in(&prefix))
}

fn library_in(prefix: &FilePath) -> Option<FilePath> {
    let among = |folder: FilePath, names: &[&str]| {
        let files = system::names_in(&folder);
        let found = names
            .iter()
            .find_map(|name| files.iter().find(|file| file.starts_with(name)))?;
        system::real_path(folder.child(found))
    };
    let inside = FOLDERS
        .iter()
        .find_map(|folder| among(prefix.child(folder), &NAMES));
    // Debian's folder for MPICH has its library beside it.
    inside.or_else(|| among(prefix.folder(), &["libmpich.so"]).filter(|_| prefix.name() == "mpich"))
}
