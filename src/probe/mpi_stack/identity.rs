//! Which files are an MPI, and whose. Symbols decide, because sonames are shared and renamed.

use super::{install_dirs, versions};
use crate::facts::libraries::{LibraryId, PROGRAM};
use crate::facts::mpi::{Abi, Family, Mpi};
use crate::facts::{Environment, FilePath, Version};
use crate::probe::elf::ElfFile;
use crate::probe::loader::Loader;

/// In load order, so the first is the one that calls reach.
pub fn mpis(loader: &Loader, environment: &Environment) -> Vec<Mpi> {
    let candidates: Vec<_> = loader
        .files
        .iter()
        .filter(|&(id, file)| implements_mpi(file, loader.libraries[id].stem()))
        .collect();
    // A profiler or an ILP64 layer defines the same names, and passes the calls on to an MPI that it needs.
    let is_layer = |id: LibraryId| {
        id != PROGRAM
            && candidates
                .iter()
                .any(|(other, _)| loader.libraries[id].needs.contains(other))
    };
    let mut found: Vec<_> = candidates
        .iter()
        .copied()
        .filter(|&(id, _)| !is_layer(id))
        .collect();
    if found.is_empty() {
        found.extend(
            loader
                .files
                .get(PROGRAM)
                .filter(|program| holds_mpi(program))
                .map(|program| (PROGRAM, program)),
        );
    }
    found
        .into_iter()
        .map(|(id, file)| describe(id, file, loader, environment))
        .collect()
}

fn implements_mpi(file: &ElfFile, stem: &str) -> bool {
    let is_named_so = stem.starts_with("libmpi") && !stem.starts_with("libmpiseq");
    let imports_profiling = || {
        file.imports()
            .iter()
            .any(|import| import.symbol.name == b"PMPI_Init")
    };
    file.exports("MPI_Init") && (file.exports("PMPI_Init") || is_named_so && !imports_profiling())
}

/// A statically linked MPI, as opposed to a program's own serial stubs.
fn holds_mpi(program: &ElfFile) -> bool {
    let imports_mpi = program
        .imports()
        .iter()
        .any(|import| import.symbol.name.starts_with(b"MPI_"));
    let has_symbol = || {
        program
            .static_symbols()
            .any(|symbol| symbol.is_defined && symbol.name == b"PMPI_Init")
    };
    let has_messages = || {
        program.has_text("MPIR_Init_thread") && program.has_text("MPIR_Err_")
            || program.has_text("ompi_mpi_init: %s failed")
    };
    !imports_mpi && (has_symbol() || has_messages())
}

fn describe(id: LibraryId, file: &ElfFile, loader: &Loader, environment: &Environment) -> Mpi {
    let (family, version) = family_and_version(file);
    let prefix = prefix_of(&file.real_path);
    let is_standard = file
        .dynamic
        .soname
        .as_ref()
        .is_some_and(|soname| soname.starts_with("libmpi_abi"));
    let runtime = loader
        .libraries
        .find("libopen-pal")
        .or_else(|| loader.libraries.find("libopen-orted-mpir"));
    let runtime = runtime
        .and_then(|(id, _)| loader.files.get(id))
        .filter(|_| family.is_open_mpi() && id != PROGRAM);
    Mpi {
        library: id,
        family,
        version,
        abi: match family {
            // MPICH 4.3's draft of the standard ABI lacks this function and has other constants.
            _ if is_standard => file.exports("MPI_Abi_get_version").then_some(Abi::Standard),
            Family::OpenMpi | Family::Spectrum => Some(Abi::OpenMpi),
            Family::Unknown => None,
            _ => Some(Abi::Mpich),
        },
        configure: configure(file, family, &prefix),
        device: family.is_mpich().then(|| device(file)).flatten(),
        launcher: None,
        open_mpi: runtime.map(|runtime| install_dirs::open_mpi(runtime, &prefix, environment)),
        prefix,
    }
}

pub(super) fn family_and_version(file: &ElfFile) -> (Family, Option<Version>) {
    let after = |marker: &str| {
        file.strings_with(marker)
            .find_map(|text| Version::parse(text.split(marker).nth(1)?.trim_start()))
    };
    let soname = file.dynamic.soname.as_deref().unwrap_or_default();
    let is_cray = ["cray", "gnu", "nvidia", "intel", "amd", "aocc"]
        .iter()
        .any(|name| soname.starts_with(&format!("libmpi_{name}")));
    if file.exports("ompi_mpi_comm_self")
        || file.exports("ompi_version_string")
        || file.has_text("ompi_mpi_init: %s failed")
    {
        let version = file
            .exported_text("ompi_version_string")
            .and_then(|text| Version::parse(&text));
        let family = if soname.starts_with("libmpi_ibm") || file.has_text("IBM Spectrum MPI") {
            Family::Spectrum
        } else {
            Family::OpenMpi
        };
        return (family, version.or_else(|| after("Open MPI v")));
    }
    if file.exports("I_MPI_Check_image_status") || file.has_text("Intel(R) MPI Library") {
        let year = || {
            versions::in_constants(file)
                .map(|(version, _)| version)
                .find(|version| version.major() > 2000)
        };
        return (Family::Intel, after("Intel(R) MPI Library").or_else(year));
    }
    if is_cray || file.has_text("CRAY MPICH") {
        let in_path = || {
            file.real_path.iter().rev().find_map(|part| {
                Version::parse(part.to_str()?).filter(|found| found.major() < 20 && part.len() > 4)
            })
        };
        return (Family::Cray, after("CRAY MPICH version").or_else(in_path));
    }
    let family = match () {
        () if file.has_text("MVAPICH") => Family::Mvapich,
        () if file.has_text("MPICH Version")
            || file.exports("MPII_Version_string")
            || file.exports("MPIR_Dup_fn") =>
        {
            Family::Mpich
        }
        () => return (Family::Unknown, None),
    };
    let exported = ["MPII_Version_string", "MPIR_Version_string"]
        .iter()
        .find_map(|name| Version::parse(&file.exported_text(name)?));
    // Newer releases hide the variable; its text stands next to the release date.
    let dated = || {
        versions::in_constants(file)
            .find(|(_, before)| versions::ends_in_year(before))
            .map(|(version, _)| version)
    };
    (
        family,
        exported.or_else(|| after("MPICH Version:")).or_else(dated),
    )
}

/// The folder above the nearest `lib` or `bin`.
pub(super) fn prefix_of(file: &FilePath) -> FilePath {
    let folder = file.folder();
    let marker = folder.ancestors().take(4).find(|part| {
        ["lib", "lib64", "bin"]
            .iter()
            .any(|name| part.ends_with(name))
    });
    marker.map_or_else(|| folder.clone(), |part| FilePath::from(part).folder())
}

fn configure(file: &ElfFile, family: Family, prefix: &FilePath) -> Option<String> {
    let options = |file: &ElfFile, marker: &str| {
        file.strings_with(marker)
            .find(|text| text.trim_start().starts_with(['-', '\'']))
    };
    let text = if family.is_open_mpi() {
        // Only ompi_info records them.
        options(&ElfFile::open(prefix.child("bin/ompi_info")).ok()?, "'--")
    } else {
        file.exported_text("MPII_Version_configure")
            .or_else(|| options(file, "--prefix="))
            .or_else(|| options(file, "--with-device"))
    };
    text.map(|text| text.trim().into())
}

fn device(file: &ElfFile) -> Option<String> {
    let named = |channel| {
        file.strings_with(channel)
            .find(|text| text.starts_with(channel) && text.len() < 24)
    };
    file.exported_text("MPII_Version_device")
        .or_else(|| named("ch4:"))
        .or_else(|| named("ch3:"))
}
