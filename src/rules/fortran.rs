//! Fortran modules that the wrapper's compiler cannot use.

use super::ids;
use crate::diagnosis::{Diagnosis, Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::fortran::Vendor;

/// gfortran's module versions with the releases that write each. Release 15 still reads version 15.
const FORMATS: [(u32, u32, &str); 3] = [
    (15, 16, "15 or later"),
    (8, 15, "8 to 14"),
    (5, 14, "5 to 7"),
];

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let found: Vec<_> = [module_mismatch(facts), nvfortran_generic_calls(facts)]
        .into_iter()
        .flatten()
        .collect();
    if found
        .iter()
        .any(|finding| finding.severity > Severity::Note)
    {
        out.area("fortran", "`use mpi` will not compile as it should");
    }
    out.findings.extend(found);
}

fn reads(release: u32, format: u32) -> Option<bool> {
    let (_, written, _) = FORMATS.iter().find(|(first, ..)| release >= *first)?;
    Some(format == *written || (*written, format) == (16, 15))
}

fn module_mismatch(facts: &Facts) -> Option<Finding> {
    let (module, compiler) = (
        facts.fortran.module.as_ref()?,
        facts.fortran.compiler.as_ref()?,
    );
    let vendor = compiler.vendor?;
    if vendor == module.vendor && reads(compiler.release?, module.format?)? {
        return None;
    }
    let writer = match module.format {
        Some(format) => {
            let releases = FORMATS
                .iter()
                .find(|(_, written, _)| *written == format)
                .map_or("of another age", |(.., releases)| releases);
            format!("gfortran {releases} (module version {format})")
        }
        None => module.vendor.to_string(),
    };
    let reader = compiler.release.map_or_else(
        || vendor.to_string(),
        |release| format!("gfortran {release}"),
    );
    let chosen = compiler
        .chosen_by
        .as_ref()
        .map(|variable| format!(", chosen by {variable}"))
        .unwrap_or_default();
    let uses_fortran = facts.libraries.loaded().any(|(_, library)| {
        ["libmpi_mpifh", "libmpifort", "libmpichfort"].contains(&library.stem())
    });
    let finding = Finding::new(ids::FORTRAN_MODULE_MISMATCH)
        // A job of a C program often runs without its compiler's module, and is none the worse.
        .severity(if uses_fortran || compiler.chosen_by.is_some() { Severity::Warning } else { Severity::Note })
        .evidence(format!("{} was written by {writer}", module.path.tidy()))
        .evidence(format!("mpifort runs {}{chosen}, which is {reader}", compiler.path))
        .evidence("Any source with `use mpi` will fail to compile; programs that are already built still run.")
        .fixes(compiler.chosen_by.as_ref().map(|variable| Fix::environment(format!("Unset {variable}, so that mpifort runs the same compiler that built this MPI"), [EnvChange::unset(variable)])))
        .fix(Fix::environment(format!("`module load` the matching compiler, {writer}"), []))
        .fix(Fix::rebuild(format!("Rebuild the MPI, or its Fortran modules, with {reader}")));
    Some(finding)
}

fn nvfortran_generic_calls(facts: &Facts) -> Option<Finding> {
    let mpi = facts.mpi().filter(|mpi| mpi.family.is_open_mpi())?;
    let compiler = facts
        .fortran
        .built_with
        .as_ref()
        .filter(|name| Vendor::of_command(name) == Some(Vendor::Nvidia))?;
    // The HPC SDK's own copies are built by NVIDIA for that compiler.
    let is_nvidias_own = mpi.prefix.iter().any(|part| part == "comm_libs");
    if mpi.version.as_ref()?.at_least(&[4, 1, 6])
        || facts.fortran.has_working_directive
        || is_nvidias_own
    {
        return None;
    }
    let finding = Finding::new(ids::NVFORTRAN_GENERIC_CALLS)
        .evidence(format!("{mpi} in {} was built with {compiler}, without FCFLAGS=-Mstandard", mpi.prefix))
        .evidence("A call such as mpi_bcast of a character or logical scalar will not compile: \"Could not resolve generic procedure\".");
    Some(finding)
}
