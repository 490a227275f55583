//! Which MPIs and transports fail on pool memory.

use crate::diagnosis::Fix;
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Platform, Span};
use crate::facts::mpi::Family;
use crate::rules::gpu::case::{Case, Route, is_off, is_one};
use crate::rules::gpu::intent::{self, CRAY_SWITCH};
use crate::rules::gpu::stop_gap::{SMCUDA_IPC, STAGED, unconfirmed};

/// A layer that fails on pool memory.
pub struct Obstacle {
    pub span: Span,
    pub evidence: String,
    pub is_certain: bool,
    pub stop_gap: Option<Fix>,
}

pub fn obstacle(case: &Case, span: Span) -> Option<Obstacle> {
    let (facts, name) = (case.facts, case.mpi_name());
    let family = case
        .family()
        .filter(|_| case.program.platform == Platform::Cuda)?;
    let found = |evidence: String, is_certain, stop_gap| {
        Some(Obstacle {
            span,
            evidence,
            is_certain,
            stop_gap,
        })
    };
    let staging = |text: &str, changes: &[(&str, &str)]| {
        let changes = changes
            .iter()
            .map(|(name, value)| EnvChange::set(*name, value));
        Fix::environment(text, changes).cost(STAGED)
    };
    let is_cray_on = intent::has_gtl(facts)
        && (is_one(facts, CRAY_SWITCH) || intent::job_will_set_cray_switch(facts));
    let is_mpich_on =
        facts.gpu.mpi.is_built_in == Some(true) && !is_off(facts.settings.cvar("ENABLE_GPU"));
    let is_cray_known = !case.mpi_is_at_least(&[9]);
    match (family, span, case.route(span)) {
        (Family::Cray, ..) if !is_cray_on => None,
        (Family::Mpich | Family::Mvapich, ..) if !is_mpich_on => None,
        (_, _, Route::Ucx) => {
            let version = case
                .ucx_version()
                .filter(|_| facts.gpu.mpi.ucx.as_ref().is_some_and(|ucx| ucx.has_gpu))?;
            if !version.at_least(&[1, 14]) {
                let fix = staging(
                    "Keep UCX from mapping GPU memory",
                    &[
                        ("UCX_MEMTYPE_CACHE", "n"),
                        ("UCX_TLS", "^cuda_ipc,gdr_copy"),
                    ],
                );
                let evidence = format!(
                    "UCX {version} takes it for host memory or fails to map it; UCX 1.14 is the first that knows it"
                );
                let has_own_list = facts.settings.get("UCX_TLS").is_some();
                return found(
                    evidence,
                    true,
                    (!has_own_list).then(|| unconfirmed(case, fix)),
                );
            }
            let setting = facts
                .settings
                .get("UCX_CUDA_COPY_ASYNC_MEM_TYPE")
                .filter(|setting| setting.value == "cuda" && span == Span::OneNode)?;
            let fix = staging(
                "Go back to UCX's default",
                &[(&setting.variable, "cuda-managed")],
            );
            version.at_least(&[1, 18]).then_some(())?;
            found(
                format!("{setting} makes UCX ask for an IPC handle, which pool memory lacks"),
                false,
                Some(fix),
            )
        }
        (Family::Cray, Span::AcrossNodes, _) => found(
            format!(
                "{name} cannot register it with the network: \"cxil_map: write error\" in MPI_Irecv"
            ),
            is_cray_known,
            None,
        ),
        (Family::Cray, Span::OneNode, _)
            if !is_off(facts.settings.get("MPICH_GPU_IPC_ENABLED")) =>
        {
            let fix = unconfirmed(
                case,
                staging("Turn CUDA IPC off", &[("MPICH_GPU_IPC_ENABLED", "0")]),
            );
            // The reports are of the builds for Slingshot 11.
            let is_certain = is_cray_known && case.route(Span::AcrossNodes) != Route::Ucx;
            found(
                format!("{name} fails with \"cuIpcGetMemHandle: invalid argument\""),
                is_certain,
                Some(fix),
            )
        }
        (Family::OpenMpi, Span::OneNode, route) if case.uses_smcuda_ipc() => {
            let fix = staging(
                "Turn off CUDA IPC in Open MPI's smcuda transport",
                &[(SMCUDA_IPC, "0")],
            );
            // Open MPI 5.0.8 delivers it quietly on the simulated driver.
            let is_certain = route == Route::Own && !case.mpi_is_at_least(&[5]);
            found("the smcuda transport asks for an IPC handle, which pool memory lacks: \"cuIpcGetMemHandle failed\"".into(), is_certain, Some(fix))
        }
        (Family::Mpich, Span::OneNode, _) => {
            let threshold = facts
                .settings
                .cvar("CH4_IPC_GPU_P2P_THRESHOLD")
                .and_then(|setting| setting.value.parse::<u64>().ok());
            threshold
                .is_none_or(|bytes| bytes < 1 << 30)
                .then_some(())?;
            let changes = [
                ("MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD", "2147483647"),
                ("MPIR_CVAR_CH4_IPC_MAP_REPEAT_ADDR", "0"),
            ];
            let changes = &changes[..if case.mpi_is_at_least(&[4, 2]) { 2 } else { 1 }];
            let fix = unconfirmed(case, staging("Keep MPICH from using CUDA IPC", changes));
            found(
                format!(
                    "{name} asks for an IPC handle, which pool memory lacks, and fails in gpu_ipc_handle_create"
                ),
                true,
                Some(fix),
            )
        }
        _ => None,
    }
}
