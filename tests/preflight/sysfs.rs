//! Trees in the layout of the kernel's /sys, for hardware that the test machine lacks.

use crate::support::Scratch;

/// An RDMA adapter's port under `root`.
pub fn port(scratch: &Scratch, root: &str, device: &str, link_layer: &str, gigabits: Option<u32>) {
    let (state, physical) = if gigabits.is_some() {
        ("4: ACTIVE", "5: LinkUp")
    } else {
        ("1: DOWN", "2: Polling")
    };
    let rate = format!("{} Gb/sec (4X EDR)", gigabits.unwrap_or(10));
    for (file, text) in [
        ("state", state),
        ("phys_state", physical),
        ("rate", &rate),
        ("link_layer", link_layer),
    ] {
        scratch.write(
            format!("{root}/class/infiniband/{device}/ports/1/{file}"),
            format!("{text}\n"),
        );
    }
}

pub fn slingshot(scratch: &Scratch, root: &str) {
    scratch.write(
        format!("{root}/class/cxi/cxi0/device/net/hsn0/operstate"),
        "up\n",
    );
}

/// Cores and NUMA nodes, each given as its list of CPUs.
pub fn topology(scratch: &Scratch, root: &str, cores: &[Vec<u32>], numa_nodes: &[Vec<u32>]) {
    let list = |cpus: &[u32]| {
        cpus.iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    let system = format!("{root}/devices/system");
    scratch.write(format!("{system}/cpu/online"), list(&cores.concat()));
    for core in cores {
        for cpu in core {
            scratch.write(
                format!("{system}/cpu/cpu{cpu}/topology/thread_siblings_list"),
                list(core),
            );
        }
    }
    for (number, cpus) in numa_nodes.iter().enumerate() {
        scratch.write(format!("{system}/node/node{number}/cpulist"), list(cpus));
    }
}
