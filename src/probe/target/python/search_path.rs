//! Where an interpreter looks for modules: what `sys.path` would be, without the standard library.

use crate::facts::program::Machine;
use crate::facts::{FilePath, Version};
use crate::probe::elf::ElfFile;
use crate::probe::{Subject, system};

pub struct Installation {
    /// Such as `3.11`, or `3.13t`.
    pub version: Option<String>,
    pub machine: Option<Machine>,
    pub folders: Vec<FilePath>,
    /// The virtual environment, the user's and the interpreter's own, as far as each is in use.
    pub prefixes: Vec<FilePath>,
}

impl Installation {
    pub fn find(
        interpreter: &FilePath,
        subject: &Subject,
        first_folder: &FilePath,
        switches: &str,
    ) -> Self {
        let variable = |name: &str| {
            subject
                .environment
                .non_empty(name)
                .filter(|_| !switches.contains(['E', 'I']))
        };
        let real = system::real_path(interpreter).unwrap_or_else(|| interpreter.clone());
        let venv = [interpreter.folder(), interpreter.folder().folder()]
            .into_iter()
            .find_map(|folder| Some((system::read_text(folder.child("pyvenv.cfg"))?, folder)));
        let option = |name: &str| {
            let mut pairs = venv
                .as_ref()?
                .0
                .lines()
                .filter_map(|line| line.split_once('='));
            Some(pairs.find(|(key, _)| key.trim() == name)?.1.trim())
        };
        let base = match (variable("PYTHONHOME"), option("home")) {
            (Some(home), _) => home.split(':').next().unwrap_or(home).into(),
            (None, Some(bin)) => FilePath::from(bin).folder(),
            (None, None) => real.folder().folder(),
        };
        let of_venv = option("version")
            .or_else(|| option("version_info"))
            .and_then(Version::parse);
        let version = version_in(&real.name())
            .or_else(|| of_venv.map(|version| format!("{}.{}", version.major(), version.minor())))
            .or_else(|| {
                ["lib", "lib64"]
                    .iter()
                    .flat_map(|lib| system::names_in(base.child(lib)))
                    .find_map(|name| version_in(&name))
            });

        let sees_base = venv.is_none() || option("include-system-site-packages") == Some("true");
        let home = subject
            .environment
            .non_empty("HOME")
            .map(|home| FilePath::from(home).child(".local"));
        let user = variable("PYTHONUSERBASE").map(FilePath::from).or(home);
        let user = user.filter(|_| {
            sees_base && variable("PYTHONNOUSERSITE").is_none() && !switches.contains(['s', 'I'])
        });
        let own = venv.as_ref().map(|(_, folder)| folder.clone());
        let prefixes: Vec<_> = [own, user, sees_base.then_some(base)]
            .into_iter()
            .flatten()
            .collect();

        let mut folders: Vec<_> = (!switches.contains(['P', 'I']))
            .then(|| first_folder.clone())
            .into_iter()
            .collect();
        folders.extend(
            variable("PYTHONPATH")
                .iter()
                .flat_map(|path| path.split(':'))
                .map(|entry| subject.directory.child(entry)),
        );
        for site in version.iter().flat_map(|version| {
            prefixes
                .iter()
                .flat_map(move |prefix| sites(prefix, version))
        }) {
            let more = added_by_path_files(&site);
            folders.push(site);
            folders.extend(more);
        }
        // Debian's petsc4py and slepc4py are added by code in a .pth file.
        for (variable, usual) in [
            ("PETSC_DIR", "/usr/lib/petsc"),
            ("SLEPC_DIR", "/usr/lib/slepc"),
        ]
        .iter()
        .filter(|_| prefixes.contains(&"/usr".into()))
        {
            folders.push(
                FilePath::from(subject.environment.non_empty(variable).unwrap_or(usual))
                    .child("lib/python3/dist-packages"),
            );
        }
        folders.retain(|folder| folder.is_dir());
        Self {
            machine: ElfFile::open(&real).ok().map(|file| file.machine()),
            version,
            folders,
            prefixes,
        }
    }

    /// Whether what follows a module's name, such as `.cpython-311-x86_64-linux-gnu.so`, marks an extension for this Python.
    pub fn takes_suffix(&self, suffix: &str) -> bool {
        let tag = self
            .version
            .as_deref()
            .map(|version| version.replace('.', ""));
        match suffix
            .strip_prefix(".cpython-")
            .and_then(|rest| rest.strip_suffix(".so"))
        {
            Some(rest) => tag.is_none_or(|tag| {
                rest.split('-')
                    .next()
                    .is_some_and(|own| own.trim_end_matches('m') == tag)
            }),
            None => matches!(suffix, ".so" | ".abi3.so"),
        }
    }
}

/// `3.11` for `python3.11`.
fn version_in(name: &str) -> Option<String> {
    name.strip_prefix("python")
        .filter(|version| version.contains('.') && super::is_interpreter(name))
        .map(|version| version.trim_end_matches('m').into())
}

fn sites(prefix: &FilePath, version: &str) -> Vec<FilePath> {
    let mut names = Vec::new();
    if *prefix == "/usr".into() {
        names.extend(
            ["dist", "site"].map(|kind| format!("local/lib/python{version}/{kind}-packages")),
        );
        names.extend([
            format!("local/lib64/python{version}/site-packages"),
            "lib/python3/dist-packages".into(),
        ]);
    }
    names.extend(["lib64", "lib"].map(|lib| format!("{lib}/python{version}/site-packages")));
    names
        .iter()
        .map(|name| prefix.child(name))
        .filter(|site| site.is_dir())
        .collect()
}

/// Lines that start with `import` are code, and are not run.
fn added_by_path_files(site: &FilePath) -> Vec<FilePath> {
    let files = system::names_in(site)
        .into_iter()
        .filter(|name| name.ends_with(".pth"));
    let text = files
        .filter_map(|name| system::read_text(site.child(&name)))
        .collect::<Vec<_>>()
        .join("\n");
    let folders = text
        .lines()
        .map(str::trim)
        .filter(|line| !(line.is_empty() || line.starts_with('#') || line.starts_with("import ")));
    folders.take(256).map(|line| site.child(line)).collect()
}
