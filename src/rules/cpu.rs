//! Code for another CPU than the one that will run it.

use super::ids;
use crate::diagnosis::{Diagnosis, Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::cpu::{
    CpuCheck, Feature, FeatureUse, Features, FileCode, Reach, features_of_type, target_features,
};
use crate::facts::host::is_distributions;
use crate::facts::libraries::{LoadStage, PROGRAM};
use crate::facts::program::Machine;
use crate::text::{count, some_of};

/// With fewer, a file may be a few kernels and an integer fallback.
const MANY_FUNCTIONS: u64 = 20;
/// Kernels for one CPU lie together; what a compiler flag brings is everywhere.
const WIDE_SPREAD: u8 = 60;

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    if let Some(program) = facts
        .program
        .as_ref()
        .filter(|program| program.machine != Machine::X86_64)
    {
        return out.skip(
            "cpu",
            format!(
                "instructions are read only in x86-64 code, and this is {}",
                program.machine
            ),
        );
    }
    let target = match target_features(facts) {
        Ok(target) => target,
        Err(why) => return out.skip("cpu", why),
    };
    if facts.cpu.files.is_empty() {
        return;
    }
    let cpu = facts
        .request
        .cpu
        .as_ref()
        .filter(|name| name.len() < 40)
        .map_or_else(
            || {
                if facts.request.cpu.is_some() {
                    "the CPU of --cpu"
                } else {
                    "this host's CPU"
                }
                .to_owned()
            },
            |name| format!("the {name} CPU"),
        );
    let faults: Vec<_> = facts
        .cpu
        .files
        .iter()
        .filter_map(|file| Fault::in_file(facts, file, &target))
        .collect();
    match faults.iter().map(|fault| fault.severity).max() {
        Some(severity) if severity > Severity::Note => out.area(
            "cpu",
            format!("{} too new for {cpu}", count(faults.len(), "file")),
        ),
        _ => {
            let how = if facts
                .cpu
                .files
                .iter()
                .all(|file| file.decoded_bytes >= file.code_bytes / 2)
                || facts.request.deep
            {
                ""
            } else {
                " (sampled)"
            };
            out.area("cpu", format!("the code fits {cpu}{how}"));
        }
    }
    out.findings.extend(too_old(facts, faults, &target, &cpu));
    out.findings.extend(generic_target(facts, &target, &cpu));
}

struct Fault {
    severity: Severity,
    file: String,
    missing: Features,
    evidence: Vec<String>,
}

impl Fault {
    fn in_file(facts: &Facts, file: &FileCode, target: &Features) -> Option<Self> {
        let name = facts.libraries.short_name(file.library);
        let fault = |severity, missing, evidence| {
            Some(Self {
                severity,
                file: name.clone(),
                missing,
                evidence,
            })
        };
        let chain = facts.libraries.chain(file.library);
        if let Some(level) = file.needed_level.map(|level| format!("x86-64-v{level}")) {
            let missing = &features_of_type(&level).unwrap_or_default() - target;
            if !missing.is_empty() {
                return fault(
                    Severity::Error,
                    missing,
                    vec![format!(
                        "{chain}: its ISA note demands {level}, so the loader refuses it"
                    )],
                );
            }
        }
        let missing: Vec<_> = file
            .uses
            .iter()
            .filter(|used| !target.contains(&used.feature))
            .collect();
        let surest = missing.iter().max_by_key(|used| (used.reach, used.count))?;
        let (severity, reason) = weigh(facts, file, &missing)?;
        let mut evidence = vec![format!(
            "{chain}: {} such as {}; {reason}",
            count(
                surest.count as usize,
                &format!("{} instruction", surest.feature)
            ),
            surest.example
        )];
        evidence.extend(
            file.recorded_march
                .as_ref()
                .map(|march| format!("{name} was compiled with -march={march}")),
        );
        fault(
            severity,
            missing.iter().map(|used| used.feature).collect(),
            evidence,
        )
    }
}

/// How sure it is that the missing instructions run, and why. None where a CPU check may well guard them.
fn weigh(facts: &Facts, file: &FileCode, missing: &[&FeatureUse]) -> Option<(Severity, String)> {
    let reach = missing.iter().map(|used| used.reach).max()?;
    let by_flags = file
        .recorded_march
        .as_deref()
        .and_then(features_of_type)
        .is_some_and(|built| missing.iter().any(|used| built.contains(&used.feature)));
    let is_throughout = file.is_built_for_avx()
        && file.avx_functions >= MANY_FUNCTIONS
        && missing.iter().any(|used| used.spread >= WIDE_SPREAD);
    let error = |reason: &str| Some((Severity::Error, reason.to_owned()));
    match &file.cpu_check {
        _ if reach == Reach::Always => error("that one is in code that runs at every start"),
        CpuCheck::Absent if reach == Reach::Called || by_flags || is_throughout => {
            error("no run-time CPU check guards them")
        }
        CpuCheck::Absent => Some((
            Severity::Note,
            "no run-time CPU check guards them, but no call to them was found".into(),
        )),
        CpuCheck::Present(_) if by_flags || is_throughout && file.starts_with_avx() => {
            error("the whole file is compiled so, with no version for an older CPU")
        }
        CpuCheck::Present(_) if is_throughout => Some((
            Severity::Warning,
            "the whole file is compiled so, and fails unless its own CPU check guards all of it"
                .into(),
        )),
        CpuCheck::InCaller(caller)
            if is_throughout
                && !facts.libraries[file.library]
                    .stem()
                    .to_lowercase()
                    .contains("avx") =>
        {
            let caller = facts.libraries.short_name(*caller);
            Some((
                Severity::Warning,
                format!(
                    "the whole file is compiled so, and fails unless {caller} checks the CPU before each call"
                ),
            ))
        }
        _ => None,
    }
}

fn too_old(facts: &Facts, mut faults: Vec<Fault>, target: &Features, cpu: &str) -> Option<Finding> {
    let severity = faults.iter().map(|fault| fault.severity).max()?;
    faults.retain(|fault| fault.severity == severity);
    let missing: Features = faults
        .iter()
        .flat_map(|fault| fault.missing.iter().copied())
        .collect();
    let files = some_of(faults.iter().map(|fault| &fault.file), 3);
    let level = level_of(target);
    let outcome = (severity == Severity::Error).then(|| {
        "The program will not start, or will stop with \"Illegal instruction\" (SIGILL).".to_owned()
    });
    let finding = Finding::new(ids::CPU_TOO_OLD)
        .severity(severity)
        .title(format!("{files} {} {}, which {cpu} lacks", if faults.len() == 1 { "uses" } else { "use" }, some_of(&missing, 4)))
        .more_evidence(faults.into_iter().take(5).flat_map(|fault| fault.evidence).chain(outcome))
        .host_dependent(facts.request.cpu.is_none())
        .fix(Fix::rebuild(format!("Rebuild {files} from clean for this CPU type: -march={level} (NVHPC: -tp), not -march=native on another host")))
        .fix(Fix::launch("Run on nodes of the type that it was built for, for example with Slurm's --constraint", None::<String>));
    Some(finding)
}

/// The highest x86-64 level that a CPU reaches.
fn level_of(target: &Features) -> &'static str {
    let is_reached =
        |level: &&str| features_of_type(level).is_some_and(|needed| needed.is_subset(target));
    ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
        .into_iter()
        .find(is_reached)
        .unwrap_or("x86-64")
}

/// Only what the user is likely to have built: the program and the libraries that call MPI.
fn generic_target(facts: &Facts, target: &Features, cpu: &str) -> Option<Finding> {
    let is_generic = |file: &&FileCode| {
        let library = &facts.libraries[file.library];
        let calls_mpi = facts
            .stack
            .callers
            .iter()
            .any(|caller| caller.library == file.library);
        let is_own = file.library == PROGRAM || calls_mpi && library.stage == LoadStage::StartUp;
        let is_numerical = file.arithmetic >= 8 && file.arithmetic >= file.instructions / 40;
        is_own
            && is_numerical
            && file.avx_functions == 0
            && library
                .real_path
                .as_ref()
                .is_some_and(|path| !is_distributions(path))
    };
    // A wrapper that was not followed may choose another build.
    let file = facts
        .cpu
        .files
        .iter()
        .find(is_generic)
        .filter(|_| target.contains(&Feature::Avx) && facts.target.unfollowed.is_none())?;
    let name = facts.libraries.short_name(file.library);
    let march = if target.contains(&Feature::Avx2) {
        level_of(target)
    } else {
        "sandybridge"
    };
    let finding = Finding::new(ids::GENERIC_CPU_TARGET)
        .title(format!("{name} is numerical code without AVX, which {cpu} has"))
        .evidence(format!("{} of the {} instructions read are SSE arithmetic, and none is AVX", file.arithmetic, file.instructions))
        .more_evidence(file.recorded_march.as_ref().map(|march| format!("It was compiled with -march={march}")))
        .fix(Fix::rebuild(format!("Rebuild with -march={march} if every node has it; with NVHPC name the CPU in -tp, not px")));
    Some(finding)
}
