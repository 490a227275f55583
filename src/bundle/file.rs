//! Bundles on disk.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Bundle, format};
use crate::error::{Error, Result};
use crate::interrupt;

/// Whether a regular file starts as a bundle does. It may still be damaged: [`read`] says how.
pub fn is_bundle(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref();
    // Opening a FIFO would wait, and reading it would take the start of a log away.
    path.is_file() && File::open(path).is_ok_and(format::starts_like_a_bundle)
}

pub fn read(path: impl AsRef<Path>) -> Result<Bundle> {
    let path = path.as_ref();
    let found = fs::metadata(path).map_err(|error| Error::io(path, &error))?;
    if !found.is_file() {
        return Err(Error::at(path, "not a regular file, so not a bundle"));
    }
    if found.len() > format::MOST_BYTES as u64 {
        return Err(Error::at(path, format::too_large()));
    }
    let file = File::open(path).map_err(|error| Error::io(path, &error))?;
    format::decode(file).map_err(|problem| Error::at(path, problem))
}

/// The file that `path` leads to, if a bundle can be put there. Ask before any long work.
pub fn destination(path: &Path) -> Result<PathBuf> {
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
    let target = target.map_err(|error| Error::io(path, &error))?;
    if target.exists() && !target.is_file() {
        return Err(Error::at(
            path,
            "not a regular file, so no bundle is written there",
        ));
    }
    rustix::fs::access(folder_of(&target), rustix::fs::Access::WRITE_OK)
        .map_err(|error| Error::io(path, &error.into()))?;
    Ok(target)
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

/// The file appears whole or not at all. A name that ends in `.gz` asks for gzip.
pub fn save(path: &Path, bundle: &Bundle) -> Result<u64> {
    let target = destination(path)?;
    let bytes = format::encode(bundle).map_err(|problem| Error::at(path, problem))?;
    let _no_half_file = interrupt::defer();
    let write = || -> io::Result<u64> {
        let mut draft = tempfile::Builder::new()
            .prefix(".mpidoctor-")
            // Less the umask, as for any new file.
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder_of(&target))?;
        let file = draft.as_file_mut();
        if path.extension().is_some_and(|extension| extension == "gz") {
            let mut packed = GzEncoder::new(&mut *file, Compression::default());
            packed.write_all(&bytes)?;
            packed.finish()?;
        } else {
            file.write_all(&bytes)?;
        }
        file.sync_all()?;
        Ok(draft.persist(&target)?.metadata()?.len())
    };
    write().map_err(|error| Error::io(path, &error))
}
