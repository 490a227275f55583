//! Transfers that failed although the files show no cause.

use super::case::{Case, Route, is_off};
use super::cause::{sentence, severity, with_failures};
use super::intent::{self, Will};
use super::stop_gap;
use super::table::Outcome;
use crate::diagnosis::{Diagnosis, Finding, Fix};
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Cell, Memory, Pattern, Size, Span};
use crate::facts::mpi::Family;
use crate::rules::ids;

pub fn judge(case: &Case, out: &mut Diagnosis) {
    if case.intent.will == Will::NoByChoice {
        return;
    }
    let failures = |memory, pattern| {
        case.table
            .failures(|cell| cell.memory == memory && cell.pattern == pattern)
    };
    let sends = failures(Memory::Plain, Pattern::Send);
    if !sends.is_empty() {
        if !out.has(&ids::GPU_ISOLATION_BREAKS_IPC) {
            out.add(plain(case, &sends));
        }
        return;
    }
    // The programs that we know reduce host memory only, and so does Kokkos unless told otherwise.
    let is_unknown = case.program.application.is_none();
    let possibly = |may: bool| {
        if may {
            case.intent.will.min(Will::Maybe)
        } else {
            Will::NoByItself
        }
    };
    let reductions = failures(Memory::Plain, Pattern::Allreduce);
    if !reductions.is_empty() {
        let is_switched_off = is_off(case.facts.settings.mca("opal_cuda_support"));
        let switch = Fix::environment(
            "Switch Open MPI's own CUDA support on",
            [EnvChange::set("OMPI_MCA_opal_cuda_support", 1)],
        );
        let finding = Finding::new(ids::GPU_TRANSFER_FAILED)
            .about("reduction")
            .title("MPI sends GPU memory but cannot reduce it")
            .severity(severity(
                possibly(is_unknown && case.facts.stack.calls("allreduce")),
                true,
            ))
            .fixes(is_switched_off.then_some(switch))
            .fix(Fix::rebuild(
                "Give reductions host buffers, or use an MPI that is itself built with CUDA",
            ));
        out.add(
            with_failures(case, finding, &reductions)
                .evidence("It matters if the program passes GPU memory to a reduction."),
        );
    }
    let managed = failures(Memory::Managed, Pattern::Send);
    if !managed.is_empty() {
        let switch = Fix::environment(
            "Switch support for it on",
            [EnvChange::set(
                "MPICH_GPU_MANAGED_MEMORY_SUPPORT_ENABLED",
                1,
            )],
        );
        let may_use = is_unknown && case.program.may_use_managed && case.program.kokkos.is_none();
        let finding = Finding::new(ids::GPU_TRANSFER_FAILED)
            .about("managed")
            .title("Managed memory did not pass through MPI")
            .severity(severity(possibly(may_use), true))
            .fixes((case.family() == Some(Family::Cray)).then_some(switch))
            .fix(Fix::rebuild(
                "Allocate the buffers that go to MPI with cudaMalloc",
            ));
        out.add(
            with_failures(case, finding, &managed)
                .evidence("It matters if the program passes memory from cudaMallocManaged to MPI."),
        );
    }
}

fn plain(case: &Case, failures: &[Cell]) -> Finding {
    let is_fatal = failures
        .iter()
        .any(|cell| !matches!(case.table.cells.get(cell), Some(Outcome::Printed(_))));
    let only = |span, size| {
        failures
            .iter()
            .all(|cell| cell.span == span && cell.size == size)
    };
    let finding = if intent::claim(case.facts, case.program.platform) == Some(false)
        && case.route(failures[0].span) != Route::Ucx
    {
        Finding::new(ids::MPI_NOT_GPU_AWARE).evidence(format!(
            "{} itself says that it has no CUDA support",
            case.mpi_name()
        ))
    } else if only(Span::AcrossNodes, Size::Small) && case.facts.gpu.node.has_adapter("cxi") {
        Finding::new(ids::GDRCOPY_FAILED)
    } else {
        let cache = Fix::environment(
            "Turn off UCX's memory-type cache",
            [EnvChange::set("UCX_MEMTYPE_CACHE", "n")],
        );
        let ipc = Fix::environment(
            "Turn off CUDA IPC",
            [EnvChange::set(stop_gap::SMCUDA_IPC, 0)],
        );
        Finding::new(ids::GPU_TRANSFER_FAILED)
            .fixes(
                (case.route(failures[0].span) == Route::Ucx)
                    .then(|| cache.cost("a little latency on each message")),
            )
            .fixes(
                (case.uses_smcuda_ipc() && failures.iter().all(|cell| cell.span == Span::OneNode))
                    .then(|| ipc.cost(stop_gap::STAGED)),
            )
            .fixes(stop_gap::keep_out_of_mpi(case))
            .fix(Fix::administrator(
                "Send the output of `mpidoctor bundle` to your site's support",
            ))
    };
    with_failures(case, finding, failures)
        .severity(severity(case.intent.will, is_fatal))
        .evidence(sentence(&case.intent.why))
}
