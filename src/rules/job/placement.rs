//! Where a job's ranks are: the faults of each kind of node as one finding, and the order of ranks over nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::cores::{self, Fault};
use super::seating::{Place, Seating};
use super::{View, few, ids, map, shown};
use crate::diagnosis::{Basis, CheckId, Diagnosis, Finding, Fix};
use crate::facts::launch::LauncherKind;
use crate::text::count;

const AREA: &str = "placement";

pub fn judge(view: &View, out: &mut Diagnosis) {
    let seatings = Seating::all(view);
    if seatings.is_empty() {
        return;
    }
    let mut found: BTreeMap<CheckId, Vec<(Fault, &Seating)>> = BTreeMap::new();
    for seating in &seatings {
        for fault in cores::faults(view, seating) {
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
