//! mpirun, mpiexec and mpicc: whose they are, without running them.

use super::identity::{family_and_version, prefix_of};
use crate::facts::launch::LauncherKind;
use crate::facts::mpi::{Family, Mpi, MpiTool, ToolKind};
use crate::facts::{Environment, FilePath, Version};
use crate::probe::elf::ElfFile;
use crate::probe::{launcher, system};

pub fn on_path(environment: &Environment) -> Vec<MpiTool> {
    let mut tools: Vec<MpiTool> = Vec::new();
    for (kind, name) in [
        (ToolKind::Mpirun, "mpirun"),
        (ToolKind::Mpiexec, "mpiexec"),
        (ToolKind::Mpicc, "mpicc"),
    ] {
        for path in system::all_on_path(name, environment) {
            let real_path = system::real_path(&path).unwrap_or_else(|| path.clone());
            match tools.iter().rfind(|tool| tool.real_path == real_path) {
                Some(known) if known.kind == kind => {}
                Some(known) => tools.push(MpiTool {
                    kind,
                    path,
                    ..known.clone()
                }),
                None => tools.push(identify_tool(&path, kind)),
            }
        }
    }
    tools
}

fn identify_tool(path: &FilePath, kind: ToolKind) -> MpiTool {
    let real_path = system::real_path(path).unwrap_or_else(|| path.clone());
    let prefix = prefix_of(&real_path);
    let is_of = |family: Family, other: Family| {
        family.is_open_mpi() && other.is_open_mpi() || family.is_mpich() && other.is_mpich()
    };
    let family = family_of(&real_path);
    // The library beside it knows the vendor and the version.
    let names = if family.is_open_mpi() {
        &["libmpi.so.40", "libmpi.so.20"][..]
    } else {
        &["libmpich.so.12", "libmpi.so.12", "libmpi.so.0"]
    };
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let libraries = ["lib", "lib64", &multiarch, "lib/release"].map(|folder| prefix.child(folder));
    let libraries = libraries
        .iter()
        .filter(|_| family != Family::Unknown)
        .flat_map(|folder| names.iter().map(|name| folder.child(name)));
    let mut described =
        libraries.filter_map(|path| Some(family_and_version(&ElfFile::open(path).ok()?)));
    let (family, version): (_, Option<Version>) = described
        .find(|&(other, _)| is_of(family, other))
        .unwrap_or((family, None));
    MpiTool {
        kind,
        path: path.clone(),
        real_path,
        family,
        version,
        prefix,
    }
}

fn family_of(tool: &FilePath) -> Family {
    let of_launcher = || match launcher::kind_of(tool).0 {
        LauncherKind::OpenMpi => Family::OpenMpi,
        LauncherKind::Hydra => Family::Mpich,
        _ => Family::Unknown,
    };
    if matches!(tool.name().as_str(), "mpiexec.gforker" | "mpirun_rsh") {
        return Family::Mpich;
    }
    if let Ok(file) = ElfFile::open(tool) {
        // Open MPI's mpicc is a program; the others' are scripts.
        let needs_open_mpi = file
            .dynamic
            .needed
            .iter()
            .any(|name| name.starts_with("libopen-"));
        return if needs_open_mpi || tool.name() == "opal_wrapper" {
            Family::OpenMpi
        } else {
            of_launcher()
        };
    }
    let script = system::read_text(tool).unwrap_or_default();
    if script.contains("I_MPI_") && script.contains("Intel") {
        Family::Intel
    } else if script.contains("MPICH_VERSION=") {
        Family::Mpich
    } else {
        of_launcher()
    }
}

/// The launcher installed with the MPI, or else one of the same release on PATH.
pub fn own_launcher(mpi: &Mpi, on_path: &[MpiTool]) -> Option<FilePath> {
    let names = match mpi.family {
        Family::OpenMpi | Family::Spectrum => &["mpirun.openmpi", "mpirun", "mpiexec"][..],
        Family::Cray => &[],
        _ => &["mpirun.mpich", "mpiexec.hydra", "mpiexec", "mpirun"],
    };
    let fits = |path: &FilePath| {
        let family = system::real_path(path)
            .filter(|real| system::is_executable(real))
            .map(|real| family_of(&real));
        family.is_some_and(|family| {
            family.is_open_mpi() == mpi.family.is_open_mpi()
                && (family != Family::Unknown || mpi.family == family)
        })
    };
    let installed = names
        .iter()
        .map(|name| mpi.prefix.child("bin").child(name))
        .find(fits);
    let is_same_release = |tool: &&MpiTool| {
        tool.kind != ToolKind::Mpicc
            && tool.family == mpi.family
            && tool.version.is_some()
            && tool.version == mpi.version
    };
    installed.or_else(|| {
        on_path
            .iter()
            .find(is_same_release)
            .map(|tool| tool.path.clone())
    })
}
