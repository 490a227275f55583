//! The ranks, nodes, CPUs and GPUs that a launch line asks for.

use super::option::last_value;
use super::{LaunchLine, LaunchOption, LaunchedProgram, LauncherKind, OptionRole};

impl LaunchLine {
    /// The ranks of all programs together, if the line gives every count.
    pub fn ranks(&self) -> Option<u32> {
        let count = |program: &LaunchedProgram| {
            last_value(program.options.iter(), OptionRole::Ranks)?
                .parse::<u32>()
                .ok()
        };
        let stated = if self
            .programs
            .iter()
            .any(|program| program.task_ranks.is_some())
        {
            self.programs.first().and_then(count)
        } else {
            self.programs
                .iter()
                .try_fold(0, |sum: u32, program| sum.checked_add(count(program)?))
        };
        stated.or_else(|| {
            self.nodes()?
                .checked_mul(self.ranks_per_node()?)
                .filter(|_| self.programs.len() == 1 && !self.has(OptionRole::Ranks))
        })
    }

    /// The number of nodes, on the line or in its allocation; of a range such as `2-4`, the least.
    pub fn nodes(&self) -> Option<u32> {
        let value = self
            .value(OptionRole::Nodes)
            .or_else(|| self.allocation_value(OptionRole::Nodes))?;
        value.split('-').next()?.parse().ok()
    }

    pub fn ranks_per_node(&self) -> Option<u32> {
        self.count(OptionRole::RanksPerNode)
            .or_else(|| match self.mapping()[..] {
                ["ppr", count, "node", ..] => count.parse().ok(),
                _ => None,
            })
    }

    pub fn cpus_per_rank(&self) -> Option<u32> {
        self.count(OptionRole::CpusPerRank).or_else(|| {
            self.mapping()
                .iter()
                .find_map(|field| field.to_ascii_lowercase().strip_prefix("pe=")?.parse().ok())
        })
    }

    /// The number in an option's value. Slurm lets a GPU type stand before it: `a100:4`.
    pub fn count(&self, role: OptionRole) -> Option<u32> {
        self.value(role)?.rsplit(':').next()?.parse().ok()
    }

    fn mapping(&self) -> Vec<&str> {
        self.value(OptionRole::Mapping)
            .map_or_else(Vec::new, |value| value.split([':', ',']).collect())
    }

    /// The options by which the launcher gives each rank its own GPUs.
    pub fn per_rank_gpu_options(&self) -> impl Iterator<Item = &LaunchOption> {
        let inherited = self
            .origin
            .iter()
            .filter(|_| self.kind == LauncherKind::Srun)
            .flat_map(|origin| &origin.directives);
        inherited
            .chain(self.options())
            .filter(|option| match option.role {
                OptionRole::GpusPerRank | OptionRole::RanksPerGpu | OptionRole::GpuBind => true,
                OptionRole::Resources => {
                    option.name == "tres-per-task"
                        && option.values.iter().any(|v| v.contains("gpu"))
                }
                _ => false,
            })
    }
}
