//! How many ranks the job will have, and where, as far as the launch line or the allocation says.

use crate::facts::Facts;
use crate::facts::launch::{LaunchLine, LauncherKind, OptionRole};

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// None without a launch line.
    pub launcher: Option<LauncherKind>,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    /// On the fullest node, at least.
    pub ranks_per_node: Option<u32>,
    /// The tasks that the batch script or the allocation asks for.
    pub allocated_tasks: Option<u32>,
}

impl Plan {
    pub fn of(facts: &Facts) -> Self {
        let line = facts.launch.line.as_ref();
        // A script or an salloc makes an allocation of its own, whatever we are in now.
        let asked = |role| {
            line?
                .allocation_value(role)?
                .split('-')
                .next()?
                .parse::<u32>()
                .ok()
        };
        let has_own_allocation = [
            OptionRole::Ranks,
            OptionRole::Nodes,
            OptionRole::RanksPerNode,
            OptionRole::CpusPerRank,
        ]
        .into_iter()
        .any(|role| asked(role).is_some());
        let variable = |name: &str| {
            facts
                .environment
                .get(name)
                .filter(|_| !has_own_allocation)?
                .parse::<u32>()
                .ok()
        };

        let hosts = line
            .and_then(|line| line.value(OptionRole::Hosts))
            .filter(|list| !list.contains('['))
            .map(|list| {
                let names: std::collections::BTreeSet<_> =
                    list.split(',').map(|host| host.split(':').next()).collect();
                names.len() as u32
            });
        let allocated_nodes = asked(OptionRole::Nodes).or_else(|| variable("SLURM_JOB_NUM_NODES"));
        let tasks_per_node =
            asked(OptionRole::RanksPerNode).or_else(|| variable("SLURM_NTASKS_PER_NODE"));
        let allocated_tasks = asked(OptionRole::Ranks)
            .or_else(|| variable("SLURM_NTASKS"))
            .or_else(|| tasks_per_node?.checked_mul(allocated_nodes.unwrap_or(1)));
        let launcher = line.map(|line| line.kind);
        let is_local = matches!(launcher, Some(LauncherKind::OpenMpi | LauncherKind::Hydra))
            && !has_own_allocation
            && line.is_some_and(|line| {
                !line.has(OptionRole::HostFile) && !line.has(OptionRole::Hosts)
            });
        let is_in_job = facts
            .host
            .scheduler
            .as_ref()
            .is_some_and(|scheduler| scheduler.job.is_some());
        let nodes = line
            .and_then(LaunchLine::nodes)
            .or(hosts)
            .or(allocated_nodes)
            .or((is_local && !is_in_job).then_some(1));
        let ranks = line.and_then(LaunchLine::ranks).or(allocated_tasks);
        let stated = line.and_then(LaunchLine::ranks_per_node);
        let ranks_per_node = stated
            .or_else(|| Some(ranks?.div_ceil(nodes.filter(|&nodes| nodes > 0)?)))
            .or(tasks_per_node);
        Self {
            launcher,
            ranks,
            nodes,
            ranks_per_node,
            allocated_tasks,
        }
    }

    /// mpirun fills the first node's slots before it takes another.
    pub fn spans_nodes(&self) -> bool {
        let fills_allocation = self.launcher == Some(LauncherKind::Srun)
            || self
                .ranks
                .zip(self.allocated_tasks)
                .is_none_or(|(ranks, tasks)| ranks >= tasks);
        self.nodes.is_some_and(|nodes| nodes > 1) && self.ranks != Some(1) && fills_allocation
    }

    /// The MPI's own launcher starts the ranks, or no line says otherwise.
    pub fn may_use_mpirun(&self) -> bool {
        matches!(
            self.launcher,
            None | Some(LauncherKind::OpenMpi | LauncherKind::Hydra)
        )
    }
}
