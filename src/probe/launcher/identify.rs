//! Tells which launcher a file called mpirun or mpiexec is.

use memchr::memmem;

use crate::facts::FilePath;
use crate::facts::launch::{Launcher, LauncherKind};
use crate::probe::system::{read_start, real_path};

/// Open MPI 5's mpirun and the scripts that stand for others are smaller than this.
const MOST_BYTES: u64 = 512 << 10;

pub fn identify(path: &FilePath) -> Launcher {
    let real = real_path(path).unwrap_or_else(|| path.clone());
    let (kind, is_prrte) = match real.name().as_str() {
        "srun" => (LauncherKind::Srun, None),
        "flux" => (LauncherKind::Flux, None),
        "orterun" => (LauncherKind::OpenMpi, Some(false)),
        "prte" | "prterun" => (LauncherKind::OpenMpi, Some(true)),
        "mpiexec.hydra" => (LauncherKind::Hydra, None),
        _ if real.iter().any(|part| part == "pals") => (LauncherKind::Pals, None),
        _ => by_contents(&read_start(&real, MOST_BYTES).unwrap_or_default()),
    };
    // Intel's mpirun is a script beside its Hydra.
    let is_this = |mpirun: FilePath| {
        let is_script_for_it = || {
            !mpirun.is_symlink()
                && by_contents(&read_start(&mpirun, MOST_BYTES).unwrap_or_default()).0 == kind
        };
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

/// A site's script may choose among several launchers; then its kind is unknown.
fn by_contents(bytes: &[u8]) -> (LauncherKind, Option<bool>) {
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
    let mut found = marks.iter().filter(|(texts, _)| {
        texts
            .iter()
            .any(|text| memmem::find(bytes, text.as_bytes()).is_some())
    });
    match (found.next(), found.next()) {
        (Some(&(_, only)), None) => only,
        _ => (LauncherKind::Unknown, None),
    }
}
