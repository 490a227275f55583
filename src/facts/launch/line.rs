//! A launch line taken apart: the launcher, its options, and each program with the wrappers before it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::facts::environment::EnvChange;

/// The family of a launcher, which decides its options and how it introduces ranks to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LauncherKind {
    Srun,
    OpenMpi,
    /// The mpiexec of MPICH, MVAPICH and Intel MPI.
    Hydra,
    Pals,
    Flux,
    #[default]
    Unknown,
}

impl fmt::Display for LauncherKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Srun => "Slurm's srun",
            Self::OpenMpi => "Open MPI's mpirun",
            Self::Hydra => "Hydra",
            Self::Pals => "Cray PALS",
            Self::Flux => "Flux",
            Self::Unknown => "an unknown launcher",
        })
    }
}

/// What an option means, however its launcher spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptionRole {
    Ranks,
    Nodes,
    RanksPerNode,
    CpusPerRank,
    /// Which PMI server the launcher offers: srun's `--mpi`, PALS's `--pmi`.
    Pmi,
    Hosts,
    HostFile,
    CpuBind,
    /// How ranks are dealt out: `--map-by`, `--distribution`.
    Mapping,
    Oversubscribe,
    /// GPUs for the whole job.
    Gpus,
    GpusPerNode,
    GpusPerRank,
    RanksPerGpu,
    GpuBind,
    /// Slurm's `--gres` and `--tres-per-task`, which may name GPUs.
    Resources,
    /// Sets variables or MCA parameters for the ranks of every program.
    Variable,
    /// Sets variables for the ranks of the program that it stands before.
    LocalVariable,
    /// Slurm's `--export`.
    Export,
    WorkingDirectory,
    /// Names a file that lists the programs.
    ProgramFile,
    Container,
    /// Redirects input or output, writes a file, or attaches a tool. A rebuilt line leaves it out.
    Redirection,
    Other,
}

/// One option of a launcher or wrapper.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchOption {
    pub role: OptionRole,
    /// Without dashes, and in full where the line abbreviates it.
    pub name: String,
    pub values: Vec<String>,
    /// As written. Of a cluster such as `-ln4`, each option has its own words.
    pub words: Vec<String>,
    pub variables: Vec<EnvChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WrapperKind {
    /// `env`, or bare assignments.
    Environment,
    /// `numactl`, `taskset` and the like.
    Binding,
    /// `time`, `nice` and others that change nothing that MPI sees.
    Plain,
    /// A script that ends by running its arguments. It may set anything.
    Script,
    /// A profiler or debugger. It writes files, so a rebuilt line leaves it out.
    Tool,
    /// `salloc` before the launcher.
    Allocation,
    Container,
}

/// A command that starts the rest of the line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wrapper {
    pub kind: WrapperKind,
    pub command: String,
    pub options: Vec<LaunchOption>,
    /// What follows the options: `env`'s assignments, `taskset`'s mask, a container's image.
    pub operands: Vec<String>,
}

/// One program of a line, with the options and wrappers that stand before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchedProgram {
    pub options: Vec<LaunchOption>,
    pub wrappers: Vec<Wrapper>,
    /// The word that names the program, as written.
    pub program: String,
    pub arguments: Vec<String>,
    /// Its ranks in srun's `--multi-prog` file, such as `0-3,7`.
    pub task_ranks: Option<String>,
}

/// A whole launch line. Counts are those that the line itself states.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchLine {
    pub words: Vec<String>,
    pub kind: LauncherKind,
    /// What stands before the launcher.
    pub prefix: Vec<Wrapper>,
    /// Where the launcher stands in `words`.
    pub launcher_at: usize,
    /// `srun`, `flux run`; of an unknown launcher, everything up to the program.
    pub launcher: Vec<String>,
    /// At least one. The first holds the options for the whole job.
    pub programs: Vec<LaunchedProgram>,
    /// Where a batch script has it.
    pub origin: Option<ScriptOrigin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptOrigin {
    /// `job.sbatch:12`.
    pub place: String,
    /// The script's `#SBATCH` options.
    pub directives: Vec<LaunchOption>,
    /// The `ulimit` and `limit` commands before it, with `?` for a word that is unknown.
    #[serde(default)]
    pub limits: Vec<Vec<String>>,
}

impl LaunchLine {
    /// The launcher's options, of every program.
    pub fn options(&self) -> impl DoubleEndedIterator<Item = &LaunchOption> {
        self.programs.iter().flat_map(|program| &program.options)
    }

    pub fn has(&self, role: OptionRole) -> bool {
        self.options().any(|option| option.role == role)
    }

    /// The value of the last option with this role.
    pub fn value(&self, role: OptionRole) -> Option<&str> {
        last_value(self.options(), role)
    }

    /// What the line's `salloc` or its script's `#SBATCH` lines ask for under this role.
    pub fn allocation_value(&self, role: OptionRole) -> Option<&str> {
        let directives = self.origin.iter().flat_map(|origin| &origin.directives);
        let salloc = self
            .prefix
            .iter()
            .filter(|wrapper| wrapper.kind == WrapperKind::Allocation);
        last_value(
            directives.chain(salloc.flat_map(|wrapper| &wrapper.options)),
            role,
        )
    }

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

    /// The words that put `program` in a container, whose files are not this host's.
    pub fn container_of(&self, program: &LaunchedProgram) -> Option<String> {
        let by_wrapper = self
            .prefix
            .iter()
            .chain(&program.wrappers)
            .find(|w| w.kind == WrapperKind::Container);
        by_wrapper
            .map(|wrapper| wrapper.command.clone())
            .or_else(|| {
                let option = self
                    .options()
                    .find(|option| option.role == OptionRole::Container)?;
                Some(option.words.join(" "))
            })
    }

    /// What the line sets for the launcher itself.
    pub fn launcher_variables(&self) -> Vec<EnvChange> {
        self.prefix.iter().flat_map(Wrapper::variables).collect()
    }

    /// What the line sets for the ranks of `program`, weakest first. MCA parameters appear as their variables.
    pub fn variables_of(&self, program: &LaunchedProgram) -> Vec<EnvChange> {
        let global = self
            .options()
            .filter(|option| option.role != OptionRole::LocalVariable);
        let local = program
            .options
            .iter()
            .filter(|option| option.role == OptionRole::LocalVariable);
        let mut variables = self.launcher_variables();
        variables.extend(
            global
                .chain(local)
                .flat_map(|option| option.variables.iter().cloned()),
        );
        variables.extend(program.wrappers.iter().flat_map(Wrapper::variables));
        variables
    }

    /// The first program with this word.
    pub fn program(&self, word: &str) -> Option<&LaunchedProgram> {
        self.programs
            .iter()
            .find(|program| {
                program.program.trim_start_matches("./") == word.trim_start_matches("./")
            })
            .or(self.programs.first())
    }

    /// Where the line starts `program`, if it says.
    pub fn working_directory_of<'a>(&'a self, program: &'a LaunchedProgram) -> Option<&'a str> {
        last_value(program.options.iter(), OptionRole::WorkingDirectory).or_else(|| {
            last_value(
                self.programs.first()?.options.iter(),
                OptionRole::WorkingDirectory,
            )
        })
    }
}

fn last_value<'a>(
    options: impl DoubleEndedIterator<Item = &'a LaunchOption>,
    role: OptionRole,
) -> Option<&'a str> {
    options
        .rev()
        .find(|option| option.role == role)?
        .values
        .first()
        .map(String::as_str)
}

impl Wrapper {
    pub fn variables(&self) -> Vec<EnvChange> {
        let by_option = self
            .options
            .iter()
            .flat_map(|option| option.variables.iter().cloned());
        let assignments = self
            .operands
            .iter()
            .filter(|_| self.kind == WrapperKind::Environment);
        by_option
            .chain(assignments.filter_map(|word| assignment(word)))
            .collect()
    }
}

/// Reads `NAME=value`.
pub fn assignment(word: &str) -> Option<EnvChange> {
    let (name, value) = word.split_once('=')?;
    is_variable_name(name).then(|| EnvChange::set(name, value))
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
