//! The way from GPU memory to the network adapter.

use super::case::{Case, Route, records};
use super::intent::Will;
use super::placement::{chosen, merge};
use crate::diagnosis::{Diagnosis, Finding};
use crate::facts::gpu::{Node, Platform, Record, Span};
use crate::rules::ids;

pub fn judge(case: &Case, out: &mut Diagnosis) {
    let uses_nvshmem = case
        .facts
        .libraries
        .iter()
        .any(|(_, library)| library.stem().starts_with("libnvshmem"));
    let sends = case.intent.will >= Will::Maybe || uses_nvshmem;
    if !sends || case.program.platform != Platform::Cuda || !case.spans.contains(&Span::AcrossNodes)
    {
        return;
    }
    let nodes = records(case.facts).filter_map(|(rank, record)| match record {
        Record::Node { node, .. } if case.facts.job.is_some() => Some((&rank.host, node)),
        _ => None,
    });
    let nodes: Vec<_> = nodes.collect();
    for check in [peermem, gdrcopy] {
        let found = nodes
            .iter()
            .filter_map(|&(host, node)| Some((host, check(case, node, uses_nvshmem)?)));
        let here = || check(case, &case.facts.gpu.node, uses_nvshmem).filter(|_| nodes.is_empty());
        out.findings.extend(merge(case, found).or_else(here));
    }
    let far = nodes
        .iter()
        .filter_map(|&(host, node)| Some((host, far_from_adapter(case, host, node)?)));
    out.findings.extend(merge(case, far));
}

fn peermem(case: &Case, node: &Node, uses_nvshmem: bool) -> Option<Finding> {
    let knows_dma_buf = case.route(Span::AcrossNodes) != Route::Ucx
        || case
            .ucx_version()
            .is_none_or(|version| version.at_least(&[1, 14]));
    let has_another_way = node.is_open_module && knows_dma_buf;
    let is_missing = node.kernel_module.is_some()
        && node.has_adapter("mlx")
        && !node.has_peermem
        && !has_another_way;
    is_missing.then(|| {
        Finding::new(ids::PEERMEM_MISSING)
            .evidence("The node has NVIDIA GPUs and InfiniBand, but neither nvidia_peermem nor nv_peer_mem in /sys/module")
            .evidence(if uses_nvshmem {
                "NVSHMEM will fail to start its transport between nodes."
            } else {
                "GPU messages between nodes will be staged through host memory."
            })
    })
}

fn gdrcopy(case: &Case, node: &Node, _: bool) -> Option<Finding> {
    let ucx_has_it = case.route(Span::AcrossNodes) == Route::Ucx
        && case
            .facts
            .gpu
            .mpi
            .ucx
            .as_ref()
            .is_some_and(|ucx| ucx.has_gdrcopy);
    let user = if node.has_adapter("cxi") {
        "Slingshot's cxi provider"
    } else {
        ucx_has_it.then_some("This UCX")?
    };
    let evidence =
        format!("{user} uses gdrcopy for small GPU messages, and gdrdrv is not in /sys/module");
    (node.kernel_module.is_some() && !node.has_gdrdrv)
        .then(|| Finding::new(ids::GDRCOPY_MISSING).evidence(evidence))
}

fn far_from_adapter(case: &Case, host: &str, node: &Node) -> Option<Finding> {
    let near: Vec<_> = node
        .adapters
        .iter()
        .filter_map(|adapter| adapter.numa_node)
        .collect();
    let is_far = |numa_node: Option<u32>| {
        numa_node.is_some_and(|own| !near.is_empty() && !near.contains(&own))
    };
    let mut used = case
        .seats()
        .filter(|(rank, _)| rank.host == host)
        .filter_map(|(_, seat)| chosen(case, seat));
    let device = used.find(|device| is_far(device.numa_node))?;
    let evidence = format!(
        "The GPU at {} is on NUMA node {}, which has no network adapter",
        device.pci, device.numa_node?
    );
    let finding = Finding::new(ids::GPU_FAR_AWAY)
        .about("adapter")
        .title("A GPU is far from the network adapters");
    Some(finding.evidence(evidence))
}
