//! Tells which launcher a file called mpirun or mpiexec is.

use crate::facts::FilePath;
use crate::facts::launch::{Launcher, LauncherKind};
use crate::probe::elf::ElfFile;
use crate::probe::system::{read_text, real_path};

pub fn identify(path: &FilePath) -> Launcher {
    let real = real_path(path).unwrap_or_else(|| path.clone());
    let (kind, is_prrte) = kind_of(&real);
    // Intel's mpirun is a script beside its Hydra.
    let is_this = |mpirun: FilePath| {
        let is_script_for_it = || !mpirun.is_symlink() && kind_of(&mpirun).0 == kind;
        real_path(&mpirun).is_some_and(|target| {
            target == real || kind == LauncherKind::Hydra && is_script_for_it()
        })
    };
    let folder_of_mpirun = [path.folder(), real.folder()]
        .into_iter()
        .find(|folder| is_this(folder.child("mpirun")));
    Launcher {
        kind,
        path: path.clone(),
        real_path: real,
        is_prrte,
        folder_of_mpirun,
    }
}

/// The kind of a file that is no link, and of Open MPI's whether it is PRRTE.
pub fn kind_of(real: &FilePath) -> (LauncherKind, Option<bool>) {
    match real.name().as_str() {
        "srun" => (LauncherKind::Srun, None),
        "flux" => (LauncherKind::Flux, None),
        "orterun" => (LauncherKind::OpenMpi, Some(false)),
        "prte" | "prterun" => (LauncherKind::OpenMpi, Some(true)),
        "mpiexec.hydra" => (LauncherKind::Hydra, None),
        _ if real.iter().any(|part| part == "pals") => (LauncherKind::Pals, None),
        _ => match ElfFile::open(real) {
            Ok(file) => by_contents(|text| {
                file.has_text(text)
                    || file
                        .dynamic
                        .needed
                        .iter()
                        .any(|name| name.starts_with(text))
            }),
            Err(_) => {
                let script = read_text(real).unwrap_or_default();
                by_contents(|text| script.contains(text))
            }
        },
    }
}

/// A site's script may choose among several launchers; then its kind is unknown.
fn by_contents(has: impl Fn(&str) -> bool) -> (LauncherKind, Option<bool>) {
    let marks: [(&[&str], _); 4] = [
        (&["prterun"], (LauncherKind::OpenMpi, Some(true))),
        (
            &["orterun", "libopen-rte"],
            (LauncherKind::OpenMpi, Some(false)),
        ),
        (
            &["mpiexec.hydra", "hydra_pmi_proxy"],
            (LauncherKind::Hydra, None),
        ),
        (&["PALS_NRANKS", "libpals"], (LauncherKind::Pals, None)),
    ];
    let mut found = marks
        .iter()
        .filter(|(texts, _)| texts.iter().any(|text| has(text)));
    match (found.next(), found.next()) {
        (Some(&(_, only)), None) => only,
        _ => (LauncherKind::Unknown, None),
    }
}
