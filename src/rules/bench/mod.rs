//! What measurements mean: for one job, for several MPIs side by side, and for the settings that were tried.

pub mod algorithms;
pub mod baseline;
pub mod candidates;
pub mod comparison;
mod conditions;
mod exhibits;
mod side_by_side;
mod tables;
pub mod tuning;
pub mod weigh;

use super::ids;
use crate::diagnosis::{Diagnosis, Finding};
use crate::facts::Facts;
use crate::facts::bench::{Memory, Route, Trial, figure};
use crate::text;

/// The report of one job. `whole` asks for every size in its tables.
pub fn judge(facts: &Facts, trial: &Trial, memory: Memory, whole: bool, out: &mut Diagnosis) {
    describe_job(facts, trial, out);
    for route in &trial.routes {
        out.area(conditions::area_of(route.span), route_summary(trial, route));
    }
    if memory == Memory::Device {
        out.headline.push("GPU buffers".into());
    }
    out.findings.extend(
        conditions::faults(facts, trial)
            .into_iter()
            .map(|(_, finding)| finding),
    );
    conditions::judge_figures(trial, memory, out);
    note_gaps("", trial, out);
    if trial.shape().nodes == 1 && trial.stop.is_none() {
        out.skip(
            "between nodes",
            "all ranks are on one node; give a launch line after --, or --nodes in an allocation",
        );
    }

    let (name, pairs) = (mpi_name(facts), exhibits::node_pairs(trial));
    out.exhibits.extend(
        [false, true]
            .into_iter()
            .filter_map(|collectives| exhibits::table(trial, collectives, whole)),
    );
    out.exhibits.extend(exhibits::curves(&[(&name, trial)]));
    out.exhibits.extend(exhibits::heat_map(&pairs));
    out.field("memory", memory);
    out.field("routes", &trial.routes);
    out.field("node_pairs", pairs);
    out.field(
        "measurements",
        exhibits::entries(&name, trial).collect::<Vec<_>>(),
    );
}

/// A launch that ended early, with the errors that the other rules found in it.
pub fn judge_stop(facts: &Facts, trial: &Trial, mut causes: Vec<Finding>, out: &mut Diagnosis) {
    let Some(stop) = &trial.stop else { return };
    if causes.is_empty() {
        causes.push(conditions::measured(
            ids::BENCHMARK_FAILED,
            conditions::RANKS,
        ));
    }
    causes[0].evidence.push(format!(
        "The benchmark of {} stopped: {stop}",
        mpi_name(facts)
    ));
    out.findings.extend(
        causes
            .into_iter()
            .map(|finding| finding.area(conditions::RANKS)),
    );
}

pub fn mpi_name(facts: &Facts) -> String {
    facts.mpi().map(ToString::to_string).unwrap_or_default()
}

fn describe_job(facts: &Facts, trial: &Trial, out: &mut Diagnosis) {
    let shape = trial.shape();
    out.headline.push(mpi_name(facts));
    out.field("live", (shape.ranks > 0).then_some(shape));
    out.field("start_up", trial.start_up);
    if let Some(time) = trial.start_up {
        out.area(
            "start-up",
            format!(
                "{:.2} s, of which MPI_Init took {:.2} s",
                time.seconds, time.init_seconds
            ),
        );
    }
    if shape.ranks > 0 {
        out.area(conditions::RANKS, format!("{shape}; {}", trial.binding()));
    }
}

fn route_summary(trial: &Trial, route: &Route) -> String {
    let mut parts = vec![route.to_string()];
    parts.extend(
        conditions::small_latency(trial, route.span).map(|found| format!("{found} for 8 B")),
    );
    if let Some(peak) = conditions::peak_bandwidth(trial, route.span) {
        parts.push(format!("up to {peak}"));
        parts.extend(
            conditions::link_rate(route)
                .map(|rate| format!("{}% of the link", figure(peak.value / rate * 100.0))),
        );
    }
    parts.join(", ")
}

/// Says what was planned and not measured. `whose` starts each line.
fn note_gaps(whose: &str, trial: &Trial, out: &mut Diagnosis) {
    if trial.left_out > 0 {
        let what = format!("{whose}{}", text::count(trial.left_out, "measurement"));
        out.skip(
            what,
            "the time ran out; raise --timeout, or choose fewer with --tests and --sizes",
        );
    }
    if let Some((_, message)) = trial.refused.first() {
        let cases = text::some_of(trial.refused.iter().map(|(case, _)| case), 3);
        let evidence = format!(
            "{whose}the MPI returned an error for {cases}: {}",
            message.lines().next().unwrap_or_default()
        );
        out.add(
            conditions::measured(ids::BENCHMARK_FAILED, conditions::RANKS)
                .about(whose)
                .evidence(evidence),
        );
    }
    out.incomplete |= trial.stop.is_some() || trial.measurements.is_empty();
}
