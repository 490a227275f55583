//! Memory from cudaMallocAsync, against what this MPI and its transport can take.

mod obstacle;
mod user;

use super::case::Case;
use super::cause::{sentence, severity, with_failures};
use super::intent::Will;
use super::stop_gap::keep_out_of_mpi;
use crate::diagnosis::{Diagnosis, Finding};
use crate::facts::gpu::{Cell, Memory, Platform};
use crate::rules::ids;
use crate::text::capitalised;
use obstacle::obstacle;
use user::{hidden_user, user};

pub fn judge(case: &Case, out: &mut Diagnosis) {
    let user = user(case);
    // Where plain memory fails too, the pool is not yet the problem.
    let failures = case.table.failures(|cell| {
        let plain = Cell {
            memory: Memory::Plain,
            ..*cell
        };
        cell.memory == Memory::Pool
            && case.table.passed(Memory::Plain, cell.span)
            && case.table.failures(|other| *other == plain).is_empty()
    });
    let obstacles = case
        .spans
        .iter()
        .filter(|&&span| !case.table.passed(Memory::Pool, span));
    let obstacles: Vec<_> = obstacles.filter_map(|&span| obstacle(case, span)).collect();
    let failures: Vec<_> = failures
        .into_iter()
        .filter(|cell| case.spans.contains(&cell.span))
        .collect();
    let Some(user) = user.or_else(|| hidden_user(case).filter(|_| !failures.is_empty())) else {
        return;
    };
    let is_idle_import = user.will < Will::Maybe && failures.is_empty();
    if case.intent.will < Will::Maybe
        || is_idle_import
        || obstacles.is_empty() && failures.is_empty()
    {
        let mut note = Finding::new(ids::USES_POOL_MEMORY)
            .evidence(user.evidence)
            .fixes(user.fixes.into_iter().filter(|fix| !fix.can_be_tried()));
        if case.program.platform == Platform::Rocm {
            note = note.title("The program allocates with hipMallocAsync");
        } else if user.will < Will::Yes {
            note = note.title("The program may allocate with cudaMallocAsync");
        }
        if case.intent.will < Will::Maybe {
            note = note.evidence(format!(
                "MPI does not see that memory: {}.",
                case.intent.why
            ));
        }
        return out.add(note);
    }
    // A Kokkos program keeps all its arrays in the pool, and is linked to a GPU-aware MPI to send them.
    let is_kokkos_default = user.will == Will::Yes && case.program.application.is_none();
    let will = if is_kokkos_default {
        Will::Yes
    } else {
        user.will.max(Will::Maybe).min(case.intent.will)
    };
    let is_certain = !failures.is_empty() || obstacles.iter().any(|obstacle| obstacle.is_certain);
    let mut finding = Finding::new(ids::POOL_MEMORY_IN_MPI)
        .title(format!(
            "{} cannot take memory from cudaMallocAsync",
            case.mpi_name()
        ))
        .severity(severity(will, is_certain))
        .evidence(user.evidence)
        .more_evidence(
            obstacles
                .iter()
                .map(|obstacle| capitalised(&format!("{}, {}", obstacle.span, obstacle.evidence))),
        );
    finding.evidence.dedup();
    let stop_gaps: Vec<_> = obstacles
        .iter()
        .filter_map(|obstacle| obstacle.stop_gap.clone())
        .collect();
    let mut finding = with_failures(case, finding, &failures)
        .evidence(if is_kokkos_default && case.intent.will == Will::Maybe {
            "The program is safe only if it copies its Views to the host before each MPI call."
                .into()
        } else {
            sentence(&case.intent.why)
        })
        .fixes(user.fixes)
        // A cure for one span is none for a job that has both.
        .fixes(
            stop_gaps
                .iter()
                .filter(|_| stop_gaps.len() == obstacles.len())
                .cloned(),
        )
        .fixes(keep_out_of_mpi(case));
    finding.fixes.dedup();
    out.add(finding);
}
