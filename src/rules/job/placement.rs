//! Ranks and threads against the cores that they may use.

use std::collections::{BTreeMap, BTreeSet};

use super::seating::{CpuSet, Place, Seating, cpus_named, ranks_named};
use super::{View, few, ids, map, shown};
use crate::diagnosis::{Basis, CheckId, Diagnosis, Finding, Fix, Severity};
use crate::facts::environment::EnvChange;
use crate::facts::launch::LauncherKind;
use crate::text::count;

const AREA: &str = "placement";

/// One fault on one kind of node.
struct Fault {
    id: CheckId,
    severity: Severity,
    evidence: String,
    fixes: Vec<Fix>,
}

pub fn judge(view: &View, out: &mut Diagnosis) {
    let seatings = Seating::all(view);
    if seatings.is_empty() {
        return;
    }
    let mut found: BTreeMap<CheckId, Vec<(Fault, &Seating)>> = BTreeMap::new();
    for seating in &seatings {
        let crowded = too_many_ranks(view, seating).or_else(|| too_many_threads(view, seating));
        let faults = crowded
            .or_else(|| unbound(view, seating))
            .or_else(|| on_sibling_threads(view, seating));
        for fault in faults.into_iter().chain(across_numa_nodes(view, seating)) {
            found
                .entry(fault.id.clone())
                .or_default()
                .push((fault, seating));
        }
    }
    for (id, mut faults) in found {
        faults.sort_by_key(|(fault, _)| std::cmp::Reverse(fault.severity));
        let line = |(fault, seating): &(Fault, &Seating)| match &seating.hosts[..] {
            [first, others @ ..] if !others.is_empty() => {
                format!("{first}: {}; likewise on {}", fault.evidence, shown(others))
            }
            hosts => format!("{}: {}", shown(hosts), fault.evidence),
        };
        let finding = Finding::new(id)
            .basis(Basis::Live)
            .area(AREA)
            .severity(faults[0].0.severity);
        let hosts = faults
            .iter()
            .flat_map(|(_, seating)| seating.hosts.iter().copied());
        out.add(
            finding
                .more_evidence(few(faults.iter().map(line)))
                .hosts(hosts)
                .fixes(faults[0].0.fixes.clone()),
        );
    }
    dealt_in_turn(view, out);
    out.area(AREA, summary(&seatings));
    out.exhibits.push(map::draw(&seatings));
}

fn summary(seatings: &[Seating]) -> String {
    let span = |numbers: BTreeSet<usize>, noun| match (numbers.first(), numbers.last()) {
        (Some(least), Some(&most)) if *least < most => format!("{least} to {}", count(most, noun)),
        (least, _) => count(least.copied().unwrap_or_default(), noun),
    };
    let places = || seatings.iter().flat_map(|seating| &seating.places);
    let ranks = span(
        seatings
            .iter()
            .map(|seating| seating.places.len())
            .collect(),
        "rank",
    );
    let binding = match seatings
        .iter()
        .all(|seating| seating.is_unbound(&seating.places[0]))
    {
        true => "not bound".into(),
        false => format!(
            "each on {}",
            span(places().map(|place| place.cpus.len()).collect(), "CPU")
        ),
    };
    match places().any(|place| place.threads() > 1) {
        true => format!(
            "{ranks} a node, {binding}, with {}",
            span(places().map(Place::threads).collect(), "thread")
        ),
        false => format!("{ranks} a node, {binding}"),
    }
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
            crate::diagnosis::FixKind::Launch,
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
    let numbers = crate::hostlist::ranges(spanned.iter().map(|&&(number, _)| u64::from(number)));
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

fn dealt_in_turn(view: &View, out: &mut Diagnosis) {
    let ranks = &view.run.ranks;
    let changes = ranks
        .windows(2)
        .filter(|pair| pair[0].host != pair[1].host)
        .count();
    let nodes = view.nodes.len();
    if view.job.is_partial
        || nodes < 2
        || changes < nodes
        || 2 * changes <= ranks.len()
        || ranks.iter().any(|rank| rank.launch_rank.is_none())
    {
        return;
    }
    let start = ranks.iter().take(4).map(|rank| {
        format!(
            "rank {} on {}",
            rank.launch_rank.unwrap_or_default(),
            rank.host
        )
    });
    let per_node = ranks.len().div_ceil(nodes).to_string();
    let options: &[&str] = match view.launcher() {
        LauncherKind::Srun => &["--distribution=block"],
        LauncherKind::OpenMpi => &["--map-by", &format!("ppr:{per_node}:node")],
        LauncherKind::Hydra => &["-ppn", &per_node],
        _ => &[],
    };
    let fix = (!options.is_empty()).then(|| {
        Fix::launch(
            "Give each node a block of neighbouring ranks",
            options.iter().copied(),
        )
    });
    out.add(
        Finding::new(ids::CYCLIC_DISTRIBUTION)
            .basis(Basis::Live)
            .evidence(start.collect::<Vec<_>>().join(", "))
            .fixes(fix),
    );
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
