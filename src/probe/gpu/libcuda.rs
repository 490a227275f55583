//! Which libcuda.so.1 the program would get, and whether that is a driver or the toolkit's stub.

use crate::facts::gpu::Libcuda;
use crate::facts::libraries::{LibraryId, PROGRAM};
use crate::facts::{Facts, FilePath};
use crate::probe::elf::ElfFile;
use crate::probe::loader::Files;

/// `return 34` (CUDA_ERROR_STUB_LIBRARY) on x86-64 and on aarch64.
const STUB_BODIES: [&[u8]; 3] = [
    b"\xb8\x22\0\0\0\xc3",
    b"\xf3\x0f\x1e\xfa\xb8\x22\0\0\0\xc3",
    b"\x40\x04\x80\x52\xc0\x03\x5f\xd6",
];

pub fn find(facts: &Facts, files: &Files) -> Option<Libcuda> {
    let linked = facts.libraries.find("libcuda");
    if let Some((id, library)) = linked.filter(|(_, library)| !library.is_plugin_stage()) {
        return Some(describe(library.path.clone()?, Some(id), files.get(id)?));
    }
    // The CUDA runtime opens it by name. A stub is never in the system's folders, so they are left out.
    let program = &facts.libraries[PROGRAM];
    let rpath = program
        .rpath
        .iter()
        .filter(|_| program.runpath.is_empty())
        .cloned();
    let library_path = facts
        .environment
        .list("LD_LIBRARY_PATH")
        .map(|folder| facts.directory.child(folder));
    let is_static = !facts
        .libraries
        .iter()
        .any(|(_, library)| library.stem() == "libcudart");
    let runpath = program.runpath.iter().filter(|_| is_static).cloned();
    rpath.chain(library_path).chain(runpath).find_map(|folder| {
        let path = folder.child("libcuda.so.1");
        let file = ElfFile::open(&path).ok()?;
        Some(describe(path, None, &file))
    })
}

fn describe(path: FilePath, library: Option<LibraryId>, file: &ElfFile) -> Libcuda {
    let body = file
        .export("cuInit")
        .and_then(|symbol| file.at_address(symbol.address));
    let returns_34 = body.is_some_and(|body| STUB_BODIES.iter().any(|stub| body.starts_with(stub)));
    Libcuda {
        path,
        library,
        is_stub: returns_34 || file.real_path.folder().name() == "stubs",
        release: super::version_in_name(&file.real_path.name())
            .filter(|release| release.major() > 100),
    }
}
