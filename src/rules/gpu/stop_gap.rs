//! Ways round a failing transfer that need no rebuild.

use super::case::Case;
use crate::diagnosis::{Fix, FixKind};
use crate::facts::environment::EnvChange;
use crate::facts::gpu::Application;
use crate::text;

pub const STAGED: &str = "large GPU messages are staged through host memory";
pub const SMCUDA_IPC: &str = "OMPI_MCA_btl_smcuda_use_cuda_ipc";

/// A change that nobody has confirmed. Our own model would bless it, so it is tried only beside a live test.
pub fn unconfirmed(case: &Case, fix: Fix) -> Fix {
    if !case.table.cells.is_empty() {
        return fix;
    }
    let changes = fix
        .env
        .iter()
        .map(|change| format!("{}={}", change.name, text::shell_word(&change.value)));
    let text = format!(
        "{} (not confirmed; test it on a GPU node): {}",
        fix.text,
        changes.collect::<Vec<_>>().join(" ")
    );
    Fix {
        text,
        env: Vec::new(),
        ..fix
    }
}

/// The application's own switch.
pub fn keep_out_of_mpi(case: &Case) -> Option<Fix> {
    let fix = match case.program.application.as_ref()? {
        Application::Lammps(_) => Fix::new(
            FixKind::Launch,
            "Without a rebuild: add `-pk kokkos gpu/aware off` to LAMMPS's arguments",
        ),
        Application::Gromacs { .. } => Fix::environment(
            "Keep GPU memory out of MPI",
            [EnvChange::set("GMX_DISABLE_DIRECT_GPU_COMM", 1)],
        ),
        Application::Amrex => Fix::new(
            FixKind::Launch,
            "Add amrex.use_gpu_aware_mpi=0 to the program's arguments",
        ),
    };
    Some(fix.cost("messages are staged through host memory"))
}
