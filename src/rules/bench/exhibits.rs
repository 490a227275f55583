//! Measurements as tables, curves and JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::diagnosis::{Body, Curve, Exhibit, Prominence};
use crate::facts::bench::{Measurement, Span, Test, Trial, figure, size_words};
use crate::text::capitalised;

/// One entry of `measurements` in the JSON report.
#[derive(Serialize)]
pub struct Entry<'a> {
    pub mpi: &'a str,
    #[serde(flatten)]
    pub measurement: Measurement,
    pub unit: &'static str,
}

pub fn entries<'a>(mpi: &'a str, trial: &'a Trial) -> impl Iterator<Item = Entry<'a>> {
    trial.measurements.iter().map(move |&measurement| Entry {
        mpi,
        measurement,
        unit: measurement.case.test.unit(),
    })
}

/// The median, and half the distance between the quartiles.
pub fn with_spread(found: &Measurement) -> String {
    match (found.high - found.low) / found.value * 50.0 {
        100.0.. => format!("{} ±>99%", figure(found.value)),
        spread => format!("{} ±{spread:.0}%", figure(found.value)),
    }
}

/// A row for each size and a column for each test. Unless it is to be `whole`, a long table keeps every third size.
pub fn table(trial: &Trial, of_collectives: bool, whole: bool) -> Option<Exhibit> {
    let chosen = trial
        .measurements
        .iter()
        .filter(|one| one.case.test.is_collective() == of_collectives);
    let cells: BTreeMap<_, _> = chosen
        .map(|one| ((one.case.span, one.case.test, one.case.bytes), one))
        .collect();
    let columns: BTreeSet<_> = cells.keys().map(|&(span, test, _)| (span, test)).collect();
    let sizes: BTreeSet<_> = cells.keys().map(|&(.., bytes)| bytes).collect();
    let largest = *sizes.last()?;
    let has_both_spans = trial.routes.len() > 1;
    let heading = |&(span, test): &(Span, Test)| match span {
        Span::AllRanks => test.to_string(),
        _ if has_both_spans => format!("{} {span}", test.unit()),
        _ => format!("{test}, {}", test.unit()),
    };
    let row = |&bytes: &usize| {
        let cell = |&(span, test): &(Span, Test)| {
            cells
                .get(&(span, test, bytes))
                .map_or_else(String::new, |found| with_spread(found))
        };
        [size_words(bytes)]
            .into_iter()
            .chain(columns.iter().map(cell))
            .collect()
    };
    let is_short = whole || sizes.len() <= 12;
    let shown = sizes
        .iter()
        .enumerate()
        .filter(|&(at, &bytes)| is_short || at % 3 == 0 || bytes == largest);
    let body = Body::Table {
        header: ["size".into()]
            .into_iter()
            .chain(columns.iter().map(heading))
            .collect(),
        rows: shown.map(|(_, bytes)| row(bytes)).collect(),
    };
    let title = if of_collectives {
        "Collectives, us"
    } else {
        "Latency and bandwidth of one pair"
    };
    Some(Exhibit::new(
        format!("{title} (median ± spread)"),
        Prominence::Always,
        body,
    ))
}

/// A chart for each test, with a curve for each named trial and span.
pub fn curves(trials: &[(&str, &Trial)]) -> Vec<Exhibit> {
    let mut points = BTreeMap::<Test, BTreeMap<(usize, Span), Vec<_>>>::new();
    for (index, (_, trial)) in trials.iter().enumerate() {
        for Measurement { case, value, .. } in
            trial.measurements.iter().filter(|one| one.case.bytes > 0)
        {
            points
                .entry(case.test)
                .or_default()
                .entry((index, case.span))
                .or_default()
                .push((case.bytes as f64, *value));
        }
    }
    let chart = |(test, lines): (Test, BTreeMap<_, _>)| {
        let curve = |((index, span), points): ((usize, Span), _)| {
            let name = match trials[index] {
                _ if trials.len() == 1 => span.to_string(),
                (mpi, trial) if trial.routes.len() > 1 => format!("{mpi} {span}"),
                (mpi, _) => mpi.to_owned(),
            };
            Curve { name, points }
        };
        let curves: Vec<_> = lines
            .into_iter()
            .map(curve)
            .filter(|curve| curve.points.len() > 2)
            .collect();
        let prominence = if test.is_collective() {
            Prominence::Page
        } else {
            Prominence::Always
        };
        (!curves.is_empty()).then(|| {
            let body = Body::Curves {
                x_label: "bytes".into(),
                y_label: test.unit().into(),
                curves,
            };
            Exhibit::new(
                format!("{} by message size", capitalised(&test.to_string())),
                prominence,
                body,
            )
        })
    };
    points.into_iter().filter_map(chart).collect()
}

#[derive(Serialize)]
pub struct NodePair<'a> {
    nodes: [&'a str; 2],
    latency_us: f64,
}

pub fn node_pairs(trial: &Trial) -> Vec<NodePair<'_>> {
    let host = |rank: usize| trial.seats.get(rank).map(|seat| seat.host.as_str());
    let pair = |&([one, other], latency_us): &([usize; 2], f64)| {
        Some(NodePair {
            nodes: [host(one)?, host(other)?],
            latency_us,
        })
    };
    trial.node_pairs.iter().filter_map(pair).collect()
}

pub fn heat_map(pairs: &[NodePair]) -> Option<Exhibit> {
    let nodes: BTreeSet<_> = pairs.iter().flat_map(|pair| pair.nodes).collect();
    let latencies: BTreeMap<_, _> = pairs
        .iter()
        .map(|pair| (pair.nodes, pair.latency_us))
        .collect();
    let between = |one, other| {
        latencies
            .get(&[one, other])
            .or(latencies.get(&[other, one]))
            .copied()
    };
    let body = Body::HeatMap {
        unit: "us".into(),
        labels: nodes.iter().map(|&node| node.into()).collect(),
        values: nodes
            .iter()
            .map(|&one| nodes.iter().map(|&other| between(one, other)).collect())
            .collect(),
    };
    // Of two nodes it says no more than the table.
    let prominence = if nodes.len() > 2 {
        Prominence::Always
    } else {
        Prominence::Page
    };
    (!pairs.is_empty())
        .then(|| Exhibit::new("Latency of 8 B between each two nodes", prominence, body))
}
