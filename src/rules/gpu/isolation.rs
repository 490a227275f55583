//! Per-task GPU binding, which hides from a rank the GPUs that CUDA IPC must open.

use std::collections::BTreeSet;

use super::case::{Case, is_off, is_one};
use super::cause::{sentence, severity, with_failures};
use super::intent::{self, CRAY_SWITCH, Will};
use super::placement::by_host;
use super::stop_gap::{SMCUDA_IPC, STAGED};
use crate::diagnosis::{Diagnosis, Finding, Fix, FixKind};
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Memory, Seat, Span};
use crate::facts::launch::{LauncherKind, OptionRole};
use crate::facts::mpi::Family;
use crate::rules::ids;

/// The words by which Slurm will give each task its own GPUs.
pub fn per_rank_binding(case: &Case) -> Option<String> {
    let line = case.line().filter(|line| line.kind == LauncherKind::Srun)?;
    let directives = || line.origin.iter().flat_map(|origin| &origin.directives);
    let variable = |name| case.facts.environment.non_empty(name);
    let binding = line
        .value(OptionRole::GpuBind)
        .or(line.allocation_value(OptionRole::GpuBind))
        .or(variable("SLURM_GPU_BIND"));
    let shares = line
        .options()
        .chain(directives())
        .any(|option| option.words.concat().contains("allow-task-sharing"));
    if shares || binding.is_some_and(|binding| binding.ends_with("none")) {
        return None;
    }
    let per_task = directives()
        .filter(|option| matches!(option.role, OptionRole::GpusPerRank | OptionRole::GpuBind));
    let option = line
        .per_rank_gpu_options()
        .chain(per_task)
        .next()
        .map(|option| option.words.join(" "));
    option.or_else(|| variable("SLURM_GPUS_PER_TASK").map(|gpus| format!("--gpus-per-task={gpus}")))
}

pub fn judge(case: &Case, out: &mut Diagnosis) {
    let is_isolated = |seats: &Vec<&Seat>| {
        let uuids = |seat: &Seat| {
            seat.devices
                .iter()
                .map(|device| device.uuid.clone())
                .collect::<BTreeSet<_>>()
        };
        seats
            .windows(2)
            .any(|pair| uuids(pair[0]).is_disjoint(&uuids(pair[1])))
    };
    let was_isolated = by_host(case).values().any(is_isolated);
    let plain = case.table.failures(|cell| cell.memory == Memory::Plain);
    let fails_on_ipc = intent::claim(case.facts, case.program.platform) != Some(false)
        && !plain.is_empty()
        && plain.iter().all(|cell| cell.span == Span::OneNode);
    let failures = if was_isolated && fails_on_ipc {
        plain
    } else {
        Vec::new()
    };
    let is_cray_ipc = case.family() == Some(Family::Cray)
        && is_one(case.facts, CRAY_SWITCH)
        && !is_off(case.facts.settings.get("MPICH_GPU_IPC_ENABLED"));
    // Only a test under the job's own binding says anything about it.
    let passed = case.facts.job.is_some() && case.table.passed(Memory::Plain, Span::OneNode);
    let is_at_risk =
        (case.uses_smcuda_ipc() || is_cray_ipc) && case.spans.contains(&Span::OneNode) && !passed;
    let binding = per_rank_binding(case);
    if case.intent.will < Will::Maybe || failures.is_empty() && !(is_at_risk && binding.is_some()) {
        return;
    }
    let mut finding = Finding::new(ids::GPU_ISOLATION_BREAKS_IPC)
        .severity(severity(case.intent.will, !failures.is_empty()));
    if let Some(binding) = binding {
        finding = finding.evidence(format!(
            "{binding} gives each task its own GPU, and {} passes messages on a node by CUDA IPC",
            case.mpi_name()
        ));
    }
    finding = finding.evidence(if failures.is_empty() {
        "Where Slurm has ConstrainDevices=yes, large GPU messages will fail in cuIpcOpenMemHandle."
    } else {
        "Ranks on one node see different GPUs, and none of each other's."
    });
    let ipc_switch = if is_cray_ipc {
        Some("MPICH_GPU_IPC_ENABLED")
    } else {
        case.uses_smcuda_ipc().then_some(SMCUDA_IPC)
    };
    // Neither launch option is tried: each needs something of the program or of Slurm that we cannot see.
    let finding = with_failures(case, finding, &failures)
        .evidence(sentence(&case.intent.why))
        .fix(Fix::new(FixKind::Launch, "Use --gpus-per-node=N or add --gpu-bind=none, and select the device by local rank (LAMMPS: -k on g N)"))
        .fix(Fix::new(FixKind::Launch, "From Slurm 23.11, keep the binding and add --gres-flags=allow-task-sharing"))
        .fixes(ipc_switch.map(|switch| {
            Fix::environment("Turn CUDA IPC off", [EnvChange::set(switch, 0)]).cost(STAGED)
        }));
    out.add(finding);
}
