//! Follows imports from file to file, and collects the extension modules that they reach.

use std::collections::{HashMap, HashSet};

use super::imports::{When, imports};
use super::mpi4py;
use super::search_path::Installation;
use crate::facts::FilePath;
use crate::facts::target::MpiChoice;
use crate::probe::elf::ElfFile;
use crate::probe::target::is_linked_to_mpi;
use crate::probe::{Subject, system};

/// NumPy takes about 100. Each top-level package has its own allowance, so that a large one hides no other.
const MOST_FILES_OF_PACKAGE: usize = 250;
const MOST_FILES: usize = 2000;
const DEEPEST: usize = 64;

pub struct Importer<'a> {
    installation: &'a Installation,
    subject: &'a Subject,
    /// The modules asked for, each with its folder if it is a package.
    asked: HashMap<String, Option<FilePath>>,
    listings: HashMap<FilePath, Vec<String>>,
    /// The source files read, by top-level package.
    files_read: HashMap<String, usize>,
    depth: usize,
    pub extensions: Vec<FilePath>,
    pub packages: Vec<String>,
    pub mpi_choice: Option<MpiChoice>,
    pub is_truncated: bool,
}

impl<'a> Importer<'a> {
    pub fn new(installation: &'a Installation, subject: &'a Subject) -> Self {
        Self {
            installation,
            subject,
            asked: HashMap::new(),
            listings: HashMap::new(),
            files_read: HashMap::new(),
            depth: 0,
            extensions: Vec::new(),
            packages: Vec::new(),
            mpi_choice: None,
            is_truncated: false,
        }
    }

    pub fn was_asked_for(&self, module: &str) -> bool {
        self.asked.contains_key(module)
    }

    pub fn run_script(&mut self, script: &FilePath) {
        self.run_code(
            &system::read_text(script).unwrap_or_default(),
            &script.folder(),
        );
    }

    pub fn run_module(&mut self, module: &str) {
        self.import(module);
        self.import(&format!("{module}.__main__"));
    }

    /// The user's own code, whose functions are there to be called. It may also open libraries by name.
    pub fn run_code(&mut self, source: &str, folder: &FilePath) {
        for import in imports(source)
            .iter()
            .filter(|import| import.when < When::Seldom)
        {
            self.import(&import.module);
        }
        let literals = source
            .split(['"', '\''])
            .filter(|text| text.contains(".so") && !text.contains(char::is_whitespace));
        for name in literals.filter(|_| source.contains("ctypes")).take(64) {
            let library = [&self.subject.directory, folder]
                .map(|folder| folder.child(name))
                .into_iter()
                .find(|path| ElfFile::open(path).is_ok());
            library
                .into_iter()
                .for_each(|library| self.add(&library.name(), library));
        }
    }

    pub fn import(&mut self, module: &str) {
        if self.asked.contains_key(module)
            || module.starts_with('.')
            || module.matches('.').count() > DEEPEST
        {
            return;
        }
        let (folders, name) = match module.rsplit_once('.') {
            Some((parent, name)) => {
                self.import(parent);
                (
                    self.asked
                        .get(parent)
                        .cloned()
                        .flatten()
                        .into_iter()
                        .collect(),
                    name,
                )
            }
            None => (self.installation.folders.clone(), module),
        };
        if self.asked.contains_key(module) {
            return;
        }
        self.asked.insert(module.into(), None);
        if !folders
            .iter()
            .any(|folder| self.import_from(folder, module, name))
        {
            // A namespace package is a folder without __init__.py.
            let namespace = folders
                .iter()
                .find(|folder| self.names_in(folder).iter().any(|entry| entry == name));
            self.asked
                .insert(module.into(), namespace.map(|folder| folder.child(name)));
        }
    }

    fn names_in(&mut self, folder: &FilePath) -> &[String] {
        self.listings
            .entry(folder.clone())
            .or_insert_with(|| system::names_in(folder))
    }

    /// True if the module is in this folder.
    fn import_from(&mut self, folder: &FilePath, module: &str, name: &str) -> bool {
        let suffixes: Vec<String> = self
            .names_in(folder)
            .iter()
            .filter_map(|entry| Some(entry.strip_prefix(name)?.to_owned()))
            .collect();
        let has = |suffix: &str| suffixes.iter().any(|found| found == suffix);
        let package = folder.child(name);
        if has("") && package.child("__init__.py").is_file() {
            self.asked.insert(module.into(), Some(package.clone()));
            self.follow(&package.child("__init__.py"), module);
        } else if let Some(suffix) = suffixes
            .iter()
            .find(|suffix| self.installation.takes_suffix(suffix))
        {
            self.add(module, folder.child(&format!("{name}{suffix}")));
        } else if module == "mpi4py.MPI" && has_builds(&suffixes) {
            let (choice, files) =
                mpi4py::choose(self.installation, self.subject, folder, &suffixes);
            files.into_iter().for_each(|file| self.add(module, file));
            self.mpi_choice = choice;
        } else if matches!(module, "petsc4py.PETSc" | "slepc4py.SLEPc") {
            self.import_for_petsc_arch(&folder.child("lib"), module, name);
        } else if has(".py") {
            self.follow(
                &folder.child(&format!("{name}.py")),
                module.rsplit_once('.').map_or("", |(package, _)| package),
            );
        } else {
            return false;
        }
        true
    }

    /// These two load their extension by path, from a folder that PETSC_ARCH or their configuration file names.
    fn import_for_petsc_arch(&mut self, lib: &FilePath, module: &str, name: &str) {
        let configuration = system::read_text(lib.child(&format!("{}.cfg", name.to_lowercase())))
            .unwrap_or_default();
        let built = configuration
            .lines()
            .find_map(|line| line.strip_prefix("PETSC_ARCH")?.split(['=', ':']).nth(1));
        let architectures = [
            self.subject.environment.get("PETSC_ARCH"),
            built.map(str::trim),
            Some(""),
        ];
        for folder in architectures
            .into_iter()
            .flatten()
            .map(|architecture| lib.child(architecture))
        {
            let is_extension = |entry: &String| {
                entry
                    .strip_prefix(name)
                    .is_some_and(|suffix| self.installation.takes_suffix(suffix))
            };
            if let Some(file) = system::names_in(&folder).into_iter().find(is_extension) {
                return self.add(module, folder.child(&file));
            }
        }
    }

    /// Imports what a file of `package` imports. Of other packages it counts only those that it cannot do without.
    fn follow(&mut self, file: &FilePath, package: &str) {
        let top = top_level(package);
        let in_all: usize = self.files_read.values().sum();
        let read = self.files_read.entry(top.into()).or_default();
        if *read >= MOST_FILES_OF_PACKAGE || in_all >= MOST_FILES || self.depth >= DEEPEST {
            self.is_truncated = true;
            return;
        }
        *read += 1;
        let source = system::read_text(file).unwrap_or_default();
        self.depth += 1;
        if package.is_empty() && Some(&file.folder()) == self.installation.folders.first() {
            self.run_code(&source, &file.folder());
        } else {
            let mut seen = HashSet::new();
            for import in imports(&source) {
                let Some(module) = absolute(&import.module, package) else {
                    continue;
                };
                let is_own = top_level(&module) == top || top_level(&module) == "mpi4py";
                if (import.when == When::Always || import.when == When::FirstChoice && is_own)
                    && seen.insert(module.clone())
                {
                    self.import(&module);
                }
            }
        }
        self.depth -= 1;
    }

    /// Single-file extension modules on the search path that are linked to an MPI.
    pub fn add_loose_mpi_modules(&mut self) {
        let installation = self.installation;
        for folder in &installation.folders {
            for entry in self.names_in(folder).to_vec() {
                let Some((name, suffix)) = entry
                    .find('.')
                    .map(|dot| entry.split_at(dot))
                    .filter(|(name, _)| !name.starts_with("lib"))
                else {
                    continue;
                };
                if installation.takes_suffix(suffix) && is_linked_to_mpi(&folder.child(&entry)) {
                    self.import(name);
                }
            }
        }
    }

    fn add(&mut self, module: &str, file: FilePath) {
        if !self.extensions.contains(&file) {
            self.extensions.push(file);
        }
        if !self.packages.iter().any(|known| known == top_level(module)) {
            self.packages.push(top_level(module).into());
        }
    }
}

fn has_builds(suffixes: &[String]) -> bool {
    suffixes.iter().any(|suffix| {
        suffix.ends_with(".so")
            && mpi4py::ABIS
                .iter()
                .any(|abi| suffix.starts_with(&format!(".{abi}.")))
    })
}

fn top_level(module: &str) -> &str {
    module.split('.').next().unwrap_or(module)
}

/// `a.c` for `..c` in the package `a.b`.
fn absolute(module: &str, package: &str) -> Option<String> {
    let rest = module.trim_start_matches('.');
    let Some(levels_up) = (module.len() - rest.len()).checked_sub(1) else {
        return Some(module.into());
    };
    let base = package
        .rsplitn(levels_up + 1, '.')
        .nth(levels_up)
        .filter(|base| !base.is_empty())?;
    Some(if rest.is_empty() {
        base.into()
    } else {
        format!("{base}.{rest}")
    })
}
