//! How many ranks the job will have, and where, as far as the launch line or the allocation says.

use std::collections::BTreeSet;

use crate::facts::Facts;
use crate::facts::launch::{LaunchLine, LauncherKind, OptionRole, RankIdentity};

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

        let counts_daemons = is_in_step_of_daemons(facts);
        let task_variable = |name| variable(name).filter(|_| !counts_daemons);
        let (ranks_seen, nodes_seen) = seen(facts).filter(|_| counts_daemons).unzip();

        let hosts = line
            .and_then(|line| line.value(OptionRole::Hosts))
            .filter(|list| !list.contains('['))
            .map(|list| {
                let names: BTreeSet<_> =
                    list.split(',').map(|host| host.split(':').next()).collect();
                names.len() as u32
            });
        let allocated_nodes = asked(OptionRole::Nodes).or_else(|| variable("SLURM_JOB_NUM_NODES"));
        let tasks_per_node =
            asked(OptionRole::RanksPerNode).or_else(|| task_variable("SLURM_NTASKS_PER_NODE"));
        let allocated_tasks = asked(OptionRole::Ranks)
            .or_else(|| task_variable("SLURM_NTASKS"))
            .or_else(|| tasks_per_node?.checked_mul(allocated_nodes.unwrap_or(1)));
        let launcher = line.map(|line| line.kind);
        let is_local = launcher.is_some_and(is_mpirun)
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
            .or(nodes_seen)
            .or(allocated_nodes)
            .or((is_local && !is_in_job).then_some(1));
        let ranks = line
            .and_then(LaunchLine::ranks)
            .or(ranks_seen)
            .or(allocated_tasks);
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
        self.launcher.is_none_or(is_mpirun)
    }
}

fn is_mpirun(kind: LauncherKind) -> bool {
    matches!(kind, LauncherKind::OpenMpi | LauncherKind::Hydra)
}

/// mpirun starts one daemon a node with srun, and its ranks inherit the task counts of that step.
fn is_in_step_of_daemons(facts: &Facts) -> bool {
    // By the variables that start so: Slurm's alone tell of the step, even under another launcher.
    let launcher_by = |prefix| {
        let variable = |name: &str| {
            facts
                .environment
                .get(name)
                .filter(|_| name.starts_with(prefix))
                .map(String::from)
        };
        RankIdentity::from_variables(variable).map(|rank| rank.launcher)
    };
    // A preflight's ranks drop mpirun's own variables, so there the line tells.
    let of_job = facts
        .job
        .as_ref()
        .and(facts.launch.line.as_ref())
        .map(|line| line.kind);
    launcher_by("SLURM_") == Some(LauncherKind::Srun)
        && of_job.or_else(|| launcher_by("")).is_some_and(is_mpirun)
}

/// The ranks and nodes of a preflight in which every rank was heard.
fn seen(facts: &Facts) -> Option<(u32, u32)> {
    let run = facts.job.as_ref().and(facts.live.run())?;
    let hosts: BTreeSet<_> = run.ranks.iter().map(|rank| &rank.host).collect();
    (run.launched == Some(run.ranks.len()) && !hosts.is_empty())
        .then_some((run.ranks.len() as u32, hosts.len() as u32))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::facts::launch::LaunchedProgram;

    /// The ranks, nodes and ranks a node under `launcher`, in a step of two tasks on two nodes.
    fn counts(launcher: LauncherKind, mut facts: Value) -> [Option<u32>; 3] {
        facts["launch"] =
            json!({ "line": { "kind": launcher, "programs": [LaunchedProgram::default()] } });
        facts["environment"] = json!({
            "SLURM_STEP_ID": "0", "SLURM_PROCID": "1", "SLURM_JOB_NUM_NODES": "2",
            "SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1",
        });
        let plan = Plan::of(&serde_json::from_value(facts).unwrap());
        [plan.ranks, plan.nodes, plan.ranks_per_node]
    }

    #[test]
    fn the_daemons_of_mpirun_are_not_counted_as_ranks() {
        let job = |hosts: &[&str]| {
            let ranks: Vec<_> = hosts.iter().map(|host| json!({ "host": host })).collect();
            json!({ "job": {}, "live": { "ran": { "launched": ranks.len(), "ranks": ranks } } })
        };
        let mpirun = LauncherKind::Hydra;
        assert_eq!(
            counts(mpirun, job(&["a", "a", "a", "b", "b", "b"])),
            [6, 2, 3].map(Some)
        );
        assert_eq!(counts(mpirun, job(&["a", "a"])), [2, 1, 2].map(Some));
        assert_eq!(counts(mpirun, json!({ "job": {} })), [None, Some(2), None]);
    }

    #[test]
    fn the_tasks_of_any_other_step_are() {
        let tasks = [2, 2, 1].map(Some);
        assert_eq!(counts(LauncherKind::Srun, json!({ "job": {} })), tasks);
        // The shell of `srun --pty`, in which mpirun is yet to run.
        assert_eq!(counts(LauncherKind::Hydra, json!({})), tasks);
    }
}
