//! pyenv's shims, which are too involved to read but choose by simple rules.

use crate::facts::FilePath;
use crate::probe::{Subject, system};

/// The program that `ROOT/shims/NAME` would start. None for any other path.
pub fn behind_shim(path: &FilePath, subject: &Subject) -> Option<FilePath> {
    let shims = Some(path.folder()).filter(|folder| folder.name() == "shims")?;
    let root = Some(shims.folder()).filter(|root| root.child("versions").is_dir())?;
    let local = || {
        subject
            .directory
            .ancestors()
            .find_map(|folder| system::read_text(folder.join(".python-version")))
    };
    let chosen = subject
        .environment
        .non_empty("PYENV_VERSION")
        .map(str::to_owned)
        .or_else(local)
        .or_else(|| system::read_text(root.child("version")));
    let name = path.name();
    let program_of = |version: &str| match version {
        "system" => {
            system::all_on_path(&name, &subject.environment).find(|other| other.folder() != shims)
        }
        _ => Some(root.child(&format!("versions/{version}/bin/{name}")))
            .filter(|program| system::is_executable(program)),
    };
    chosen
        .as_deref()
        .unwrap_or("system")
        .split([':', ' ', '\r', '\n'])
        .filter(|version| !version.is_empty())
        .find_map(program_of)
}
