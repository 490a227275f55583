//! A site's own files of checks.

use std::io::ErrorKind;
use std::path::Path;

use encoding_rs::UTF_8;
use walkdir::{DirEntry, WalkDir};

use super::system;
use crate::error::{Error, Result, describe};
use crate::facts::{Environment, FilePath};
use crate::rules::Catalogue;
use crate::rules::catalogue::site;
use crate::text;

const MOST_FILE_BYTES: usize = 1 << 20;
/// In one folder and those below it.
const MOST_ENTRIES: usize = 5_000;
/// Enough for `checks/FAMILY/ID.toml`.
const DEEPEST: usize = 3;

/// The built-in checks with the changes of the site, the user and MPIDOCTOR_CHECKS, in that order.
pub fn catalogue(environment: &Environment) -> Result<Catalogue> {
    let folder = |variable| {
        environment
            .non_empty(variable)
            .map(FilePath::from)
            .filter(|path| path.is_absolute())
    };
    let configuration =
        folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.child(".config")));
    let mut catalogue = Catalogue::default();
    for parent in [Some(FilePath::from("/etc")), configuration]
        .into_iter()
        .flatten()
    {
        add_folder(&mut catalogue, &parent.child("mpidoctor"), false)?;
    }
    for named in environment.list("MPIDOCTOR_CHECKS") {
        add_folder(&mut catalogue, &FilePath::from(named), true)?;
    }
    Ok(catalogue)
}

/// `root` may also be one file.
fn add_folder(catalogue: &mut Catalogue, root: &Path, is_named: bool) -> Result<()> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name();
        entry.depth() == 0 || name != "tables" && !name.as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).max_depth(DEEPEST);
    for (seen, entry) in walk.into_iter().filter_entry(is_wanted).enumerate() {
        if seen > MOST_ENTRIES {
            return Err(Error::at(
                root,
                format!("more than {MOST_ENTRIES} files; is it a folder of checks?"),
            ));
        }
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.depth() == 0 || is_toml(entry.path()) => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) if error.depth() == 0 && is_named => {
                let problem = error.io_error().map_or_else(|| error.to_string(), describe);
                return Err(Error::at(
                    root,
                    format!("{problem} (named in MPIDOCTOR_CHECKS)"),
                ));
            }
            // A home may be missing or closed, and a dead link holds no rules.
            Err(_) => {}
        }
    }
    files.sort();
    files
        .iter()
        .try_for_each(|path| add_file(catalogue, path, is_named))
}

fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "toml")
}

fn add_file(catalogue: &mut Catalogue, path: &Path, is_named: bool) -> Result<()> {
    let bytes = match system::read_start(path, MOST_FILE_BYTES as u64 + 1) {
        // A site may keep some rules for its staff.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_named => return Ok(()),
        read => read.map_err(|error| Error::io(path, &error))?,
    };
    if bytes.len() > MOST_FILE_BYTES {
        return Err(Error::at(
            path,
            "too large for a file of checks: the limit is 1 MiB",
        ));
    }
    let name = text::from_os(path.file_stem().unwrap_or_default());
    site::add(catalogue, &name, &UTF_8.decode(&bytes).0).map_err(|mistake| {
        Error::new(format!(
            "{}:{}: {}",
            text::from_os(path),
            mistake.line,
            mistake.problem
        ))
    })
}
