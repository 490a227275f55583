//! Ranks to GPUs: sharing, exclusive mode and distance.

use std::collections::{BTreeMap, BTreeSet};

use super::case::{Case, has_wrapper_script, records};
use super::intent;
use super::isolation::per_rank_binding;
use crate::diagnosis::{Basis, Diagnosis, Finding, Fix, FixKind, Severity};
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Application, Device, Record, Seat};
use crate::facts::launch::OptionRole;
use crate::rules::host::Plan;
use crate::rules::ids;
use crate::text::count;

/// CUDA_ERROR_DEVICE_UNAVAILABLE, and the invalid-device error that older drivers give.
const REFUSALS: [u32; 2] = [46, 101];

/// The `g N` of LAMMPS's `-k on`.
fn lammps_gpus(case: &Case) -> Option<usize> {
    let words = intent::lammps_option(case.facts, &["-k", "-kokkos"])?;
    let pair = words
        .windows(2)
        .find(|pair| matches!(pair[0], "g" | "gpus"))?;
    pair[1].parse().ok().filter(|&gpus| gpus > 0)
}

/// The GPU that the program's rank will use, where that can be known.
pub fn chosen<'a>(case: &Case, seat: &'a Seat) -> Option<&'a Device> {
    let is_lammps = matches!(case.program.application, Some(Application::Lammps(_)));
    let among = match seat.devices.len() {
        1 => 1,
        _ if is_lammps => lammps_gpus(case)?,
        visible if case.program.kokkos.is_some() => visible,
        _ => return None,
    };
    seat.devices.get(seat.local_rank.checked_rem(among)?)
}

pub fn by_host<'a>(case: &Case<'a>) -> BTreeMap<&'a str, Vec<&'a Seat>> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for (rank, seat) in case.seats() {
        hosts.entry(rank.host.as_str()).or_default().push(seat);
    }
    hosts
}

/// One finding for all hosts, with the first host's evidence.
pub fn merge(
    case: &Case,
    found: impl Iterator<Item = (impl Into<String>, Finding)>,
) -> Option<Finding> {
    let (hosts, findings): (Vec<_>, Vec<_>) = found.unzip();
    let worst = findings
        .into_iter()
        .rev()
        .max_by_key(|finding| finding.severity)?;
    Some(
        worst
            .basis(Basis::Live)
            .hosts(hosts.into_iter().filter(|_| case.facts.job.is_some())),
    )
}

pub fn judge(case: &Case, out: &mut Diagnosis) {
    if !case.tested_the_placement() || case.seats().next().is_none() {
        return out.findings.extend(lammps_asks_for_too_few(case));
    }
    let hosts = by_host(case);
    for check in [exclusive, sharing, far_from_cores] {
        let found = hosts
            .iter()
            .filter_map(|(host, seats)| Some((*host, check(case, host, seats)?)));
        out.findings.extend(merge(case, found));
    }
}

fn exclusive(case: &Case, _: &str, seats: &[&Seat]) -> Option<Finding> {
    let devices = || seats.iter().flat_map(|seat| &seat.devices);
    if !devices().any(|device| device.is_exclusive) || seats.iter().any(|seat| seat.has_mps) {
        return None;
    }
    let gpus = devices()
        .map(|device| &device.uuid)
        .collect::<BTreeSet<_>>()
        .len();
    let finding = Finding::new(ids::GPU_EXCLUSIVE_MODE).evidence(format!(
        "{} on a node with {} in exclusive mode",
        count(seats.len(), "rank"),
        count(gpus, "GPU")
    ));
    let used: Vec<_> = seats
        .iter()
        .filter_map(|seat| chosen(case, seat))
        .filter(|device| device.is_exclusive)
        .collect();
    let is_shared = used
        .iter()
        .map(|device| &device.uuid)
        .collect::<BTreeSet<_>>()
        .len()
        < used.len();
    let refused = seats
        .iter()
        .find_map(|seat| seat.refused.filter(|code| REFUSALS.contains(code)));
    if is_shared || refused.is_some() || seats.len() > gpus {
        let tested =
            refused.map(|code| format!("Tested: a rank was refused its GPU (CUDA error {code})"));
        return Some(finding.more_evidence(tested));
    }
    (used.is_empty() && seats.len() > 1).then(|| {
        let risk = "Each rank sees them all, and must select its own before its first CUDA call.";
        finding
            .severity(Severity::Note)
            .title("The GPUs are in exclusive mode")
            .evidence(risk)
    })
}

fn sharing(case: &Case, host: &str, seats: &[&Seat]) -> Option<Finding> {
    let used: Option<BTreeSet<_>> = seats
        .iter()
        .map(|seat| Some(&chosen(case, seat)?.uuid))
        .collect();
    let used = used?.len();
    let visible = seats
        .iter()
        .flat_map(|seat| &seat.devices)
        .map(|device| &device.uuid)
        .collect::<BTreeSet<_>>()
        .len();
    let usable = records(case.facts).find_map(|(rank, record)| match record {
        Record::Node { usable_gpus, .. } if rank.host == host => *usable_gpus,
        _ => None,
    });
    let gpus = usable.unwrap_or(0).max(visible);
    if used >= gpus.min(seats.len()) {
        return None;
    }
    let finding = Finding::new(ids::RANKS_SHARE_GPU).evidence(format!(
        "{} on a node will use {used} of its {gpus} GPUs",
        count(seats.len(), "rank")
    ));
    Some(
        match (
            lammps_gpus(case),
            case.facts.environment.get("CUDA_VISIBLE_DEVICES"),
        ) {
            (Some(asked), _) if asked < visible => finding.fix(more_lammps_gpus(visible)),
            (_, Some(list)) if list.split(',').count() == visible => {
                let finding = finding.evidence(format!(
                    "CUDA_VISIBLE_DEVICES={list} hides the others from every rank"
                ));
                let text = "Let the ranks see all of the job's GPUs; the program must select one by local rank";
                finding.fix(Fix::environment(
                    text,
                    [EnvChange::unset("CUDA_VISIBLE_DEVICES")],
                ))
            }
            _ => finding,
        },
    )
}

fn more_lammps_gpus(gpus: usize) -> Fix {
    Fix::new(
        FixKind::Launch,
        format!("Tell LAMMPS of all the node's GPUs: `-k on g {gpus}`"),
    )
}

/// From the launch line alone.
fn lammps_asks_for_too_few(case: &Case) -> Option<Finding> {
    let (line, asked) = (case.line()?, lammps_gpus(case)?);
    if per_rank_binding(case).is_some() || has_wrapper_script(line) {
        return None;
    }
    let requested = |role| line.value(role).or_else(|| line.allocation_value(role));
    let per_node = requested(OptionRole::GpusPerNode)
        .or_else(|| requested(OptionRole::Resources).filter(|value| value.starts_with("gpu:")))?;
    let gpus: usize = per_node.rsplit(':').next()?.parse().ok()?;
    let ranks = Plan::of(case.facts).ranks_per_node? as usize;
    (asked < gpus.min(ranks)).then(|| {
        let evidence = format!("The job has {gpus} GPUs and {ranks} ranks on each node, but `-k on g {asked}` makes LAMMPS use {asked}");
        Finding::new(ids::RANKS_SHARE_GPU).evidence(evidence).fix(more_lammps_gpus(gpus))
    })
}

fn far_from_cores(case: &Case, _: &str, seats: &[&Seat]) -> Option<Finding> {
    let far = seats.iter().filter_map(|seat| {
        Some((
            seat,
            chosen(case, seat).filter(|device| device.is_near_cores == Some(false))?,
        ))
    });
    let far: Vec<_> = far.collect();
    let (seat, device) = far.first()?;
    let evidence = format!(
        "Local rank {} uses the GPU at {} on NUMA node {}, and is bound to none of that node's cores",
        seat.local_rank, device.pci, device.numa_node?
    );
    let finding = Finding::new(ids::GPU_FAR_AWAY)
        .about("cores")
        .title("Ranks run far from their GPUs");
    Some(finding.evidence(evidence).evidence(format!(
        "That is so for {} of {} on the node.",
        far.len(),
        count(seats.len(), "rank")
    )))
}
