//! The folders compiled into Open MPI and PMIx, and the variables that move them.

use std::collections::HashMap;

use crate::facts::mpi::OpenMpiFolders;
use crate::facts::{Environment, FilePath};
use crate::probe::elf::{ElfFile, until_nul};
use crate::text;

/// The members of `opal_install_dirs_t`, which PMIx copies.
const MEMBERS: [&str; 17] = [
    "prefix",
    "exec_prefix",
    "bindir",
    "sbindir",
    "libexecdir",
    "datarootdir",
    "datadir",
    "sysconfdir",
    "sharedstatedir",
    "localstatedir",
    "libdir",
    "includedir",
    "infodir",
    "mandir",
    "pkgdatadir",
    "pkglibdir",
    "pkgincludedir",
];

struct InstallDirs(HashMap<&'static str, String>);

pub fn open_mpi(runtime: &ElfFile, prefix: &FilePath, environment: &Environment) -> OpenMpiFolders {
    let built = InstallDirs::read(runtime, "openmpi");
    let built_prefix = built.as_ref().map(|dirs| dirs.folder("prefix"));
    let dirs = built
        .unwrap_or_else(|| InstallDirs::usual(prefix, runtime, "openmpi"))
        .moved_by(environment, "OPAL_");
    OpenMpiFolders {
        built_prefix,
        components: dirs.folder("pkglibdir"),
        configuration: dirs.folder("sysconfdir"),
        data: dirs.folder("pkgdatadir"),
    }
}

/// None if the file is not a PMIx.
pub fn pmix_components(file: &ElfFile, environment: &Environment) -> Option<FilePath> {
    let mut dirs = InstallDirs::read(file, "pmix")?.moved_by(environment, "PMIX_");
    if let Some(prefix) = environment.non_empty("PMIX_INSTALL_PREFIX") {
        dirs.0.insert("prefix", prefix.into());
    }
    Some(dirs.folder("pkglibdir"))
}

impl InstallDirs {
    /// The table is not exported; its last member is always the same string, which locates it.
    fn read(file: &ElfFile, package: &str) -> Option<Self> {
        let last = format!("${{includedir}}/{package}\0");
        let pointers = || {
            file.pointers()
                .filter_map(|(at, target)| Some((at, file.at_address(target)?)))
        };
        let (end, _) = pointers().find(|(_, target)| target.starts_with(last.as_bytes()))?;
        let start = end.checked_sub(8 * (MEMBERS.len() as u64 - 1))?;
        let table = file.pointers().filter(|(at, _)| (start..=end).contains(at));
        let members = table.filter_map(|(at, target)| {
            Some((
                MEMBERS[(at - start) as usize / 8],
                text::from_bytes(until_nul(file.at_address(target)?)),
            ))
        });
        Some(Self(members.collect())).filter(|dirs| dirs.0.len() == MEMBERS.len())
    }

    fn usual(prefix: &FilePath, runtime: &ElfFile, package: &str) -> Self {
        Self(HashMap::from([
            ("prefix", prefix.to_string()),
            ("libdir", runtime.real_path.folder().to_string()),
            ("sysconfdir", "${prefix}/etc".into()),
            ("pkgdatadir", format!("${{prefix}}/share/{package}")),
            ("pkglibdir", format!("${{libdir}}/{package}")),
        ]))
    }

    fn moved_by(mut self, environment: &Environment, project: &str) -> Self {
        for member in MEMBERS {
            if let Some(value) =
                environment.non_empty(&format!("{project}{}", member.to_uppercase()))
            {
                self.0.insert(member, value.into());
            }
        }
        self
    }

    fn folder(&self, member: &str) -> FilePath {
        let mut folder = self.0.get(member).cloned().unwrap_or_default();
        // Members refer to each other a few levels deep.
        for _ in 0..MEMBERS.len() {
            let Some((name, rest)) = folder
                .strip_prefix("${")
                .and_then(|rest| rest.split_once('}'))
            else {
                break;
            };
            folder = format!("{}{rest}", self.0.get(name).map_or("", String::as_str));
        }
        folder.into()
    }
}
