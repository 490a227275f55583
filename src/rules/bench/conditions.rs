//! What was wrong with the conditions of a launch, and whether its figures suit the hardware.

use super::{candidates, tables};
use crate::diagnosis::{Basis, CheckId, Diagnosis, Finding};
use crate::facts::Facts;
use crate::facts::bench::{
    Case, Knob, Link, Measurement, Medium, Memory, Route, Span, Test, Trial, figure,
};
use crate::rules::ids;
use crate::{hostlist, text};

pub const RANKS: &str = "ranks";
/// Starts a line of evidence that names a suspect setting.
pub const IN_FORCE: &str = "in force: ";
const LARGE_MESSAGE: usize = 1 << 20;

/// The summary line of a span.
pub fn area_of(span: Span) -> &'static str {
    match span {
        Span::InsideNode => "in node",
        Span::BetweenNodes => "network",
        Span::AllRanks => "collectives",
    }
}

pub fn measured(id: CheckId, area: &str) -> Finding {
    Finding::new(id)
        .basis(Basis::Live)
        .area(area)
        .host_dependent(false)
}

/// The faults that show without a stopwatch, each with the knob that could cure it.
pub fn faults(facts: &Facts, trial: &Trial) -> Vec<(Option<Knob>, Finding)> {
    let with_settings = |knob, finding: Finding| {
        let settings = candidates::in_force(knob, facts, trial).into_iter();
        (
            Some(knob),
            finding.more_evidence(settings.map(|setting| format!("{IN_FORCE}{setting}"))),
        )
    };
    let mut found = Vec::new();
    found.extend(crowding(trial).map(|finding| with_settings(Knob::Binding, finding)));
    if trial.uses_tcp(Span::InsideNode) {
        let finding = measured(ids::TCP_WITHIN_NODE, area_of(Span::InsideNode)).evidence(
            "messages between two ranks of one node went through a TCP socket, not shared memory",
        );
        found.push(with_settings(Knob::Transport, finding));
    }
    if let Some(Link { name, medium, .. }) = unused_fabric(trial) {
        let finding = measured(ids::TCP_ON_FABRIC, area_of(Span::BetweenNodes)).evidence(format!(
            "messages between nodes went through a TCP socket, although {name} ({medium}) is active"
        ));
        found.push(with_settings(Knob::Transport, finding));
    }
    found.extend(busy_host(trial).map(|finding| (None, finding)));
    found
}

/// A port made for MPI that TCP bypassed. Many Ethernet cards offer RoCE on networks that cannot carry it.
pub fn unused_fabric(trial: &Trial) -> Option<&Link> {
    let route = trial
        .route(Span::BetweenNodes)
        .filter(|route| route.is_tcp)?;
    route
        .fabric
        .as_ref()
        .filter(|port| !matches!(port.medium, Medium::Roce | Medium::Unknown))
}

fn crowding(trial: &Trial) -> Option<Finding> {
    let crowds = trial.crowds();
    let &(seat, ranks) = crowds.first()?;
    let cpus = hostlist::ranges(seat.cpus.iter().map(|&cpu| cpu.into()));
    let on_host = trial
        .seats
        .iter()
        .filter(|other| other.host == seat.host)
        .count();
    let finding = if on_host > seat.host_cpus {
        let evidence = format!(
            "{} has {} for {on_host} ranks",
            seat.host,
            text::count(seat.host_cpus, "CPU")
        );
        measured(ids::NODE_OVERSUBSCRIBED, RANKS).evidence(evidence)
    } else {
        let evidence = format!(
            "{ranks} ranks on {} are bound to CPU {cpus}, of {} there",
            seat.host, seat.host_cpus
        );
        measured(ids::RANKS_SHARE_CORE, RANKS).evidence(evidence)
    };
    let finding = finding.severity(crate::diagnosis::Severity::Warning);
    Some(
        finding
            .evidence("The figures show their wait for a core, not the MPI.")
            .hosts(crowds.iter().map(|(seat, _)| &seat.host)),
    )
}

pub fn busy_host(trial: &Trial) -> Option<Finding> {
    let evidence = format!(
        "a rank waited for a CPU {:.0}% of the time, by the kernel's count",
        trial.waited() * 100.0
    );
    trial
        .is_disturbed()
        .then(|| measured(ids::HOST_BUSY, RANKS).evidence(evidence))
}

/// Judges each route's latency and bandwidth by what its medium usually gives.
pub fn judge_figures(trial: &Trial, memory: Memory, out: &mut Diagnosis) {
    const WHAT: &str = "the figures against the hardware";
    if trial.is_disturbed() || !trial.crowds().is_empty() {
        return out.skip(WHAT, "the ranks did not have their CPUs to themselves");
    }
    if memory == Memory::Device {
        return out.skip(WHAT, "the usual figures are for host memory");
    }
    for route in &trial.routes {
        match route.medium() {
            Medium::Unknown => out.skip(
                WHAT,
                "the fabric between the nodes is not one that mpidoctor knows",
            ),
            Medium::Tcp if route.span == Span::InsideNode => {}
            _ => out.findings.extend(
                high_latency(trial, route)
                    .into_iter()
                    .chain(low_bandwidth(trial, route)),
            ),
        }
    }
}

pub fn small_latency(trial: &Trial, span: Span) -> Option<&Measurement> {
    trial.get(Case {
        test: Test::Latency,
        span,
        bytes: 8,
    })
}

pub fn peak_bandwidth(trial: &Trial, span: Span) -> Option<&Measurement> {
    let is_large = |case: Case| {
        case.test == Test::Bandwidth && case.span == span && case.bytes >= LARGE_MESSAGE
    };
    trial
        .measurements
        .iter()
        .filter(|one| is_large(one.case))
        .max_by(|one, other| one.value.total_cmp(&other.value))
}

/// The link's rate in MB/s.
pub fn link_rate(route: &Route) -> Option<f64> {
    Some(route.link()?.gigabits? * 1e3 / 8.0)
}

fn high_latency(trial: &Trial, route: &Route) -> Option<Finding> {
    let expected = tables::expectation(route.medium())?;
    let found = small_latency(trial, route.span).filter(|found| found.low > expected.slow)?;
    let [from, to] = expected.usual;
    let evidence = format!(
        "{} is {found}; {route} usually gives {from} to {to} us",
        found.case
    );
    Some(
        measured(ids::LATENCY_HIGH, area_of(route.span))
            .about(route.span.to_string())
            .evidence(evidence),
    )
}

fn low_bandwidth(trial: &Trial, route: &Route) -> Option<Finding> {
    let (expected, rate) = (tables::expectation(route.medium())?, link_rate(route)?);
    let reachable = expected
        .most_gigabits
        .map_or(rate, |most| rate.min(most * 1e3 / 8.0));
    let least = reachable * expected.least_share?;
    let found = peak_bandwidth(trial, route.span).filter(|found| found.high < least)?;
    let evidence = format!(
        "{} is {found}, the best of any large size; {route} carries {} MB/s",
        found.case,
        figure(rate)
    );
    Some(measured(ids::BANDWIDTH_LOW, area_of(route.span)).evidence(evidence))
}
