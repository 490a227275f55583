//! A path that serialises and displays whatever bytes it holds.

use std::fmt;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct FilePath(PathBuf);

impl FilePath {
    /// The last component, or nothing.
    pub fn name(&self) -> String {
        text::from_os(self.0.file_name().unwrap_or_default())
    }

    pub fn folder(&self) -> Self {
        self.0.parent().unwrap_or(&self.0).into()
    }

    pub fn child(&self, name: &str) -> Self {
        Self(self.0.join(text::to_os(name)))
    }

    /// Without `.` and `dir/..`, for people to read. Through a link it may name another file.
    pub fn tidy(&self) -> Self {
        let mut tidy = PathBuf::new();
        for part in self.0.components() {
            if part == Component::ParentDir && tidy.file_name().is_some() {
                tidy.pop();
            } else {
                tidy.push(part);
            }
        }
        Self(tidy)
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for FilePath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&text::from_os(&self.0))
    }
}

impl From<PathBuf> for FilePath {
    fn from(path: PathBuf) -> Self {
        Self(path)
    }
}

impl From<&Path> for FilePath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<&str> for FilePath {
    fn from(path: &str) -> Self {
        Self(text::to_os(path).into())
    }
}

impl From<String> for FilePath {
    fn from(path: String) -> Self {
        path.as_str().into()
    }
}

impl From<FilePath> for String {
    fn from(path: FilePath) -> Self {
        path.to_string()
    }
}
