//! The rules on made-up measurements, for hardware and job shapes that the test machine lacks.

use mpidoctor::diagnosis::Diagnosis;
use mpidoctor::facts::Facts;
use mpidoctor::facts::bench::{
    Case, Change, Control, Experiment, Knob, Link, Measurement, Medium, Memory, Order, Route, Seat,
    Span, Test, Trial, Tuning, Verdict,
};
use mpidoctor::rules::bench::algorithms::{Algorithm, best_by_size, best_for_all_sizes};
use mpidoctor::rules::bench::{judge, tuning};

fn measurement(test: Test, span: Span, bytes: usize, value: f64) -> Measurement {
    Measurement {
        case: Case { test, span, bytes },
        value,
        low: value * 0.95,
        high: value * 1.05,
        samples: 100,
        waited: 0.0,
    }
}

fn seats(places: &[(&str, &[u32])]) -> Vec<Seat> {
    places
        .iter()
        .map(|&(host, cpus)| Seat {
            host: host.into(),
            cpus: cpus.into(),
            host_cpus: 64,
        })
        .collect()
}

fn between_nodes(medium: Medium, latency: f64, bandwidth: f64) -> Trial {
    let (span, link) = (
        Span::BetweenNodes,
        Link {
            name: "port".into(),
            medium,
            gigabits: Some(100.0),
        },
    );
    let is_tcp = medium == Medium::Tcp;
    Trial {
        measurements: vec![
            measurement(Test::Latency, span, 8, latency),
            measurement(Test::Bandwidth, span, 4 << 20, bandwidth),
        ],
        seats: seats(&[("a", &[0]), ("b", &[0])]),
        routes: vec![Route {
            span,
            is_tcp,
            interface: is_tcp.then(|| link.clone()),
            fabric: (!is_tcp).then_some(link),
        }],
        ..Trial::default()
    }
}

fn ids(trial: &Trial) -> Vec<String> {
    let mut out = Diagnosis::default();
    judge(&Facts::default(), trial, Memory::Host, false, &mut out);
    out.findings
        .iter()
        .map(|finding| finding.id.to_string())
        .collect()
}

#[test]
fn figures_are_judged_by_the_medium_and_its_rate() {
    for (medium, latency, bandwidth, expected) in [
        (Medium::Infiniband, 1.4, 11_800.0, &[][..]),
        (Medium::Infiniband, 18.0, 11_800.0, &["latency-high"]),
        (Medium::Infiniband, 1.4, 3_000.0, &["bandwidth-low"]),
        (Medium::Efa, 18.0, 3_000.0, &[]),
        (Medium::Tcp, 40.0, 2_000.0, &[]),
        (
            Medium::Tcp,
            900.0,
            110.0,
            &["latency-high", "bandwidth-low"],
        ),
    ] {
        assert_eq!(
            ids(&between_nodes(medium, latency, bandwidth)),
            expected,
            "{medium}"
        );
    }
}

#[test]
fn a_busy_host_is_not_blamed_on_the_fabric() {
    let mut trial = between_nodes(Medium::Infiniband, 18.0, 3_000.0);
    trial.measurements[0].waited = 0.5;
    assert_eq!(ids(&trial), ["host-busy"]);
}

#[test]
fn crowding_counts_the_ranks_inside_each_mask() {
    let trial = |places: &[(&str, &[u32])]| Trial {
        seats: seats(places),
        ..Trial::default()
    };
    assert_eq!(
        trial(&[("a", &[0, 1]), ("a", &[0]), ("a", &[1])]).crowds()[0].1,
        3
    );
    let sockets = trial(&[
        ("a", &[0, 1]),
        ("b", &[0, 1]),
        ("a", &[0, 1]),
        ("b", &[0, 1]),
    ]);
    assert!(sockets.crowds().is_empty());
    assert_eq!(sockets.order(), Order::RoundRobin);
}

#[test]
fn han_outranks_tuned_only_across_nodes_and_ucc_only_when_enabled() {
    let controls = [
        ("tuned_priority", 30),
        ("han_priority", 35),
        ("self_priority", 75),
        ("ucc_priority", 100),
        ("ucc_enable", 0),
    ];
    let controls = controls.map(|(name, value)| Control {
        name: format!("coll_{name}"),
        value,
        choices: Vec::new(),
    });
    let trial = |second| Trial {
        controls: controls.to_vec(),
        seats: seats(&[("a", &[0]), (second, &[1])]),
        ..Trial::default()
    };
    assert!(trial("a").rivals_of_tuned().is_empty());
    assert_eq!(trial("b").rivals_of_tuned(), ["han"]);
}

#[test]
fn an_algorithm_that_loses_at_one_size_is_chosen_only_by_size() {
    let test = Test::Alltoall;
    let trial = |small, large| Trial {
        measurements: vec![
            measurement(test, Span::AllRanks, 8, small),
            measurement(test, Span::AllRanks, 1 << 20, large),
        ],
        ..Trial::default()
    };
    let timed = [
        ("bruck", trial(1.0, 3000.0)),
        ("pairwise", trial(10.0, 600.0)),
    ];
    let timed = timed.map(|(name, trial)| {
        (
            Algorithm {
                test,
                name: name.into(),
                number: 1,
            },
            trial,
        )
    });
    let names = |picks: Vec<mpidoctor::facts::bench::Pick>| {
        picks
            .into_iter()
            .map(|pick| pick.algorithm)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        names(best_by_size(&trial(10.0, 1000.0), &timed)),
        ["bruck", "pairwise"]
    );
    assert_eq!(
        names(best_for_all_sizes(test, &trial(10.0, 1000.0), &timed)),
        ["pairwise"]
    );
}

#[test]
fn a_confirmed_gain_is_a_warning_only_if_it_ends_a_setting() {
    let (slow, fast) = (
        between_nodes(Medium::Infiniband, 4.0, 9e3),
        between_nodes(Medium::Infiniband, 1.0, 9e3),
    );
    let found = |undone: &[&str], verdict| {
        let experiment = Experiment {
            knob: Knob::Transport,
            change: Change {
                undone: undone.iter().map(|&setting| setting.into()).collect(),
                ..Change::default()
            },
            focus: vec![slow.measurements[0].case],
            without: vec![slow.clone()],
            with: vec![fast.clone()],
            verdict,
            line: None,
            launch_args: Vec::new(),
        };
        let tuning = Tuning {
            untouched: slow.clone(),
            experiments: vec![experiment],
            ..Tuning::default()
        };
        let mut out = Diagnosis::default();
        tuning::judge(&Facts::default(), &tuning, &mut out);
        out.findings
            .first()
            .map(|finding| format!("{}[{}]", finding.severity, finding.id))
    };
    assert_eq!(
        found(&["UCX_TLS=ud"], Verdict::Faster).unwrap(),
        "warning[setting-slows-mpi]"
    );
    assert_eq!(found(&[], Verdict::Faster).unwrap(), "note[faster-setting]");
    assert_eq!(found(&["UCX_TLS=ud"], Verdict::WithinNoise), None);
}
