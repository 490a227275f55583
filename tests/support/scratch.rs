//! Temporary folders.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A folder that anyone may read, removed on drop unless `MPIDOCTOR_TEST_KEEP` is set. Derefs to its path.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        // Under /tmp whatever TMPDIR says: PMIx and munge put sockets here, whose paths must be short.
        let folder = tempfile::Builder::new()
            .prefix("mdt-")
            .disable_cleanup(std::env::var_os("MPIDOCTOR_TEST_KEEP").is_some())
            .tempdir_in("/tmp")
            .expect("make a scratch folder");
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).expect("open it to all");
        Self(folder)
    }

    /// Makes a folder, with its parents.
    pub fn folder(&self, name: impl AsRef<Path>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(&path).expect("make a folder");
        path
    }

    /// Writes a file, making its folder first.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        self.folder(path.parent().expect("a file has a folder"));
        fs::write(&path, content).expect("write a file");
        path
    }

    /// Writes a file that can be executed.
    pub fn script(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(name, content);
        fs::set_permissions(&path, Permissions::from_mode(0o755)).expect("make it executable");
        path
    }
}

impl Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.0.path()
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        self
    }
}
