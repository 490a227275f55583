//! The MPI's Fortran wrapper, the compiler behind it, and its module.

use std::io::Read;
use std::time::Duration;

use super::elf::ElfFile;
use super::loader::Files;
use super::{child, system};
use crate::facts::fortran::{Compiler, Fortran, Module, Vendor};
use crate::facts::mpi::{Family, Mpi, OpenMpiFolders};
use crate::facts::{Facts, FilePath, Version};

/// What mpifort would run, read from its script or its data file.
struct Wrapper {
    compiler: String,
    module_folders: Vec<FilePath>,
    /// The variable that names another compiler.
    variable: &'static str,
}

pub fn gather(facts: &Facts, _files: &Files) -> Fortran {
    // Intel's and Cray's wrappers keep modules for several compilers and choose among them.
    let wrapper = |mpi: &Mpi| match (&mpi.open_mpi, mpi.family) {
        (Some(folders), _) => open_mpi_wrapper(mpi, folders),
        (None, Family::Mpich | Family::Mvapich) => mpich_wrapper(mpi),
        _ => None,
    };
    let Some((mpi, wrapper)) = facts.mpi().and_then(|mpi| Some((mpi, wrapper(mpi)?))) else {
        return Fortran::default();
    };
    let is_nvidias = Vendor::of_command(&wrapper.compiler) == Some(Vendor::Nvidia);
    Fortran {
        compiler: compiler(facts, &wrapper),
        module: wrapper
            .module_folders
            .iter()
            .find_map(|folder| module(folder.child("mpi.mod"))),
        has_working_directive: is_nvidias && has_working_directive(mpi),
        built_with: Some(wrapper.compiler),
    }
}

/// The first `NAME=value` line of a script or data file.
fn value_in<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        Some(
            line.strip_prefix(name)?
                .strip_prefix('=')?
                .trim()
                .trim_matches('"'),
        )
    })
}

fn open_mpi_wrapper(mpi: &Mpi, folders: &OpenMpiFolders) -> Option<Wrapper> {
    let names = [
        "mpifort-wrapper-data.txt",
        "mpifort.openmpi-wrapper-data.txt",
    ];
    let data = names
        .iter()
        .find_map(|name| system::read_text(folders.data.child(name)))?;
    let (include, lib) = (mpi.prefix.child("include"), folders.components.folder());
    let flags = value_in(&data, "compiler_flags")
        .unwrap_or_default()
        .split_whitespace()
        .filter_map(|flag| flag.strip_prefix("-I"));
    let expand = |folder: &str| {
        folder
            .replace("${includedir}", &include.to_string())
            .replace("${libdir}", &lib.to_string())
            .into()
    };
    Some(Wrapper {
        compiler: value_in(&data, "compiler")?.into(),
        module_folders: value_in(&data, "includedir")
            .into_iter()
            .chain(flags)
            .map(expand)
            .collect(),
        variable: "OMPI_FC",
    })
}

fn mpich_wrapper(mpi: &Mpi) -> Option<Wrapper> {
    let names = ["bin/mpifort.mpich", "bin/mpifort", "bin/mpif90"];
    let script = names
        .iter()
        .find_map(|name| system::read_text(mpi.prefix.child(name)))?;
    let expand = |folder: &str| folder.replace("${prefix}", &mpi.prefix.to_string()).into();
    Some(Wrapper {
        compiler: value_in(&script, "FC")?.into(),
        module_folders: ["modincdir", "includedir"]
            .iter()
            .filter_map(|name| value_in(&script, name))
            .map(expand)
            .collect(),
        variable: "MPICH_FC",
    })
}

fn compiler(facts: &Facts, wrapper: &Wrapper) -> Option<Compiler> {
    let chosen = facts.environment.non_empty(wrapper.variable);
    let command = chosen
        .unwrap_or(&wrapper.compiler)
        .split_whitespace()
        .next()?;
    let path = if command.contains('/') {
        Some(facts.directory.child(command)).filter(|path| system::is_executable(path))?
    } else {
        system::on_path(command, &facts.environment)?
    };
    let real = system::real_path(&path)?;
    let vendor = Vendor::of_command(&real.name()).or_else(|| Vendor::of_command(command));
    let release = || {
        gfortran_release(&real).or_else(|| {
            (!facts.request.files_only)
                .then(|| ask_release(facts, &path))
                .flatten()
        })
    };
    Some(Compiler {
        release: (vendor == Some(Vendor::Gnu)).then(release).flatten(),
        chosen_by: chosen.map(|_| wrapper.variable.into()),
        vendor,
        path,
    })
}

/// From the driver's name (`gfortran-12`), or from the one folder `gcc/TRIPLE/VERSION` that holds its compiler proper.
fn gfortran_release(driver: &FilePath) -> Option<u32> {
    if let Some(version) = Version::parse(
        driver
            .name()
            .split_once("gfortran")?
            .1
            .trim_start_matches('-'),
    ) {
        return Some(version.major());
    }
    // A script of that name may start any compiler.
    ElfFile::open(driver).ok()?;
    let within = |folder: FilePath| {
        system::names_in(&folder)
            .into_iter()
            .map(move |name| folder.child(&name))
    };
    let roots =
        ["libexec/gcc", "lib/gcc", "lib64/gcc"].map(|root| driver.folder().folder().child(root));
    let installed = roots
        .into_iter()
        .flat_map(within)
        .flat_map(within)
        .filter(|folder| folder.child("f951").exists());
    let mut releases = installed.filter_map(|folder| Some(Version::parse(&folder.name())?.major()));
    let first = releases.next()?;
    releases.all(|other| other == first).then_some(first)
}

fn ask_release(facts: &Facts, compiler: &FilePath) -> Option<u32> {
    let output = child::output(
        system::command(compiler, &facts.environment).arg("-dumpversion"),
        Duration::from_secs(3),
    )
    .ok()?;
    Some(Version::parse(output.stdout.trim())?.major())
}

fn module(path: FilePath) -> Option<Module> {
    let mut start = system::read_start(&path, 4096).ok()?;
    if start.starts_with(&[0x1f, 0x8b]) {
        let mut header = vec![0; 32];
        flate2::bufread::GzDecoder::new(&start[..])
            .read_exact(&mut header)
            .ok()?;
        start = header;
    }
    let text = String::from_utf8_lossy(&start);
    let format = text
        .strip_prefix("GFORTRAN module version '")
        .and_then(|rest| Some(Version::parse(rest)?.major()));
    let vendor = match start[..] {
        _ if format.is_some() => Vendor::Gnu,
        _ if text.trim_start_matches('\u{feff}').starts_with("!mod$") => Vendor::Llvm,
        [b'V', b'0'..=b'9', ..] => Vendor::Nvidia,
        [1..=31, 0, _, 0, ..] => Vendor::Intel,
        _ => return None,
    };
    Some(Module {
        path,
        vendor,
        format,
    })
}

/// FCFLAGS may have come from the environment, and then only ompi_info or the installed header tells.
fn has_working_directive(mpi: &Mpi) -> bool {
    let in_header = || {
        let header = system::read_text(mpi.prefix.child("include/openmpi/opal_config.h"))
            .unwrap_or_default();
        header
            .lines()
            .any(|line| line.contains("IGNORE_TKR_PREDECL") && line.contains("!DIR$"))
    };
    mpi.configure
        .as_ref()
        .is_some_and(|options| options.contains("-Mstandard"))
        || ElfFile::open(mpi.prefix.child("bin/ompi_info"))
            .is_ok_and(|info| info.has_text("-Mstandard"))
        || in_header()
}
