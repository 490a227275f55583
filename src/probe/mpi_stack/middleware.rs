//! The layers under MPI, and whether the copy that loads is the one that the MPI came with.

use super::versions;
use crate::facts::libraries::{FoundBy, LibraryId, LoadStage, PROGRAM};
use crate::facts::mpi::{DisplacedCopy, Middleware, MiddlewareKind, Mpi};
use crate::facts::{FilePath, Version};
use crate::probe::elf::ElfFile;
use crate::probe::loader::Loader;

/// Each layer's libraries, the main one first, and the word for it in `--with-WORD`.
const LAYERS: [(MiddlewareKind, &[&str], &str); 5] = [
    (
        MiddlewareKind::Ucx,
        &["libucp", "libucs", "libuct", "libucm"],
        "ucx",
    ),
    (MiddlewareKind::Libfabric, &["libfabric"], "libfabric"),
    (MiddlewareKind::Pmix, &["libpmix"], "pmix"),
    (MiddlewareKind::Hwloc, &["libhwloc"], "hwloc"),
    (
        MiddlewareKind::OpenMpiRuntime,
        &["libopen-pal", "libopen-rte"],
        "open-pal",
    ),
];

pub fn find(mpi: &Mpi, loader: &Loader) -> Vec<Middleware> {
    let layer = |(kind, stems, word): (MiddlewareKind, &[&str], &str)| {
        let parts: Vec<_> = stems
            .iter()
            .filter_map(|stem| Some(loader.libraries.find(stem)?.0))
            .collect();
        let main = *parts.first()?;
        let own = OwnCopies { mpi, loader, word };
        let displaced = own
            .instead_of(main)
            .or_else(|| parts[1..].iter().find_map(|&part| own.sibling(main, part)));
        let displaced = displaced.map(|(by, path, file, is_pinned)| DisplacedCopy {
            by,
            path,
            version: version(kind, &file),
            is_pinned,
        });
        Some(Middleware {
            kind,
            version: version(kind, loader.files.get(main)?),
            parts,
            displaced,
        })
    };
    LAYERS.into_iter().filter_map(layer).collect()
}

fn version(kind: MiddlewareKind, file: &ElfFile) -> Option<Version> {
    match kind {
        MiddlewareKind::OpenMpiRuntime => ["opal", "orte"].iter().find_map(|name| {
            Version::parse(&file.exported_text(&format!("{name}_version_string"))?)
        }),
        MiddlewareKind::Pmix => {
            let stated = file
                .strings_with("OpenPMIx ")
                .find_map(|text| Version::parse(text.split("OpenPMIx ").nth(1)?));
            stated.or_else(|| versions::release(file))
        }
        _ => versions::release(file),
    }
}

/// The loaded library, the MPI's own copy of it, and whether the MPI ships or names that copy.
type Displacement = (LibraryId, FilePath, ElfFile, bool);

struct OwnCopies<'a> {
    mpi: &'a Mpi,
    loader: &'a Loader,
    word: &'a str,
}

impl OwnCopies<'_> {
    fn instead_of(&self, loaded: LibraryId) -> Option<Displacement> {
        let libraries = &self.loader.libraries;
        let (user, wanted) = self.user_of(libraries[loaded].stem())?;
        // Under two sonames both are loaded, and the first takes the other's calls.
        if wanted != loaded {
            let path = libraries[wanted]
                .path
                .clone()
                .filter(|_| libraries[loaded].stage == LoadStage::StartUp)?;
            return self.if_other(loaded, ElfFile::open(&path).ok()?, path, true);
        }
        let name = libraries[loaded].soname.as_ref()?;
        let mut shipped = self
            .folders(user)
            .into_iter()
            .map(|folder| folder.child(name));
        if let Some((file, path)) =
            shipped.find_map(|path| Some((ElfFile::open(&path).ok()?, path)))
        {
            return self.if_other(loaded, file, path, true);
        }
        if matches!(
            libraries[loaded].found_by,
            FoundBy::Cache | FoundBy::DefaultPath
        ) || !self.is_system_mpi()
        {
            return None;
        }
        let (path, file) = self.loader.system_copy(name)?;
        self.if_other(loaded, file, path, false)
    }

    /// The parts of a layer are built together, and belong in one folder.
    fn sibling(&self, main: LibraryId, part: LibraryId) -> Option<Displacement> {
        let libraries = &self.loader.libraries;
        let path = libraries[main]
            .real_path
            .as_ref()?
            .folder()
            .child(libraries[part].soname.as_ref()?);
        self.if_other(part, ElfFile::open(&path).ok()?, path, true)
    }

    fn if_other(
        &self,
        loaded: LibraryId,
        own: ElfFile,
        path: FilePath,
        is_pinned: bool,
    ) -> Option<Displacement> {
        let file = self.loader.files.get(loaded)?;
        let is_same = match (own.build_id(), file.build_id()) {
            _ if own.id() == file.id() => true,
            (Some(own), Some(loaded)) => own == loaded,
            _ => own
                .section(".text")
                .is_some_and(|code| Some(code) == file.section(".text")),
        };
        (!is_same && own.machine() == file.machine()).then(|| (loaded, path.tidy(), own, is_pinned))
    }

    /// The first part of the MPI that needs a library with this stem, and the library that it gets.
    fn user_of(&self, stem: &str) -> Option<(LibraryId, LibraryId)> {
        let libraries = &self.loader.libraries;
        let plugins = libraries
            .iter()
            .filter(|(_, library)| library.is_plugin_stage())
            .map(|(id, _)| id);
        let is_wanted = |&id: &LibraryId| libraries[id].stem() == stem && libraries[id].is_loaded();
        let linked = libraries
            .closure(self.mpi.library)
            .into_iter()
            .chain(plugins);
        let linked = linked
            .filter(|&id| id != PROGRAM)
            .find_map(|id| Some((id, libraries[id].needs.iter().copied().find(is_wanted)?)));
        let opens_it = self.mpi.family == crate::facts::mpi::Family::Intel && stem == "libfabric";
        linked.filter(|_| !opens_it).or_else(|| {
            Some((
                self.mpi.library,
                libraries.find(stem).filter(|_| opens_it)?.0,
            ))
        })
    }

    fn is_system_mpi(&self) -> bool {
        self.mpi.prefix.as_os_str() == "/"
            || self.mpi.prefix.as_os_str() == "/usr"
            || self.mpi.prefix.starts_with("/usr/lib64")
    }

    /// Where the MPI's own copy would be, the surest first.
    fn folders(&self, user: LibraryId) -> Vec<FilePath> {
        let libraries = &self.loader.libraries;
        let named = [user, self.mpi.library]
            .into_iter()
            .flat_map(|id| libraries[id].rpath.iter().chain(&libraries[id].runpath));
        let mut folders: Vec<_> = named.cloned().collect();
        if self.is_system_mpi() {
            return folders;
        }
        let words = if self.word == "libfabric" {
            &["libfabric", "ofi"][..]
        } else {
            &[self.word]
        };
        let options = self
            .mpi
            .configure
            .iter()
            .flat_map(|line| line.split([' ', '\'']));
        let values = options
            .filter_map(|option| option.strip_prefix("--with-")?.split_once('='))
            .filter(|(word, _)| words.contains(word));
        let configured = values
            .map(|(_, value)| value)
            .filter(|value| value.starts_with('/') && *value != "/usr")
            .map(FilePath::from);
        // Vendors ship it inside the MPI's prefix (Intel MPI) or beside it (HPC-X, NVIDIA's SDK).
        let prefix = &self.mpi.prefix;
        let beside = (prefix.name() == "ompi").then(|| prefix.folder().child(self.word));
        let shipped = [
            prefix.child(self.word),
            prefix.child("opt/mpi").child(self.word),
        ]
        .into_iter()
        .chain(beside);
        folders.extend(
            configured
                .chain(shipped)
                .flat_map(|root| [root.child("lib"), root.child("lib64")]),
        );
        folders.extend(
            libraries[self.mpi.library]
                .real_path
                .iter()
                .map(FilePath::folder),
        );
        folders
    }
}
