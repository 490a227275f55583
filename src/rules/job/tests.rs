//! The checks for hardware that no test machine has, and for faults that cannot be planted, on edited facts.

use crate::diagnosis::{Diagnosis, Finding};
use crate::facts::Facts;
use crate::facts::cpu::Feature;
use crate::facts::host::FabricKind;
use crate::facts::job::{
    Connection, Interface, Job, Link, Network, Node, Pace, Port, Record, Transport, Variant,
};
use crate::facts::live::{End, Frame, Live, Rank, Run, Stage, World};

use crate::rules::ids;

/// A job that passed, with one rank on each of `n1`, `n2` and so on, and a link from the first to each other.
fn job(nodes: usize) -> (Job, Run) {
    let host = |index: usize| format!("n{}", index + 1);
    let rank = |rank| Rank {
        host: host(rank),
        stage: Stage::Done,
        world: Some(World { rank, size: nodes }),
        ..Rank::default()
    };
    let mut ranks: Vec<_> = (0..nodes).map(rank).collect();
    let pace = Pace {
        small: 2e-6,
        large: 1e-4,
        was_disturbed: false,
    };
    ranks[0].job.extend((1..nodes).map(|peer| {
        Record::Link(Box::new(Link {
            peer,
            pace,
            retest: None,
            tcp: None,
        }))
    }));
    let nodes = (0..nodes)
        .map(|index| Node {
            host: host(index),
            ..Node::default()
        })
        .collect();
    (
        Job {
            nodes,
            ..Job::default()
        },
        Run {
            ranks,
            ..Run::default()
        },
    )
}

fn findings(job: Job, run: Run) -> Vec<Finding> {
    let mut out = Diagnosis::default();
    super::judge(
        &Facts {
            job: Some(job),
            live: Live::Ran(Box::new(run)),
            ..Facts::default()
        },
        &mut out,
    );
    out.findings
}

fn named(findings: &[Finding]) -> Vec<String> {
    findings
        .iter()
        .map(|finding| format!("{} {}", finding.id, finding.hosts.join(",")))
        .collect()
}

fn with_odd_second_node(usual: &Facts, odd: &Facts) -> Vec<String> {
    let (mut job, run) = job(3);
    job.nodes[1].fingerprint = 1;
    job.variants = (0..)
        .zip([usual, odd])
        .map(|(fingerprint, facts)| Variant {
            fingerprint,
            facts: facts.clone(),
        })
        .collect();
    named(&findings(job, run))
}

#[test]
fn an_older_cpu_or_another_driver_is_odd_and_a_newer_cpu_is_not() {
    let (older, mut newer) = (Facts::default(), Facts::default());
    newer.host.cpu_features.insert(Feature::Avx512f);
    assert_eq!(
        with_odd_second_node(&newer, &older),
        ["node-cpu-differs n2"]
    );
    assert!(with_odd_second_node(&older, &newer).is_empty());

    let [updated, stale] = ["550.54.15", "535.104.5"].map(|release| {
        let mut facts = Facts::default();
        facts.gpu.node.kernel_module = serde_json::from_value(release.into()).unwrap();
        facts
    });
    assert_eq!(
        with_odd_second_node(&updated, &stale),
        ["node-driver-differs n2"]
    );
    assert!(with_odd_second_node(&updated, &updated).is_empty());
}

#[test]
fn the_driver_must_suit_the_fabric() {
    let on = |kind, transport| {
        let (mut job, mut run) = job(2);
        let port = Port {
            name: "hca:1".into(),
            kind,
            is_ethernet: false,
            is_active: true,
            state: "ACTIVE".into(),
            gigabits: None,
        };
        job.nodes.iter_mut().for_each(|node| {
            node.network = Network {
                ports: vec![port.clone()],
                ..Network::default()
            }
        });
        run.ranks[0].job.push(Record::Transport(transport));
        named(&findings(job, run))
    };
    let verbs = Transport {
        has_verbs_device: true,
        ..Transport::default()
    };
    assert_eq!(
        on(
            FabricKind::Verbs,
            Transport {
                has_openib: true,
                ..verbs
            }
        ),
        ["openib-in-use n1"]
    );
    assert!(on(FabricKind::Verbs, verbs).is_empty());
    assert_eq!(
        on(FabricKind::OmniPath, verbs),
        ["verbs-on-psm-hardware n1"]
    );
    assert!(
        on(
            FabricKind::OmniPath,
            Transport {
                has_psm_device: true,
                ..verbs
            }
        )
        .is_empty()
    );
}

#[test]
fn a_link_that_was_slow_only_once_is_not_blamed() {
    let retested = |large| {
        let (job, mut run) = job(4);
        let Record::Link(link) = &mut run.ranks[0].job[2] else {
            unreachable!()
        };
        (link.retest, link.pace.large) = (Some(Pace { large, ..link.pace }), 5e-3);
        named(&findings(job, run))
    };
    assert_eq!(retested(5e-3), ["slow-link n1,n4"]);
    assert!(retested(1e-4).is_empty());
}

#[test]
fn a_bridge_is_blamed_only_for_its_own_address() {
    let after_printing = |address: &str| {
        let (mut job, mut run) = job(2);
        job.nodes[0].network.interfaces.push(Interface {
            name: "docker0".into(),
            address: [172, 17, 0, 1].into(),
        });
        run.ranks
            .iter_mut()
            .for_each(|rank| rank.stage = Stage::Links);
        run.output
            .push(format!("connect() to {address}:1024 failed"));
        named(&findings(job, run))
    };
    assert_eq!(after_printing("172.17.0.1"), ["virtual-interface-used n1"]);
    assert!(after_printing("172.17.0.12").is_empty());
}

/// The real hang comes at random, and the preflight pauses to avoid it.
#[test]
fn a_hang_in_ucxs_finalize_over_tcp_is_a_known_race() {
    let verdict = |stage, library: &str| {
        let (job, mut run) = job(2);
        if let Record::Link(link) = &mut run.ranks[0].job[0] {
            link.tcp = Some(Connection {
                from: [10, 0, 0, 1].into(),
                to: [10, 0, 0, 2].into(),
            });
        }
        for rank in &mut run.ranks {
            (rank.stage, rank.end) = (stage, Some(End::Deadline));
            rank.frames = vec![Frame {
                library: library.into(),
                symbol: None,
            }];
        }
        let mut facts = Facts {
            job: Some(job),
            live: Live::Ran(Box::new(run)),
            ..Facts::default()
        };
        facts.libraries.all.push(Default::default());
        let mpich = serde_json::json!({ "library": 0, "family": "mpich", "prefix": "/usr" });
        facts
            .stack
            .mpis
            .push(serde_json::from_value(mpich).unwrap());
        let mut out = Diagnosis::default();
        out.add(Finding::new(ids::MPI_HANG));
        super::judge(&facts, &mut out);
        (out.has(&ids::FINALIZE_RACE), out.has(&ids::MPI_HANG))
    };
    assert_eq!(verdict(Stage::Finalize, "/lib/libucp.so.0"), (true, false));
    assert_eq!(verdict(Stage::Finalize, "/lib/libtool.so"), (false, true));
    assert_eq!(
        verdict(Stage::Collective, "/lib/libucp.so.0"),
        (false, true)
    );
}
