//! The two tables of a comparison: the figures, and how each MPI ran.

use super::comparison::Contender;
use super::{candidates, exhibits, weigh};
use crate::diagnosis::{Body, Exhibit, Prominence};
use crate::facts::Facts;
use crate::facts::bench::{Case, Knob, Span, Trial, figure, size_words};
use crate::rules::settings::layers;

pub fn figures(contenders: &[Contender], whole: bool) -> Exhibit {
    let first = &contenders[0].trial;
    let mut cases: Vec<_> = contenders
        .iter()
        .flat_map(|one| weigh::cases_of(&one.trial))
        .collect();
    cases.sort();
    cases.dedup();
    let is_end = |case: &Case| {
        let kin = || {
            cases
                .iter()
                .filter(|other| (other.test, other.span) == (case.test, case.span))
        };
        kin().next() == Some(case) || kin().next_back() == Some(case)
    };
    let is_gap = |case: &Case| {
        contenders
            .iter()
            .filter_map(|one| one.gap.as_ref())
            .any(|gap| gap.cases[0] == *case)
    };
    let row = |&case: &Case| {
        let cell = |(index, one): (usize, &Contender)| match (
            one.trial.get(case),
            first.get(case).filter(|_| index > 0),
        ) {
            (Some(own), Some(base)) => format!(
                "{} ({}x)",
                exhibits::with_spread(own),
                figure(own.cost() / base.cost())
            ),
            (Some(own), None) => exhibits::with_spread(own),
            (None, _) => String::new(),
        };
        [label(case, first.routes.len() > 1)]
            .into_iter()
            .chain(contenders.iter().enumerate().map(cell))
            .collect()
    };
    let rows = cases
        .iter()
        .filter(|case| whole || is_end(case) || is_gap(case))
        .map(row)
        .collect();
    let title = "Side by side (median ± spread; in brackets, the time against the first)";
    Exhibit::new(
        title,
        Prominence::Always,
        Body::Table {
            header: header(contenders),
            rows,
        },
    )
}

fn label(case: Case, names_span: bool) -> String {
    let Case { test, span, bytes } = case;
    let size = if bytes == 0 {
        String::new()
    } else {
        format!(" {}", size_words(bytes))
    };
    let span = if names_span && span != Span::AllRanks {
        format!(" {span}")
    } else {
        String::new()
    };
    format!("{test}{size}{span}, {}", test.unit())
}

fn header(contenders: &[Contender]) -> Vec<String> {
    [String::new()]
        .into_iter()
        .chain(contenders.iter().map(|one| one.name.clone()))
        .collect()
}

pub fn traits_of(contender: &Contender) -> Vec<(&'static str, String)> {
    let Contender { facts, trial, .. } = contender;
    let route = |span| {
        trial
            .route(span)
            .map_or_else(|| "-".into(), ToString::to_string)
    };
    let cpus = trial
        .seats
        .iter()
        .take(2)
        .map(|seat| crate::hostlist::ranges(seat.cpus.iter().map(|&cpu| cpu.into())));
    vec![
        ("transport inside a node", route(Span::InsideNode)),
        ("transport between nodes", route(Span::BetweenNodes)),
        ("network layer", network_layer(facts, trial)),
        ("binding", trial.binding().to_string()),
        (
            "first two ranks on CPUs",
            cpus.collect::<Vec<_>>().join(" and "),
        ),
        ("rank order", trial.order().to_string()),
        ("collective component", collective_component(facts, trial)),
    ]
}

/// Open MPI unloads the plugins that it has not chosen. Where there are none, the build and settings tell.
fn network_layer(facts: &Facts, trial: &Trial) -> String {
    let mapped = trial
        .run
        .ranks
        .iter()
        .flat_map(|rank| &rank.mapped)
        .map(|path| path.name());
    let plugin = |name: String| {
        Some(
            name.strip_prefix("mca_pml_")?
                .strip_suffix(".so")?
                .to_owned(),
        )
    };
    let chosen = mapped
        .filter_map(plugin)
        .find(|name| ["ob1", "ucx", "cm"].contains(&name.as_str()));
    match chosen.as_deref() {
        Some("ucx") => "UCX".into(),
        Some(name) => name.into(),
        None if layers::uses_ucx(facts) => "UCX".into(),
        None if layers::uses_libfabric(facts) => "libfabric".into(),
        None => "built in".into(),
    }
}

fn collective_component(facts: &Facts, trial: &Trial) -> String {
    let has_tuned = trial.control("coll_tuned_priority").is_some();
    let component = trial
        .rivals_of_tuned()
        .first()
        .copied()
        .unwrap_or(if has_tuned { "tuned" } else { "built in" });
    let is_set = !candidates::in_force(Knob::Collectives, facts, trial).is_empty();
    format!("{component}{}", if is_set { ", with settings" } else { "" })
}

pub fn differences(contenders: &[Contender], traits: &[Vec<(&'static str, String)>]) -> Exhibit {
    let start_up = |one: &Contender| {
        one.trial
            .start_up
            .map_or_else(String::new, |time| format!("{:.2} s", time.seconds))
    };
    let row = |at: usize| {
        [traits[0][at].0.to_owned()]
            .into_iter()
            .chain(traits.iter().map(|all| all[at].1.clone()))
            .collect::<Vec<_>>()
    };
    let mut rows: Vec<_> = (0..traits[0].len())
        .map(row)
        .filter(|row| row[1..].iter().any(|cell| cell != "-"))
        .collect();
    for row in rows
        .iter_mut()
        .filter(|row| row[2..].iter().any(|cell| *cell != row[1]))
    {
        row[0].push_str(" *");
    }
    rows.push(
        ["start-up".into()]
            .into_iter()
            .chain(contenders.iter().map(start_up))
            .collect(),
    );
    Exhibit::new(
        "How each ran (* differs)",
        Prominence::Always,
        Body::Table {
            header: header(contenders),
            rows,
        },
    )
}
