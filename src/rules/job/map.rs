//! A compact map of ranks, cores, NUMA nodes and GPUs.

use std::collections::BTreeMap;

use super::seating::{CpuSet, Place, Seating, cpus_named, ranks_named};
use super::shown;
use crate::diagnosis::{Body, Exhibit, Prominence};
use crate::facts::gpu;
use crate::text::count;

const MOST_LAYOUTS: usize = 4;
const WIDTH: usize = 80;

pub fn draw(seatings: &[Seating]) -> Exhibit {
    let mut lines: Vec<_> = seatings.iter().take(MOST_LAYOUTS).flat_map(node).collect();
    if seatings.len() > MOST_LAYOUTS {
        lines.push(format!(
            "and {}",
            count(seatings.len() - MOST_LAYOUTS, "further layout")
        ));
    }
    Exhibit::new(
        "Ranks on cores (. idle, * several ranks)",
        Prominence::Verbose,
        Body::Lines(lines),
    )
}

fn node(seating: &Seating) -> Vec<String> {
    let mut lines = vec![match &seating.hosts[..] {
        [first, others @ ..] if !others.is_empty() => {
            format!("{first}, and likewise {}", shown(others))
        }
        hosts => shown(hosts),
    }];
    let widest = seating
        .places
        .iter()
        .map(|place| place.number.to_string().len())
        .max()
        .unwrap_or(1);
    let whole = [(0, seating.cores.iter().flatten().copied().collect())];
    let numa_nodes = if seating.numa_nodes.is_empty() {
        &whole[..]
    } else {
        &seating.numa_nodes
    };
    let label_width = numa_nodes
        .iter()
        .map(|(_, cpus)| cpus_named(cpus).len())
        .max()
        .unwrap_or_default();
    for (number, cpus) in numa_nodes {
        let cores = seating.cores.iter().filter(|core| !core.is_disjoint(cpus));
        let cells: Vec<_> = cores
            .map(|core| format!("{:>widest$}", cell(seating, core)))
            .collect();
        let mut label = format!("  NUMA {number:<2} {:label_width$}", cpus_named(cpus));
        let per_line = (WIDTH.saturating_sub(label.len()) / (widest + 1)).max(4);
        for row in cells.chunks(1 << per_line.ilog2()) {
            lines.push(format!("{label}  {}", row.join(" ")));
            label = " ".repeat(label.len());
        }
    }

    let mut by_cpus: BTreeMap<&CpuSet, Vec<&Place>> = BTreeMap::new();
    let mut by_gpu: BTreeMap<_, Vec<&Place>> = BTreeMap::new();
    for place in &seating.places {
        by_cpus.entry(&place.cpus).or_default().push(place);
        for device in gpu::seat(&place.rank.gpu)
            .iter()
            .flat_map(|seat| &seat.devices)
        {
            by_gpu
                .entry((&device.pci, &device.uuid, device.numa_node))
                .or_default()
                .push(place);
        }
    }
    let shared = by_cpus.into_iter().filter(|(_, places)| places.len() > 1);
    lines.extend(super::few(shared.map(|(cpus, places)| {
        format!("  {} share {}", ranks_named(places), cpus_named(cpus))
    })));
    for ((pci, _, numa_node), places) in by_gpu {
        let near = numa_node
            .map(|number| format!(" at NUMA {number}"))
            .unwrap_or_default();
        lines.push(format!(
            "  GPU {pci}{near}: visible to {}",
            ranks_named(places)
        ));
    }
    lines
}

fn cell(seating: &Seating, core: &CpuSet) -> String {
    let mut users = seating
        .places
        .iter()
        .filter(|place| !place.cpus.is_disjoint(core));
    match (users.next(), users.next()) {
        (None, _) => ".".into(),
        (Some(place), None) => place.number.to_string(),
        _ => "*".into(),
    }
}
