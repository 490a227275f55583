//! A node's cores, and where a rank may run. Lists of CPUs are written as the kernel does: `0-3,8`.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Topology {
    /// The hardware threads of each physical core.
    pub cores: Vec<String>,
    /// Each NUMA node that has CPUs: its number and those.
    pub numa_nodes: Vec<(u32, String)>,
    /// The CPUs that the job's cgroup owns, where that is known and not all of them.
    pub owned: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Seat {
    /// As the launcher and the wrappers left them.
    pub cpus: String,
    /// Whether the program has an OpenMP runtime.
    pub has_openmp: bool,
    /// OMP_NUM_THREADS.
    pub threads: Option<u32>,
    /// A variable such as OMP_PROC_BIND has the runtime bind each thread within `cpus`.
    pub binds_threads: bool,
}
