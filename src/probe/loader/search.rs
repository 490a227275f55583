//! The search for one library, with no more calls to the file system than the loader makes.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use goblin::elf::dynamic::DF_1_PIE;
use goblin::elf::header::ET_EXEC;

use super::cache::Cache;
use super::glibc::Glibc;
use crate::facts::libraries::{Attempt, FoundBy};
use crate::facts::program::Machine;
use crate::facts::{Environment, FilePath};
use crate::probe::elf::{ElfError, ElfFile, FileId, Links};
use crate::text;

/// After this many misses in a folder, one listing is cheaper than asking for each name.
const MISSES_BEFORE_LISTING: usize = 40;
/// The places tried that are kept for all missing libraries together.
const MOST_ATTEMPTS_KEPT: usize = 50_000;

pub enum Found {
    File {
        path: FilePath,
        rule: FoundBy,
        file: Box<ElfFile>,
    },
    /// The loader stops at this file with an error.
    Unloadable {
        path: FilePath,
        rule: FoundBy,
        problem: String,
    },
    Nothing {
        tried: Vec<Attempt>,
    },
}

/// The search paths that apply to one library's needs.
pub struct Places<'a> {
    pub rpaths: Vec<(FoundBy, &'a [FilePath])>,
    pub runpath: (FoundBy, &'a [FilePath]),
    pub skips_defaults: bool,
}

pub struct Search {
    glibc: Glibc,
    machine: Machine,
    links: Links,
    library_path: Vec<FilePath>,
    directory: FilePath,
    /// Whether relative paths mean the same to this process.
    starts_here: bool,
    cache: OnceCell<Cache>,
    known: RefCell<HashMap<std::ffi::OsString, Folder>>,
    attempts_kept: Cell<usize>,
}

#[derive(Default)]
struct Folder {
    /// The CPU-specific subfolders that exist, the best first.
    subfolders: Vec<String>,
    misses: usize,
    /// Empty for a folder that does not exist.
    names: Option<HashSet<String>>,
}

enum Outcome {
    Stop(Found),
    Absent,
    PassedOver(String),
}

/// The loader ignores LD_LIBRARY_PATH and LD_PRELOAD for a program that changes its user or group.
pub fn is_secure(program: &ElfFile) -> bool {
    let found = &program.metadata;
    found.mode() & libc::S_ISUID != 0 && found.uid() != rustix::process::getuid().as_raw()
        || found.mode() & libc::S_ISGID != 0 && found.gid() != rustix::process::getgid().as_raw()
}

impl Search {
    pub fn new(
        glibc: Glibc,
        program: &ElfFile,
        environment: &Environment,
        directory: &FilePath,
        links: Links,
    ) -> Self {
        let mut search = Self {
            glibc,
            machine: program.machine(),
            links,
            library_path: Vec::new(),
            directory: directory.clone(),
            starts_here: std::env::current_dir().map_or(true, |here| here == **directory),
            cache: OnceCell::new(),
            known: RefCell::default(),
            attempts_kept: Cell::new(0),
        };
        if let Some(list) = environment
            .get("LD_LIBRARY_PATH")
            .filter(|_| !is_secure(program))
        {
            search.library_path = search.folders(list, &[':', ';'], &program.real_path.folder());
        }
        search
    }

    /// The folders of a search path. An empty entry stays empty, and means the current folder.
    pub fn folders(&self, list: &str, separators: &[char], origin: &FilePath) -> Vec<FilePath> {
        let folder = |entry: &str| {
            let expanded = self.expand(entry, origin);
            let trimmed = expanded.trim_end_matches('/');
            if trimmed.is_empty() && !expanded.is_empty() {
                "/"
            } else {
                trimmed
            }
            .to_owned()
        };
        let mut seen = HashSet::new();
        let entries = list
            .split(separators)
            .filter(|_| !list.is_empty())
            .map(folder);
        entries
            .filter(|folder| seen.insert(folder.clone()))
            .map(FilePath::from)
            .collect()
    }

    /// Replaces $ORIGIN, $LIB and $PLATFORM, with or without braces.
    pub fn expand(&self, entry: &str, origin: &FilePath) -> String {
        let mut pieces = entry.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let after = |token: &str| match piece.strip_prefix('{') {
                Some(inner) => inner.strip_prefix(token)?.strip_prefix('}'),
                None => piece.strip_prefix(token).filter(|rest| {
                    !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                }),
            };
            let tokens = [
                ("ORIGIN", &origin.to_string()),
                ("LIB", &self.glibc.lib),
                ("PLATFORM", &self.glibc.platform),
            ];
            let (value, rest) = tokens
                .iter()
                .find_map(|(token, value)| Some((value.as_str(), after(token)?)))
                .unwrap_or(("$", piece));
            expanded.extend([value, rest]);
        }
        expanded
    }

    /// A file's $ORIGIN: its path up to the last slash, with nothing tidied.
    pub fn origin(&self, file: &FilePath) -> FilePath {
        let path = self.absolute(file).to_string();
        path.rsplit_once('/')
            .map(|(folder, _)| folder)
            .filter(|folder| !folder.is_empty())
            .unwrap_or("/")
            .into()
    }

    fn absolute(&self, path: &FilePath) -> FilePath {
        self.directory.join(path).into()
    }

    pub fn at_path(&self, path: &str, rule: FoundBy) -> Found {
        let path = FilePath::from(path);
        let passed_over = match self.try_file(&path, rule) {
            Outcome::Stop(found) => return found,
            Outcome::Absent => None,
            Outcome::PassedOver(why) => Some(why),
        };
        Found::Nothing {
            tried: vec![Attempt {
                path,
                rule,
                passed_over,
            }],
        }
    }

    pub fn find(&self, name: &str, places: &Places) -> Found {
        let mut passed_over = Vec::new();
        let found = self.visit(
            name,
            places,
            &mut |path, rule| match self.try_file(&path, rule) {
                Outcome::Stop(found) => Some(found),
                Outcome::Absent => None,
                Outcome::PassedOver(why) => {
                    passed_over.push(Attempt {
                        path,
                        rule,
                        passed_over: Some(why),
                    });
                    None
                }
            },
        );
        found.unwrap_or_else(|| Found::Nothing {
            tried: self.attempts(name, places, passed_over),
        })
    }

    /// Every usable file of this name on the search path, other than `chosen`.
    pub fn all_copies(
        &self,
        name: &str,
        places: &Places,
        chosen: FileId,
    ) -> Vec<(Attempt, ElfFile)> {
        let mut seen = HashSet::from([chosen]);
        let mut copies = Vec::new();
        self.visit(name, places, &mut |path, rule| {
            if let Outcome::Stop(Found::File { path, file, .. }) = self.try_file(&path, rule)
                && seen.insert(file.id())
            {
                copies.push((
                    Attempt {
                        path,
                        rule,
                        passed_over: None,
                    },
                    *file,
                ));
            }
            None
        });
        copies
    }

    pub fn system_copy(&self, name: &str) -> Option<(FilePath, ElfFile)> {
        let candidates = self.cached(name).into_iter().chain(
            self.glibc
                .default_folders
                .iter()
                .map(|folder| folder.child(name)),
        );
        candidates
            .into_iter()
            .find_map(|path| match self.try_file(&path, FoundBy::Cache) {
                Outcome::Stop(Found::File { path, file, .. }) => Some((path, *file)),
                _ => None,
            })
    }

    /// The steps of the search in the loader's order; the cache is the one without folders.
    fn steps<'a>(&'a self, places: &'a Places) -> impl Iterator<Item = (FoundBy, &'a [FilePath])> {
        let defaults = if places.skips_defaults {
            &[]
        } else {
            &self.glibc.default_folders[..]
        };
        let rest = [
            (FoundBy::LibraryPath, &self.library_path[..]),
            places.runpath,
            (FoundBy::Cache, &[]),
            (FoundBy::DefaultPath, defaults),
        ];
        places.rpaths.iter().copied().chain(rest)
    }

    /// Offers each path that may hold the library, until one is taken.
    fn visit(
        &self,
        name: &str,
        places: &Places,
        offer: &mut dyn FnMut(FilePath, FoundBy) -> Option<Found>,
    ) -> Option<Found> {
        for (rule, folders) in self.steps(places) {
            if rule == FoundBy::Cache {
                let is_default = |path: &FilePath| {
                    self.glibc
                        .default_folders
                        .iter()
                        .any(|folder| path.starts_with(folder))
                };
                let cached = self
                    .cached(name)
                    .filter(|path| !(places.skips_defaults && is_default(path)));
                if let Some(found) = cached.and_then(|path| offer(path, rule)) {
                    return Some(found);
                }
            }
            for folder in folders {
                if let Some(found) = self
                    .candidates(folder, name)
                    .into_iter()
                    .find_map(|path| offer(path, rule))
                {
                    return Some(found);
                }
            }
        }
        None
    }

    fn attempts(&self, name: &str, places: &Places, mut passed_over: Vec<Attempt>) -> Vec<Attempt> {
        let mut tried = Vec::new();
        for (rule, folders) in self.steps(places) {
            let cache = (rule == FoundBy::Cache).then(|| self.glibc.cache.clone());
            let room = MOST_ATTEMPTS_KEPT.saturating_sub(self.attempts_kept.get() + tried.len());
            for path in folders
                .iter()
                .map(|folder| folder.child(name))
                .chain(cache)
                .take(room)
            {
                let known = passed_over
                    .iter()
                    .position(|attempt| attempt.path == path && attempt.rule == rule);
                tried.push(known.map_or(
                    Attempt {
                        path,
                        rule,
                        passed_over: None,
                    },
                    |at| passed_over.remove(at),
                ));
            }
        }
        self.attempts_kept
            .set(self.attempts_kept.get() + tried.len());
        tried.extend(passed_over);
        tried
    }

    fn cached(&self, name: &str) -> Option<FilePath> {
        self.cache
            .get_or_init(|| Cache::read(&self.glibc.cache))
            .find(name, self.machine, &self.glibc.subfolders)
    }

    fn candidates(&self, folder: &FilePath, name: &str) -> Vec<FilePath> {
        let mut known = self.known.borrow_mut();
        if !known.contains_key(folder.as_os_str()) {
            known.insert(
                folder.as_os_str().into(),
                self.look_at(&self.absolute(folder)),
            );
        }
        let Some(state) = known.get_mut(folder.as_os_str()) else {
            return Vec::new();
        };
        state.misses += 1;
        if state.misses == MISSES_BEFORE_LISTING && state.names.is_none() {
            let entries = std::fs::read_dir(self.absolute(folder)).ok();
            let names = entries.map(|entries| {
                entries
                    .map_while(Result::ok)
                    .map(|entry| text::from_os(entry.file_name()))
            });
            state.names = names
                .map(|names| names.take(50_000).collect::<HashSet<_>>())
                .filter(|names| names.len() < 50_000);
        }
        let plain = state
            .names
            .as_ref()
            .is_none_or(|names| names.contains(name))
            .then(|| folder.child(name));
        state
            .subfolders
            .iter()
            .map(|subfolder| folder.child(subfolder).child(name))
            .chain(plain)
            .collect()
    }

    fn look_at(&self, folder: &FilePath) -> Folder {
        if std::fs::metadata(folder).is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
        {
            return Folder {
                names: Some(HashSet::new()),
                ..Folder::default()
            };
        }
        let mut tops = HashMap::new();
        let mut exists = |subfolder: &'_ String| {
            let top = subfolder.split('/').next().unwrap_or(subfolder).to_owned();
            *tops
                .entry(top)
                .or_insert_with_key(|top| folder.child(top).is_dir())
                && folder.child(subfolder).is_dir()
        };
        Folder {
            subfolders: self
                .glibc
                .subfolders
                .iter()
                .filter(|subfolder| exists(subfolder))
                .cloned()
                .collect(),
            ..Folder::default()
        }
    }

    fn try_file(&self, path: &FilePath, rule: FoundBy) -> Outcome {
        let path = if self.starts_here {
            path.clone()
        } else {
            self.absolute(path)
        };
        let problem = match ElfFile::open_with(&path, self.links) {
            Ok(file) if file.machine() != self.machine => {
                return Outcome::PassedOver(format!("is for {}", file.machine()));
            }
            Ok(file) if file.header.e_type == ET_EXEC || file.dynamic.has_flag(DF_1_PIE) => {
                "is a program, not a library".into()
            }
            Ok(file) if file.dynamic.entries.is_empty() => "has no dynamic section".into(),
            Ok(file) => {
                return Outcome::Stop(Found::File {
                    path,
                    rule,
                    file: Box::new(file),
                });
            }
            Err(ElfError::OtherClass(class)) => return Outcome::PassedOver(format!("is {class}")),
            Err(ElfError::Io(error))
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Outcome::Absent;
            }
            Err(error @ ElfError::Io(_)) => {
                return Outcome::PassedOver(format!("cannot be read: {error}"));
            }
            Err(error) => error.to_string(),
        };
        Outcome::Stop(Found::Unloadable {
            path,
            rule,
            problem,
        })
    }
}
