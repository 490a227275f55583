//! A file that the user asked for. It is drafted beside its place, so a bad path shows before the long work
//! and an old file is lost only to a whole new one.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::{interrupt, text};

pub struct Output {
    draft: NamedTempFile,
    target: PathBuf,
    _removes_the_draft: interrupt::Deferred,
}

/// The file that `path` leads to, if one can be written there.
pub fn destination(path: &Path) -> Result<PathBuf> {
    let target = fs::canonicalize(path)
        .or_else(|_| std::path::absolute(path))
        .map_err(|error| Error::io(path, &error))?;
    if target.exists() && !target.is_file() {
        return Err(Error::at(
            path,
            "not a regular file, so nothing is written there",
        ));
    }
    rustix::fs::access(folder_of(&target), rustix::fs::Access::WRITE_OK)
        .map_err(|error| Error::io(path, &error.into()))?;
    Ok(target)
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

impl Output {
    pub fn beside(path: &Path) -> Result<Self> {
        let target = destination(path)?;
        let deferred = interrupt::defer();
        let draft = tempfile::Builder::new()
            .prefix(".mpidoctor-")
            // Less the umask, as for any new file.
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder_of(&target));
        Ok(Self {
            draft: draft.map_err(|error| Error::io(path, &error))?,
            target,
            _removes_the_draft: deferred,
        })
    }

    pub fn draft(&self) -> String {
        text::from_os(self.draft.path())
    }

    pub fn target(&self) -> String {
        text::from_os(&self.target)
    }

    pub fn write(&self, content: impl AsRef<[u8]>) -> Result<()> {
        fs::write(self.draft.path(), content).map_err(|error| Error::io(&self.target, &error))
    }

    pub fn keep(self) -> Result<()> {
        self.draft
            .as_file()
            .sync_all()
            .map_err(|error| Error::io(&self.target, &error))?;
        self.draft
            .persist(&self.target)
            .map(drop)
            .map_err(|failure| Error::io(&self.target, &failure.error))
    }
}
