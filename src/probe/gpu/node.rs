//! This host's GPUs, kernel modules and network adapters, from /sys and /proc.

use crate::facts::gpu::{Adapter, Architecture, Node};
use crate::facts::{Environment, FilePath, Version};
use crate::probe::system::{names_in, read_text, sysfs_root};

pub fn gather(environment: &Environment) -> Node {
    let sys = sysfs_root(environment);
    let nvidia = sys.child("../proc/driver/nvidia");
    let exists = |path: &str| sys.child(path).exists();
    let mut architectures = nvidia_architectures(&nvidia);
    architectures.extend(amd_architectures(&sys));
    architectures.sort();
    architectures.dedup();
    let adapters = ["class/infiniband", "class/cxi"]
        .into_iter()
        .flat_map(|class| {
            let folder = sys.child(class);
            names_in(&folder).into_iter().map(move |name| Adapter {
                numa_node: number(&folder.child(&name).child("device/numa_node")),
                name,
            })
        });
    Node {
        architectures,
        kernel_module: read_text(sys.child("module/nvidia/version"))
            .and_then(|text| Version::parse(&text)),
        is_open_module: read_text(nvidia.child("version"))
            .is_some_and(|text| text.contains("Open Kernel Module")),
        has_peermem: [
            "module/nvidia_peermem",
            "module/nv_peer_mem",
            "kernel/mm/memory_peers/nv_mem",
        ]
        .into_iter()
        .any(exists),
        has_gdrdrv: exists("module/gdrdrv"),
        adapters: adapters.collect(),
    }
}

fn nvidia_architectures(driver: &FilePath) -> Vec<Architecture> {
    let gpus = driver.child("gpus");
    let architecture = |name: String| {
        let information = read_text(gpus.child(&name).child("information"))?;
        Architecture::of_model(
            information
                .lines()
                .find_map(|line| line.strip_prefix("Model:"))?,
        )
    };
    names_in(&gpus)
        .into_iter()
        .filter_map(architecture)
        .collect()
}

fn amd_architectures(sys: &FilePath) -> Vec<Architecture> {
    let nodes = sys.child("class/kfd/kfd/topology/nodes");
    let architecture = |name: String| {
        let properties = read_text(nodes.child(&name).child("properties"))?;
        let version = properties
            .lines()
            .find_map(|line| line.strip_prefix("gfx_target_version "))?;
        // 90010 is gfx90a; a CPU has 0.
        let version = version
            .trim()
            .parse::<u32>()
            .ok()
            .filter(|&version| version > 0)?;
        format!(
            "gfx{}{:x}{:x}",
            version / 10000,
            version / 100 % 100,
            version % 100
        )
        .parse()
        .ok()
    };
    names_in(&nodes)
        .into_iter()
        .filter_map(architecture)
        .collect()
}

/// Where a PCI device sits.
pub struct PciPlace {
    pub numa_node: Option<u32>,
    /// The cores of that node, as a list such as `0-15,64-79`.
    pub cores: Option<String>,
    /// In GB/s, in one direction.
    pub rate: Option<f64>,
}

pub fn pci_place(environment: &Environment, address: &str) -> PciPlace {
    let device = sysfs_root(environment)
        .child("bus/pci/devices")
        .child(address);
    // An idle GPU lowers its link's speed but not its width.
    let rate = || {
        let transfers: f64 = read_text(device.child("max_link_speed"))?
            .split(' ')
            .next()?
            .parse()
            .ok()?;
        let payload_share = if transfers < 8.0 { 0.8 } else { 128.0 / 130.0 };
        let lanes =
            number(&device.child("current_link_width")).filter(|lanes| (1..=32).contains(lanes))?;
        Some(transfers * payload_share * f64::from(lanes) / 8.0)
    };
    PciPlace {
        numa_node: number(&device.child("numa_node")),
        cores: read_text(device.child("local_cpulist")),
        rate: rate(),
    }
}

fn number(path: &FilePath) -> Option<u32> {
    read_text(path)?.trim().parse().ok()
}
