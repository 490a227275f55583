//! Compilers, and the OpenMP and OpenACC runtimes in the process.

use crate::facts::libraries::PROGRAM;
use crate::facts::mpi::{OpenMpRuntime, OpenMpVendor, versioned};
use crate::facts::{FilePath, Version};
use crate::probe::elf::ElfFile;
use crate::probe::loader::Loader;
use crate::text;

pub fn openmp(loader: &Loader) -> Vec<OpenMpRuntime> {
    let runtime = |(library, file): (_, &ElfFile)| {
        let vendor = vendor(file)?;
        let is_nvidia = matches!(vendor, OpenMpVendor::Nvidia | OpenMpVendor::NvidiaOpenAcc);
        let folders = loader.libraries[library]
            .path
            .iter()
            .chain([&file.real_path])
            .filter(|_| is_nvidia);
        let mut libgomps = folders.map(|path| path.folder().child("libgomp.so.1").tidy());
        let is_not_gnu = |path: &FilePath| {
            ElfFile::open(path).is_ok_and(|other| self::vendor(&other) != Some(OpenMpVendor::Gnu))
        };
        Some(OpenMpRuntime {
            library,
            vendor,
            has_openacc_hook: file.exports("acc_register_library"),
            own_libgomp: libgomps.find(is_not_gnu),
        })
    };
    loader.files.iter().filter_map(runtime).collect()
}

fn vendor(file: &ElfFile) -> Option<OpenMpVendor> {
    let names = [
        file.real_path.name(),
        file.dynamic.soname.clone().unwrap_or_default(),
    ];
    let is_named = |starts: &[&str]| {
        names
            .iter()
            .any(|name| starts.iter().any(|start| name.starts_with(start)))
    };
    Some(match () {
        () if is_named(&["libacchost", "libaccapi"]) => OpenMpVendor::NvidiaOpenAcc,
        () if is_named(&["libnvomp"]) => OpenMpVendor::Nvidia,
        () if !file.exports("omp_get_num_threads") => return None,
        () if file.exports("__kmpc_fork_call") && is_named(&["libiomp5"]) => OpenMpVendor::Intel,
        () if file.exports("__kmpc_fork_call") => OpenMpVendor::Llvm,
        () if file.exports("GOMP_parallel_start") && file.has_text("libgomp: ") => {
            OpenMpVendor::Gnu
        }
        () => return None,
    })
}

/// The likeliest first: the start-up code adds a GCC line to every program.
pub fn compilers(loader: &Loader) -> Vec<String> {
    let libraries = &loader.libraries;
    let needed = || libraries[PROGRAM].needs.iter().map(|&id| &libraries[id]);
    let mut compilers = Vec::new();
    for (name, stems) in [
        (
            "NVHPC",
            &["libnvc", "libnvf", "libnvcpumath", "libacchost", "libpgc"][..],
        ),
        ("Intel", &["libimf", "libsvml", "libifcore"]),
    ] {
        if let Some(runtime) = needed().find(|library| stems.contains(&library.stem())) {
            let folders = runtime
                .real_path
                .iter()
                .flat_map(|path| path.iter().rev().skip(1));
            let release = folders
                .filter_map(|part| Version::parse(part.to_str().filter(|part| part.contains('.'))?))
                .next();
            compilers.push(versioned(name, release.as_ref()));
        }
    }
    let comment = loader
        .files
        .get(PROGRAM)
        .and_then(|file| file.section(".comment"))
        .unwrap_or_default();
    let lines: Vec<_> = comment
        .split(|&byte| byte == 0)
        .take(64)
        .map(text::from_bytes)
        .collect();
    for (name, marker) in [
        ("Intel", "Intel(R) oneAPI DPC++/C++ Compiler "),
        ("Clang", "clang version "),
        ("GCC", ") "),
    ] {
        let lines = lines
            .iter()
            .filter(|line| name != "GCC" || line.starts_with("GCC:"));
        let newest = lines
            .filter_map(|line| Version::parse(line.split_once(marker)?.1))
            .max();
        compilers.extend(newest.map(|version| format!("{name} {version}")));
    }
    compilers
}
