//! Why an MPI cannot take even plain GPU memory.

use super::case::{Case, Route, is_off, is_one};
use super::cause::{Cause, sentence, severity, with_failures};
use super::intent::{self, CRAY_SWITCH, Will};
use super::{stop_gap, ucx};
use crate::diagnosis::{Diagnosis, Finding, Fix};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Application, Memory, Pattern, Platform, Span};
use crate::facts::mpi::Family;
use crate::rules::ids;

pub fn gtl_requested_but_missing(facts: &Facts) -> Option<Finding> {
    let mpi = facts.mpi().filter(|mpi| mpi.family == Family::Cray)?;
    let has_any_gtl = facts
        .libraries
        .iter()
        .any(|(_, library)| library.stem().starts_with("libmpi_gtl_"));
    if !is_one(facts, CRAY_SWITCH) || has_any_gtl {
        return None;
    }
    let finding = Finding::new(ids::CRAY_GTL_MISSING)
        .evidence(format!("{CRAY_SWITCH}=1, and no libmpi_gtl_cuda or libmpi_gtl_hsa is among the program's libraries"))
        .evidence(format!("{mpi} will abort in MPI_Init: \"GPU_SUPPORT_ENABLED is requested, but GTL library is not linked\"."));
    let switch_off = Fix::environment(
        "Switch Cray MPICH's GPU support off",
        [EnvChange::set(CRAY_SWITCH, 0)],
    );
    Some(match &facts.gpu.program {
        Some(program) => finding
            .fix(link_gtl(program.platform))
            .fix(switch_off.cost("the program must keep GPU memory out of MPI")),
        None => finding.fix(switch_off),
    })
}

fn link_gtl(platform: Platform) -> Fix {
    let (target, gtl) = match platform {
        Platform::Cuda => ("nvidia80", "cuda"),
        Platform::Rocm => ("amd-gfx90a", "hsa"),
    };
    Fix::rebuild(format!(
        "Load craype-accel-{target} (or the module for your GPU; or set CRAY_ACCEL_TARGET) and link again, so that \
         libmpi_gtl_{gtl} is linked; then run with {CRAY_SWITCH}=1"
    ))
}

/// Returns whether it found a cause that stands.
pub fn judge(case: &Case, out: &mut Diagnosis) -> bool {
    if out.has(&ids::CRAY_GTL_MISSING) {
        return true;
    }
    let causes = [in_mpi(case), ucx::cause(case)];
    let mut found = false;
    for cause in causes.into_iter().flatten() {
        let is_in_reach = |span| {
            cause
                .spans
                .iter()
                .any(|&own| case.route(own) == case.route(span))
        };
        let failures = case.table.failures(|cell| {
            cell.memory == Memory::Plain && cell.pattern == Pattern::Send && is_in_reach(cell.span)
        });
        let passed = [Span::OneNode, Span::AcrossNodes]
            .into_iter()
            .any(|span| is_in_reach(span) && case.table.passed(Memory::Plain, span));
        if cause.spans.is_empty() || failures.is_empty() && passed && !cause.escapes_worker {
            continue;
        }
        found = true;
        if case.intent.will != Will::NoByChoice {
            let severity = severity(case.intent.will, cause.is_certain || !failures.is_empty());
            let finding = with_failures(case, cause.finding, &failures);
            out.add(
                finding
                    .severity(severity)
                    .evidence(sentence(&case.intent.why)),
            );
        }
    }
    found
}

fn in_mpi(case: &Case) -> Option<Cause> {
    let (facts, name) = (case.facts, case.mpi_name());
    let family = case.family()?;
    let is_cuda = case.program.platform == Platform::Cuda;
    // Under Open MPI, a UCX with GPU modules carries device buffers whatever Open MPI was built with.
    let spans: Vec<_> = case
        .spans
        .iter()
        .copied()
        .filter(|&span| !family.is_open_mpi() || case.route(span) != Route::Ucx)
        .collect();
    let is_route_unknown = spans.iter().any(|&span| case.route(span) == Route::Unknown);
    let switch = |variable: &str, evidence: String| {
        let on = EnvChange::set(variable, 1);
        let finding = Finding::new(ids::GPU_SUPPORT_SWITCHED_OFF)
            .title(format!(
                "{name} has {} support, but it is switched off",
                case.program.platform
            ))
            .evidence(evidence)
            .fix(Fix::environment("Switch it on", [on]));
        Cause::new(finding, &spans).doubtful_if(is_route_unknown)
    };
    if facts.gpu.mpi.is_built_in == Some(false) {
        let finding = Finding::new(ids::MPI_NOT_GPU_AWARE)
            .title(format!(
                "{name} is not {}-aware: it was not built to take GPU memory",
                case.program.platform
            ))
            .evidence(&facts.gpu.mpi.witness);
        return Some(
            Cause::new(not_aware_fixes(case, finding), &spans).doubtful_if(is_route_unknown),
        );
    }
    match family {
        Family::OpenMpi => {
            let setting = facts
                .settings
                .mca("opal_cuda_support")
                .filter(|&setting| is_cuda && is_off(Some(setting)))?;
            Some(switch("OMPI_MCA_opal_cuda_support", setting.to_string()))
        }
        Family::Mpich => {
            let setting = facts
                .settings
                .cvar("ENABLE_GPU")
                .filter(|&setting| is_off(Some(setting)))?;
            Some(switch(&setting.variable, setting.to_string()))
        }
        Family::Mvapich
            if is_cuda && !case.mpi_is_at_least(&[3]) && !is_one(facts, "MV2_USE_CUDA") =>
        {
            Some(switch("MV2_USE_CUDA", "MV2_USE_CUDA is not 1".into()))
        }
        Family::Intel
            if is_cuda
                && facts
                    .environment
                    .get("I_MPI_OFFLOAD")
                    .is_none_or(|value| value == "0") =>
        {
            let evidence = "I_MPI_OFFLOAD is not on; only recent releases of Intel MPI take NVIDIA memory at all";
            let mut cause = switch("I_MPI_OFFLOAD", evidence.into()).doubtful_if(true);
            cause.finding.title = format!("{name} takes no GPU memory without I_MPI_OFFLOAD");
            cause.finding.fixes = cause
                .finding
                .fixes
                .into_iter()
                .map(|fix| stop_gap::unconfirmed(case, fix))
                .collect();
            Some(cause)
        }
        Family::Cray => cray(case).map(|finding| Cause::new(finding, &spans)),
        _ => None,
    }
}

fn not_aware_fixes(case: &Case, finding: Finding) -> Finding {
    let option = match (case.program.platform, case.family()) {
        (Platform::Cuda, _) => "--with-cuda (Spack: +cuda)",
        (Platform::Rocm, Some(Family::OpenMpi)) => {
            "--with-rocm, on a UCX built the same way (Spack: +rocm)"
        }
        (Platform::Rocm, _) => "--with-hip (Spack: +rocm)",
    };
    let finding = finding.fix(Fix::rebuild(format!(
        "Build against a GPU-aware MPI: your site's module, or one configured {option}"
    )));
    if case.intent.will < Will::Maybe {
        return finding;
    }
    finding.fix(stop_gap::keep_out_of_mpi(case).unwrap_or_else(|| {
        Fix::rebuild("Copy the data to host buffers before each MPI call")
            .cost("two more copies for each message")
    }))
}

fn cray(case: &Case) -> Option<Finding> {
    if !intent::has_gtl(case.facts) {
        let evidence = format!(
            "{}'s GTL for {} is not among the program's libraries",
            case.mpi_name(),
            case.program.platform
        );
        return Some(
            Finding::new(ids::CRAY_GTL_MISSING)
                .evidence(evidence)
                .fix(link_gtl(case.program.platform)),
        );
    }
    // LAMMPS reads the same switch, so it never meets this fault.
    let reads_switch = matches!(&case.program.application, Some(Application::Lammps(lammps)) if lammps.gate.is_some());
    let is_left_to_job = reads_switch && intent::job_will_set_cray_switch(case.facts);
    (!is_one(case.facts, CRAY_SWITCH) && !is_left_to_job).then(|| {
        Finding::new(ids::CRAY_GPU_SUPPORT_OFF).evidence(format!(
            "The program links the GTL, but {CRAY_SWITCH} is not 1"
        ))
    })
}
