//! One node's ranks and threads against the cores that they may use.

use std::collections::BTreeSet;

use super::seating::{CpuSet, Place, Seating, cpus_named, ranks_named};
use super::{View, ids};
use crate::diagnosis::{CheckId, Fix, FixKind, Severity};
use crate::facts::environment::EnvChange;
use crate::facts::launch::LauncherKind;
use crate::hostlist::ranges;
use crate::text::count;

/// One fault on one kind of node.
pub struct Fault {
    pub id: CheckId,
    pub severity: Severity,
    pub evidence: String,
    pub fixes: Vec<Fix>,
}

/// Of the ways in which ranks crowd each other, only the worst is told.
pub fn faults(view: &View, seating: &Seating) -> impl Iterator<Item = Fault> {
    let crowding = too_many_ranks(view, seating)
        .or_else(|| too_many_threads(view, seating))
        .or_else(|| unbound(view, seating))
        .or_else(|| on_sibling_threads(view, seating));
    crowding.into_iter().chain(across_numa_nodes(view, seating))
}

/// The smallest set of CPUs whose ranks need more than it has.
fn overfull<'a>(
    seating: &'a Seating,
    cpus_of: fn(&'a Place) -> &'a CpuSet,
    need: fn(&Place) -> usize,
) -> Option<(CpuSet, Vec<&'a Place<'a>>)> {
    let all: CpuSet = seating.places.iter().flat_map(cpus_of).copied().collect();
    let mut sets = Vec::from_iter(
        seating
            .places
            .iter()
            .map(cpus_of)
            .chain([&all])
            .collect::<BTreeSet<_>>(),
    );
    sets.sort_by_key(|cpus| cpus.len());
    sets.into_iter().find_map(|cpus| {
        let inside: Vec<_> = seating
            .places
            .iter()
            .filter(|place| cpus_of(place).is_subset(cpus))
            .collect();
        (inside.iter().copied().map(need).sum::<usize>() > cpus.len())
            .then(|| (cpus.clone(), inside))
    })
}

fn too_many_ranks(view: &View, seating: &Seating) -> Option<Fault> {
    let (cpus, places) = overfull(seating, |place| &place.main_cpus, |_| 1)?;
    let (ranks, room) = (seating.places.len(), seating.owned.len());
    if ranks > room {
        let fix = Fix::new(
            FixKind::Launch,
            format!(
                "Start at most {} on each node, or ask for more CPUs",
                count(room, "rank")
            ),
        );
        let evidence = format!("{ranks} ranks have {} between them", count(room, "CPU"));
        return Some(Fault {
            id: ids::NODE_OVERSUBSCRIBED,
            severity: Severity::Warning,
            evidence,
            fixes: vec![fix],
        });
    }
    let mut evidence = format!(
        "{} may run only on {}",
        ranks_named(places.iter().copied()),
        cpus_named(&cpus)
    );
    let mut fixes = Vec::from_iter(binding(view, places[0].threads()));
    if places.iter().any(|place| place.main_cpus != place.cpus) {
        evidence.push_str(", where OpenMP has bound the main thread of each");
        let unset = [
            "OMP_PROC_BIND",
            "OMP_PLACES",
            "GOMP_CPU_AFFINITY",
            "KMP_AFFINITY",
        ];
        let set = unset
            .into_iter()
            .filter(|name| view.facts.environment.get(name).is_some());
        fixes.push(Fix::environment(
            "Do not bind threads unless the launcher binds the ranks",
            set.map(EnvChange::unset),
        ));
    }
    Some(Fault {
        id: ids::RANKS_SHARE_CORE,
        severity: Severity::Warning,
        evidence,
        fixes,
    })
}

fn too_many_threads(view: &View, seating: &Seating) -> Option<Fault> {
    let (cpus, places) = overfull(seating, |place| &place.cpus, |place| place.threads())?;
    let threads = places.iter().map(|place| place.threads()).max()?;
    let (ranks, room) = (ranks_named(places.iter().copied()), cpus_named(&cpus));
    let (id, evidence) = match places.len() {
        1 => (
            ids::THREADS_EXCEED_CORES,
            format!("OMP_NUM_THREADS={threads}, but {ranks} may run only on {room}"),
        ),
        _ => (
            ids::THREADS_SHARE_CORES,
            format!(
                "with OMP_NUM_THREADS={threads}, {ranks} run {} threads on {room}",
                places.iter().map(|place| place.threads()).sum::<usize>()
            ),
        ),
    };
    let fitting = (cpus.len() / places.len()).max(1);
    let fewer = Fix::environment(
        "Start one thread for each of the rank's CPUs",
        [EnvChange::set("OMP_NUM_THREADS", fitting)],
    );
    let has_room = threads * seating.places.len() <= seating.owned.len();
    let wider = binding(view, threads).filter(|_| has_room);
    let fixes = wider
        .into_iter()
        .chain([fewer.cost(format!("{}, not {threads}", count(fitting, "thread")))])
        .collect();
    Some(Fault {
        id,
        severity: Severity::Warning,
        evidence,
        fixes,
    })
}

fn unbound(view: &View, seating: &Seating) -> Option<Fault> {
    let first = seating
        .places
        .first()
        .filter(|first| seating.places.len() > 1 && seating.is_unbound(first))?;
    let mut evidence = format!(
        "{} may each run on any of {}",
        ranks_named(&seating.places),
        cpus_named(&first.cpus)
    );
    if first.seat.has_openmp && first.seat.threads.is_none() {
        evidence.push_str(", and without OMP_NUM_THREADS each may start a thread on every one");
    }
    let fixes = Vec::from_iter(binding(view, first.threads()));
    Some(Fault {
        id: ids::RANKS_NOT_BOUND,
        severity: Severity::Note,
        evidence,
        fixes,
    })
}

/// Two ranks on the hardware threads of one core, while another core is idle.
fn on_sibling_threads(view: &View, seating: &Seating) -> Option<Fault> {
    let is_idle = |core: &&CpuSet| {
        core.is_subset(&seating.owned)
            && seating
                .places
                .iter()
                .all(|place| place.cpus.is_disjoint(core))
    };
    seating.cores.iter().find(is_idle)?;
    let on = |core: &CpuSet| {
        seating
            .places
            .iter()
            .filter(|place| place.cpus.is_subset(core))
            .collect::<Vec<_>>()
    };
    let (core, places) = seating
        .cores
        .iter()
        .map(|core| (core, on(core)))
        .find(|(_, places)| places.len() > 1)?;
    let evidence = format!(
        "{} are on one core ({}), while other cores are idle",
        ranks_named(places),
        cpus_named(core)
    );
    let fix = match view.launcher() {
        LauncherKind::Srun => Some(Fix::launch(
            "Give each rank a whole core",
            ["--hint=nomultithread"],
        )),
        _ => binding(view, 1),
    };
    // The idle cores may be another job's.
    Some(Fault {
        id: ids::RANKS_SHARE_CORE,
        severity: Severity::Note,
        evidence,
        fixes: Vec::from_iter(fix),
    })
}

fn across_numa_nodes(view: &View, seating: &Seating) -> Option<Fault> {
    let is_spread = |place: &&Place| {
        !seating.is_unbound(place) && seating.numa_nodes_of(&place.cpus).count() > 1
    };
    let place = seating
        .places
        .iter()
        .find(is_spread)
        .filter(|_| seating.places.len() > 1)?;
    let spanned: Vec<_> = seating.numa_nodes_of(&place.cpus).collect();
    let would_fit = spanned
        .iter()
        .any(|(_, cpus)| place.cpus.len() <= cpus.len());
    let numbers = ranges(spanned.iter().map(|&&(number, _)| u64::from(number)));
    let fix = match view.launcher() {
        LauncherKind::OpenMpi => Some(Fix::launch(
            "Keep each rank in one NUMA node",
            ["--map-by", "numa", "--bind-to", "numa"],
        )),
        LauncherKind::Hydra => Some(Fix::launch(
            "Keep each rank in one NUMA node",
            ["-bind-to", "numa"],
        )),
        _ => None,
    };
    Some(Fault {
        id: ids::RANK_SPANS_NUMA_NODES,
        severity: if would_fit && place.threads() > 1 {
            Severity::Warning
        } else {
            Severity::Note
        },
        evidence: format!(
            "rank {} has {}, in NUMA nodes {numbers}",
            place.number,
            cpus_named(&place.cpus)
        ),
        fixes: Vec::from_iter(fix),
    })
}

/// The launcher's options for giving each rank `cores` of its own.
fn binding(view: &View, cores: usize) -> Option<Fix> {
    let options = match (view.launcher(), cores) {
        (LauncherKind::Srun, 1) => "--cpu-bind=cores".into(),
        (LauncherKind::Srun, _) => format!("--cpus-per-task={cores} --cpu-bind=cores"),
        (LauncherKind::OpenMpi, 1) => "--bind-to core".into(),
        (LauncherKind::OpenMpi, _) => format!("--map-by slot:PE={cores} --bind-to core"),
        (LauncherKind::Hydra, 1) => "-bind-to core".into(),
        (LauncherKind::Hydra, _) => format!("-bind-to core:{cores}"),
        (LauncherKind::Pals, _) => format!("--depth {cores} --cpu-bind depth"),
        (LauncherKind::Flux, _) => format!("--cores-per-task={cores} -o cpu-affinity=per-task"),
        (LauncherKind::Unknown, _) => return None,
    };
    Some(Fix::launch(
        format!("Give each rank {} of its own", count(cores, "core")),
        options.split(' '),
    ))
}
