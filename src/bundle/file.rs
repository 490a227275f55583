//! Bundles on disk.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Bundle, format};
use crate::error::{Error, Result};
use crate::output::Output;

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

/// The file appears whole or not at all. A name that ends in `.gz` asks for gzip.
pub fn save(path: &Path, bundle: &Bundle) -> Result<u64> {
    let mut bytes = format::encode(bundle).map_err(|problem| Error::at(path, problem))?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        let written = packed.write_all(&bytes).and_then(|()| packed.finish());
        bytes = written.map_err(|error| Error::io(path, &error))?;
    }
    let output = Output::beside(path)?;
    output.write(&bytes)?;
    output.keep()?;
    Ok(bytes.len() as u64)
}
