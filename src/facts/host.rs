//! The host's limits and hardware.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::FilePath;
use super::cpu::Feature;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub name: String,
    pub user_id: u32,
    pub scheduler: Option<Scheduler>,
    /// The container runtime that this process is in, such as `Docker`.
    pub container: Option<String>,
    pub limits: Limits,
    /// /dev/shm.
    pub shared_memory: Option<Space>,
    pub temporary: Option<TemporaryFolder>,
    pub cpus: Cpus,
    /// Empty on a host that is not x86-64.
    pub cpu_features: BTreeSet<Feature>,
    /// What keeps one rank from reading another's memory.
    pub copy_barrier: Option<CopyBarrier>,
    pub fabric_devices: Vec<FabricDevice>,
    /// The names of the network interfaces; empty if they cannot be read.
    pub interfaces: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scheduler {
    /// `Slurm`, `PBS`, `LSF`, `Grid Engine` or `Flux`.
    pub name: String,
    /// The job that holds this host. None on a login node, also in the shell that `salloc` starts there.
    pub job: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// In bytes.
    pub locked_memory: Limit,
    pub open_files: Limit,
    /// In bytes.
    pub stack: Limit,
}

/// None is unlimited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub soft: Option<u64>,
    pub hard: Option<u64>,
}

/// A file system's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Space {
    pub size: u64,
    pub free: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TemporaryFolder {
    /// The variable that names it; None for the default, /tmp.
    pub variable: Option<String>,
    pub path: FilePath,
    pub exists: bool,
    /// Why nothing can be written there, even after the folder is made.
    pub problem: Option<String>,
    pub space: Option<Space>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cpus {
    /// Hardware threads, by the kernel's numbers.
    pub online: Vec<u32>,
    /// Those that this process may run on.
    pub allowed: Vec<u32>,
    /// Those that its cgroup (version 2) owns, where that is not all of them.
    pub cpuset: Option<Vec<u32>>,
    /// Physical cores among `cpuset`, or else among `online`.
    pub cores: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyBarrier {
    /// process_vm_readv fails even on the process itself, as under a seccomp filter.
    SystemCall,
    /// kernel.yama.ptrace_scope is this value, 2 or 3.
    PtraceScope(u8),
    /// Ranks that each start such a container are in different user namespaces.
    UserNamespace,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FabricDevice {
    /// Such as `mlx5_0` or `cxi0`.
    pub name: String,
    pub kind: FabricKind,
    /// The hardware contexts that an Omni-Path adapter has for user processes.
    pub contexts: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FabricKind {
    /// InfiniBand, RoCE or iWARP.
    Verbs,
    OmniPath,
    Efa,
    Slingshot,
}

impl Host {
    /// A scheduler is configured and this process is outside an allocation.
    pub fn is_login_node(&self) -> bool {
        self.scheduler
            .as_ref()
            .is_some_and(|scheduler| scheduler.job.is_none())
    }

    pub fn has_fabric(&self, kind: FabricKind) -> bool {
        self.fabric_devices.iter().any(|device| device.kind == kind)
    }

    /// Devices that libibverbs can open: all but Slingshot's.
    pub fn rdma_devices(&self) -> impl Iterator<Item = &FabricDevice> {
        self.fabric_devices
            .iter()
            .filter(|device| device.kind != FabricKind::Slingshot)
    }
}

/// Whether a file, given with its links resolved, is where the operating system's packages go.
pub fn is_distributions(path: &FilePath) -> bool {
    ["/usr/lib", "/usr/lib64", "/usr/bin", "/lib", "/lib64"]
        .iter()
        .any(|folder| path.starts_with(folder))
}

/// More CPUs than the kernel can be built for.
const MOST_CPUS: usize = 8192;

/// The CPUs of a list such as `0-3,8` or `0-15:2`. None if it is anything else.
pub fn cpu_list(text: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for entry in text
        .split([',', ' ', '\n'])
        .filter(|entry| !entry.is_empty())
    {
        let (range, step) = entry.split_once(':').unwrap_or((entry, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let step = step.parse().ok().filter(|&step| step > 0)?;
        let range = first.parse::<u32>().ok()?..=last.parse().ok()?;
        cpus.extend(range.step_by(step).take(MOST_CPUS - cpus.len()));
    }
    (!cpus.is_empty()).then_some(cpus)
}

impl fmt::Display for CopyBarrier {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::SystemCall => write!(
                out,
                "process_vm_readv is refused here, as by a container's seccomp profile without ptrace"
            ),
            Self::PtraceScope(scope) => write!(out, "kernel.yama.ptrace_scope is {scope}"),
            Self::UserNamespace => write!(out, "this container has a user namespace of its own"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::cpu_list;

    #[test]
    fn cpu_lists_have_ranges_and_steps() {
        assert_eq!(
            cpu_list("0-2,8 10-14:2\n"),
            Some(vec![0, 1, 2, 8, 10, 12, 14])
        );
        for other in ["", "allcores", "0-3:0", "3-1", "-1"] {
            assert_eq!(cpu_list(other), None, "{other}");
        }
        assert_eq!(
            cpu_list("0-4000000000,0-9").map(|cpus| cpus.len()),
            Some(8192)
        );
    }
}
