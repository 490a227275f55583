//! The folders that ranks write to, looked at without writing.

use std::path::Path;

use rustix::fs::{Access, access, statvfs};

use crate::error::describe;
use crate::facts::host::{Space, TemporaryFolder};
use crate::facts::{Environment, FilePath};
use crate::text;

const PROC_AND_SYS: [&str; 2] = ["/proc", "/sys"];

/// None for a file system that states no size.
pub fn space(folder: impl AsRef<Path>) -> Option<Space> {
    let found = statvfs(folder.as_ref())
        .ok()
        .filter(|found| found.f_blocks > 0)?;
    let is_out_of_inodes = found.f_files > 0 && found.f_favail == 0;
    Some(Space {
        size: found.f_blocks.saturating_mul(found.f_frsize),
        free: if is_out_of_inodes {
            0
        } else {
            found.f_bavail.saturating_mul(found.f_frsize)
        },
    })
}

/// In the order that Open MPI and PMIx try the variables.
pub fn temporary(environment: &Environment, directory: &FilePath) -> TemporaryFolder {
    let named = [
        "OMPI_MCA_orte_tmpdir_base",
        "PRTE_MCA_prte_tmpdir_base",
        "TMPDIR",
        "TEMP",
        "TMP",
    ]
    .into_iter()
    .find_map(|variable| Some((variable, environment.non_empty(variable)?)));
    let path = directory.child(named.map_or("/tmp", |(_, path)| path));
    let nearest = path
        .ancestors()
        .find(|folder| folder.symlink_metadata().is_ok())
        .unwrap_or(&path);
    let problem = if !nearest.is_dir() {
        Some("not a folder".into())
    } else if PROC_AND_SYS
        .iter()
        .any(|special| nearest.starts_with(special))
    {
        Some("not a file system that holds files".into())
    } else {
        access(nearest, Access::WRITE_OK | Access::EXEC_OK)
            .err()
            .map(|error| describe(&error.into()))
    };
    TemporaryFolder {
        variable: named.map(|(variable, _)| variable.into()),
        exists: path.is_dir(),
        problem: problem.map(|problem| format!("{}: {problem}", text::from_os(nearest))),
        space: space(nearest),
        path,
    }
}
