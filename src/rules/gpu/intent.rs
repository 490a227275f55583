//! Whether the application will hand GPU memory to MPI.

use super::case::{is_off, is_one, records};
use crate::facts::Facts;
use crate::facts::gpu::{Application, GpuProgram, Lammps, Platform, Record, Span};
use crate::facts::mpi::Family;
use crate::rules::settings::layers::mpi_major;

pub const CRAY_SWITCH: &str = "MPICH_GPU_SUPPORT_ENABLED";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Will {
    /// The user has said so, or there is nobody to send to.
    NoByChoice,
    /// It finds the MPI wanting, and stages through host memory.
    NoByItself,
    Maybe,
    Yes,
}

pub struct Intent {
    pub will: Will,
    pub why: String,
}

fn intent(will: Will, why: impl Into<String>) -> Intent {
    Intent {
        will,
        why: why.into(),
    }
}

pub fn decide(facts: &Facts, program: &GpuProgram, spans: &[Span]) -> Intent {
    if spans.is_empty() {
        return intent(Will::NoByChoice, "the job has one rank");
    }
    let lammps = match &program.application {
        Some(Application::Lammps(lammps)) => Some(lammps),
        _ => None,
    };
    if let Some(chosen) = lammps_choice(facts, lammps) {
        return chosen;
    }
    match (&program.application, lammps) {
        (_, Some(lammps)) => lammps_default(facts, program, lammps),
        (Some(Application::Gromacs { is_opt_in }), _) => gromacs(facts, program, *is_opt_in),
        _ => {
            let amrex = facts
                .arguments
                .iter()
                .rev()
                .find_map(|word| word.strip_prefix("amrex.use_gpu_aware_mpi="));
            match amrex {
                Some("0" | "false") => intent(Will::NoByChoice, "amrex.use_gpu_aware_mpi is off"),
                Some(_) => intent(
                    Will::Yes,
                    "amrex.use_gpu_aware_mpi is on, so it passes GPU memory to MPI",
                ),
                None if program.asks_mpi => by_claim(facts, program, "the program"),
                None => intent(
                    Will::Maybe,
                    "the files do not show whether the program passes GPU memory to MPI",
                ),
            }
        }
    }
}

/// What the MPI answers, or would answer, to MPIX_Query_cuda_support and its kin.
pub fn claim(facts: &Facts, platform: Platform) -> Option<bool> {
    let answered = records(facts).find_map(|(_, record)| match record {
        Record::Claim(answer) => Some(*answer),
        _ => None,
    });
    let mpi = facts.mpi()?;
    let is_open_mpi_5 = mpi_major(facts) >= Some(5);
    let switch = match mpi.family {
        Family::Cray => return answered.or(Some(is_one(facts, CRAY_SWITCH))),
        // Before 5 the answer is a compile-time constant.
        Family::OpenMpi if is_open_mpi_5 && platform == Platform::Cuda => {
            facts.settings.mca("opal_cuda_support")
        }
        Family::Mpich => facts.settings.cvar("ENABLE_GPU"),
        _ => None,
    };
    answered.or(facts
        .gpu
        .mpi
        .is_built_in
        .map(|is_built_in| is_built_in && !is_off(switch)))
}

fn by_claim(facts: &Facts, program: &GpuProgram, name: &str) -> Intent {
    match claim(facts, program.platform) {
        Some(true) => intent(
            Will::Yes,
            format!("{name} asks the MPI, is told yes, and passes it GPU memory"),
        ),
        Some(false) => intent(
            Will::NoByItself,
            format!("{name} asks the MPI, is told no, and stages through host memory"),
        ),
        None => intent(
            Will::Maybe,
            format!("{name} asks the MPI, whose answer is unknown"),
        ),
    }
}

/// The words that follow one of LAMMPS's options, up to the next option.
pub fn lammps_option<'a>(facts: &'a Facts, names: &[&str]) -> Option<Vec<&'a str>> {
    let mut found = None::<Vec<_>>;
    for (index, _) in facts
        .arguments
        .iter()
        .enumerate()
        .filter(|(_, word)| names.contains(&word.as_str()))
    {
        let words = facts.arguments[index + 1..]
            .iter()
            .take_while(|word| !word.starts_with('-'));
        found
            .get_or_insert_default()
            .extend(words.map(String::as_str));
    }
    found
}

/// The input script is read after the command line, so its word is the last.
fn lammps_choice(facts: &Facts, lammps: Option<&Lammps>) -> Option<Intent> {
    let mut words = lammps_option(facts, &["-pk", "-package"]).unwrap_or_default();
    words.extend(
        lammps
            .iter()
            .flat_map(|lammps| &lammps.package_words)
            .map(String::as_str),
    );
    let last = |keys: &[&str]| words.windows(2).rfind(|pair| keys.contains(&pair[0]));
    let aware = last(&["gpu/aware", "cuda/aware"]);
    let is_disabled = |pair: &&[&str]| matches!(pair[1], "off" | "no" | "false" | "0" | "host");
    let told = |pair: &[&str]| format!("LAMMPS is told `{}`", pair.join(" "));
    match aware
        .filter(is_disabled)
        .or(last(&["comm"]).filter(is_disabled))
    {
        Some(pair) => Some(intent(
            Will::NoByChoice,
            told(pair) + ", and stages through host memory",
        )),
        None => aware.map(|pair| intent(Will::Yes, told(pair) + ", and passes GPU memory to MPI")),
    }
}

fn lammps_default(facts: &Facts, program: &GpuProgram, lammps: &Lammps) -> Intent {
    if program.kokkos.is_none() {
        return intent(
            Will::NoByChoice,
            "without Kokkos, LAMMPS sends host memory only",
        );
    }
    let decided = match &lammps.gate {
        _ if program.asks_mpi => by_claim(facts, program, "LAMMPS"),
        Some(gate) if is_one(facts, gate) => intent(
            Will::Yes,
            format!("{gate}=1, so LAMMPS passes GPU memory to MPI"),
        ),
        Some(gate) if job_will_set_cray_switch(facts) => intent(
            Will::Yes,
            format!(
                "LAMMPS passes GPU memory to MPI once the job sets {gate}=1, as GPU jobs on a Cray do"
            ),
        ),
        Some(gate) => intent(
            Will::NoByItself,
            format!("{gate} is not 1, so LAMMPS stages through host memory"),
        ),
        None => intent(
            Will::Yes,
            "LAMMPS with Kokkos passes GPU memory to MPI by default",
        ),
    };
    let names_kokkos = facts
        .arguments
        .iter()
        .any(|word| matches!(word.as_str(), "-k" | "-kokkos" | "kk" | "kokkos"));
    // A script may keep its options in a variable that we could not resolve.
    let is_whole_line =
        !facts.arguments.is_empty() && !facts.arguments.iter().any(|word| word.contains('$'));
    if decided.will == Will::Yes && is_whole_line && !names_kokkos {
        return intent(
            Will::Maybe,
            "this line leaves Kokkos off; with `-k on`, LAMMPS passes GPU memory to MPI",
        );
    }
    decided
}

/// The GTL is linked and the switch is unset, but we have not seen the job that would set it.
pub fn job_will_set_cray_switch(facts: &Facts) -> bool {
    let has_script = facts
        .launch
        .line
        .as_ref()
        .is_some_and(|line| line.origin.is_some());
    has_gtl(facts)
        && facts.environment.get(CRAY_SWITCH).is_none()
        && !has_script
        && facts.job.is_none()
}

pub fn has_gtl(facts: &Facts) -> bool {
    let wanted = match facts.gpu.program.as_ref().map(|program| program.platform) {
        Some(Platform::Cuda) => "libmpi_gtl_cuda",
        Some(Platform::Rocm) => "libmpi_gtl_hsa",
        None => "libmpi_gtl_",
    };
    facts
        .libraries
        .iter()
        .any(|(_, library)| library.stem().starts_with(wanted))
}

fn gromacs(facts: &Facts, program: &GpuProgram, is_opt_in: bool) -> Intent {
    let is_set = |name| facts.environment.get(name).is_some();
    if is_set("GMX_DISABLE_DIRECT_GPU_COMM") {
        intent(
            Will::NoByChoice,
            "GMX_DISABLE_DIRECT_GPU_COMM is set, so GROMACS stages through host memory",
        )
    } else if is_opt_in && !is_set("GMX_ENABLE_DIRECT_GPU_COMM") {
        intent(
            Will::NoByChoice,
            "GMX_ENABLE_DIRECT_GPU_COMM is not set, so GROMACS stages through host memory",
        )
    } else if is_set("GMX_FORCE_GPU_AWARE_MPI") {
        intent(
            Will::Yes,
            "GMX_FORCE_GPU_AWARE_MPI is set, so GROMACS passes GPU memory to MPI",
        )
    } else if program.asks_mpi {
        by_claim(facts, program, "GROMACS")
    } else {
        intent(
            Will::NoByItself,
            "this GROMACS cannot ask its MPI, and stages through host memory",
        )
    }
}
