//! A process's place in its job, as its launcher's variables tell it.

use serde::{Deserialize, Serialize};

use super::line::LauncherKind;

/// What the launcher says of one process. MPI may disagree: that is how singletons show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RankIdentity {
    pub launcher: LauncherKind,
    pub rank: u32,
    pub size: Option<u32>,
    pub local_rank: Option<u32>,
    pub local_size: Option<u32>,
}

impl RankIdentity {
    /// Reads the variables that `variable` looks up. `None` for a process that no launcher started,
    /// such as a batch script or the shell of an allocation.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<u32>().ok();
        let first = |names: &[&str]| names.iter().find_map(|name| number(name));
        let identity =
            |launcher, rank: &[&str], size: &[&str], local_rank: &[&str], local_size: &[&str]| {
                Some(Self {
                    launcher,
                    rank: first(rank)?,
                    size: first(size),
                    local_rank: first(local_rank),
                    local_size: first(local_size),
                })
            };
        // Under an mpirun in an allocation, the scheduler's variables describe its helper daemons. So it comes first.
        let open_mpi = || {
            identity(
                LauncherKind::OpenMpi,
                &["OMPI_COMM_WORLD_RANK"],
                &["OMPI_COMM_WORLD_SIZE"],
                &["OMPI_COMM_WORLD_LOCAL_RANK"],
                &["OMPI_COMM_WORLD_LOCAL_SIZE"],
            )
        };
        let hydra = || {
            number("MPI_LOCALRANKID")?;
            identity(
                LauncherKind::Hydra,
                &["PMI_RANK", "PMI_ID"],
                &["PMI_SIZE"],
                &["MPI_LOCALRANKID"],
                &["MPI_LOCALNRANKS"],
            )
        };
        let flux = || {
            identity(
                LauncherKind::Flux,
                &["FLUX_TASK_RANK"],
                &["FLUX_JOB_SIZE"],
                &["FLUX_TASK_LOCAL_ID"],
                &[],
            )
        };
        let srun = || {
            // The highest step ids are those of the batch script and of salloc's shell.
            first(&["SLURM_STEP_ID", "SLURM_STEPID"]).filter(|&step| step < 0xffff_fff0)?;
            let place = identity(
                LauncherKind::Srun,
                &["SLURM_PROCID"],
                &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"],
                &["SLURM_LOCALID"],
                &[],
            )?;
            let local_size = variable("SLURM_STEP_TASKS_PER_NODE")
                .zip(number("SLURM_NODEID"))
                .and_then(|(list, node)| tasks_on_node(&list, node));
            Some(Self {
                local_size,
                ..place
            })
        };
        // Slurm's cray_shasta plugin sets PALS's variables too.
        let pals = || {
            identity(
                LauncherKind::Pals,
                &["PALS_RANKID"],
                &["PMI_SIZE"],
                &["PALS_LOCAL_RANKID"],
                &["PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"],
            )
        };
        let other = || {
            identity(
                LauncherKind::Unknown,
                &["MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"],
                &["MV2_COMM_WORLD_SIZE", "PMI_SIZE"],
                &["MV2_COMM_WORLD_LOCAL_RANK"],
                &["MV2_COMM_WORLD_LOCAL_SIZE"],
            )
        };
        open_mpi()
            .or_else(hydra)
            .or_else(flux)
            .or_else(srun)
            .or_else(pals)
            .or_else(other)
    }
}

/// Entry `node` of a list such as `4(x2),3`.
fn tasks_on_node(list: &str, node: u32) -> Option<u32> {
    let tasks = *crate::hostlist::repeated_counts(list)?.get(node as usize)?;
    tasks.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str) -> Option<(LauncherKind, u32, [Option<u32>; 3])> {
        let find = |name: &str| {
            variables
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        RankIdentity::from_variables(find).map(|id| {
            (
                id.launcher,
                id.rank,
                [id.size, id.local_rank, id.local_size],
            )
        })
    }

    const STEP: &str = "SLURM_STEP_ID=0 SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=1 SLURM_NODEID=2 \
                        SLURM_STEP_TASKS_PER_NODE=4(x2),3";

    #[test]
    fn srun_gives_the_local_size_as_a_list() {
        assert_eq!(
            read(STEP),
            Some((LauncherKind::Srun, 9, [Some(11), Some(1), Some(3)]))
        );
    }

    #[test]
    fn an_mpirun_outranks_the_step_of_its_daemons() {
        let hydra = format!("{STEP} PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2");
        assert_eq!(
            read(&hydra),
            Some((LauncherKind::Hydra, 3, [Some(4), Some(1), Some(2)]))
        );
    }

    #[test]
    fn a_batch_script_and_an_interactive_shell_are_no_ranks() {
        assert_eq!(read("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_LOCALID=0"), None);
        assert_eq!(
            read("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290"),
            None
        );
    }
}
