//! Messages that got no answer: from a rank that is stuck, or over a link that is cut.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use super::links::{Pair, culprits, pair};
use super::{View, few, ids, shown, waiting};
use crate::diagnosis::{Basis, Diagnosis, Finding};
use crate::facts::job::{Record, Silence, Size, gave_up};
use crate::facts::live::{End, Rank, Stage};

pub fn judge(view: &View, out: &mut Diagnosis) {
    let mut cut: BTreeMap<Pair, String> = BTreeMap::new();
    let mut stuck: BTreeMap<usize, &Rank> = BTreeMap::new();
    let mut unplaced = Vec::new();
    for (rank, record) in view.records() {
        let Record::Silent(silence) = record else {
            continue;
        };
        match view.ranks.get(&silence.peer) {
            // Its own crash or error is the finding.
            Some(peer) if has_died(peer) => {}
            Some(peer) if silence.error.is_none() && !has_waited(peer) => {
                stuck.extend([(silence.peer, *peer)])
            }
            peer => match peer
                .map(|peer| peer.host.as_str())
                .or_else(|| planned_host(view, silence.peer))
            {
                Some(host) => {
                    cut.entry(pair(&rank.host, host))
                        .or_insert_with(|| describe(rank, silence, host));
                }
                None => unplaced.push(describe(rank, silence, "another node")),
            },
        }
    }
    // A rank that has not left MPI_Init also holds up, inside their first call, those that send to it.
    let is_starting = |rank: &&Rank| {
        matches!(rank.stage, Stage::Launch | Stage::Loading | Stage::Init) && !has_died(rank)
    };
    let starting: BTreeMap<_, _> = view
        .ranks
        .iter()
        .map(|(&number, &rank)| (number, rank))
        .filter(|(_, rank)| is_starting(rank))
        .collect();
    if !starting.is_empty() && view.run.ranks.iter().any(has_waited) {
        stuck = starting;
        cut.clear();
    }
    let connections = unanswered_connections(view);
    // An MPI that waits inside connect() is stuck, but the link is the cause.
    stuck.retain(|_, rank| {
        !connections
            .keys()
            .any(|&(one, other)| [one, other].contains(&rank.host.as_str()))
    });
    for (pair, line) in connections {
        cut.entry(pair).or_insert(line);
    }
    if !stuck.is_empty() {
        waiting::blame_stuck(
            view,
            &Vec::from_iter(stuck.into_values()),
            "the other ranks went on, and got no answer",
            out,
        );
    }
    if cut.is_empty() && unplaced.is_empty() {
        return;
    }

    let ends: BTreeSet<_> = cut.keys().flat_map(|&(one, other)| [one, other]).collect();
    let between: Vec<_> = cut
        .keys()
        .copied()
        .filter(|(one, other)| one != other)
        .collect();
    let (certain, either) = culprits(&between, &hosts_that_reached_others(view));
    let title = match (&certain[..], &between[..]) {
        ([_, ..], _) if either.is_empty() => format!(
            "Other nodes cannot exchange messages with {}",
            shown(&certain)
        ),
        (_, [(one, other)]) => format!("{one} and {other} cannot exchange messages"),
        (_, []) if !ends.is_empty() => format!(
            "Ranks on one node cannot exchange messages: {}",
            shown(&ends)
        ),
        _ => "Some nodes cannot exchange messages".into(),
    };
    let mut finding = Finding::new(ids::PAIR_CANNOT_TALK)
        .basis(Basis::Live)
        .title(title);
    finding.evidence = few(cut.into_values().chain(unplaced));
    if view.job.is_partial {
        finding
            .evidence
            .push("From here, a rank that hangs looks the same as a link that is cut.".into());
    }
    let excluded = [&certain[..], &either].concat();
    let finding = finding.hosts(if either.is_empty() && !certain.is_empty() {
        certain
    } else {
        Vec::from_iter(ends)
    });
    // Where no two nodes can talk, the cause is a firewall or a setting that all share.
    let spares_some = view.nodes.len() <= 2 || excluded.len() + 1 < view.nodes.len();
    out.add(if spares_some && !excluded.is_empty() {
        view.exclude(finding, &excluded)
    } else {
        finding
    });
}

fn has_died(rank: &Rank) -> bool {
    rank.failure.is_some() || matches!(rank.end, Some(End::Signal(_) | End::Exit(_)))
}

/// It kept its own deadlines, so it was running.
fn has_waited(rank: &Rank) -> bool {
    gave_up(rank).is_some()
        || rank
            .job
            .iter()
            .any(|record| matches!(record, Record::Silent(_)))
}

/// The host of a rank that was not heard, where the scheduler's plan leaves no doubt.
fn planned_host<'a>(view: &View<'a>, peer: usize) -> Option<&'a str> {
    let name = |rank: &'a Rank| {
        view.nodes
            .get(rank.host.as_str())
            .map_or(rank.host.as_str(), |node| node.scheduler_name())
    };
    let heard: BTreeSet<_> = view.run.ranks.iter().map(name).collect();
    let mut unheard = view
        .job
        .planned_hosts
        .iter()
        .filter(|host| !heard.contains(host.as_str()));
    if let (Some(host), None) = (unheard.next(), unheard.next()) {
        return Some(host);
    }
    let follows_plan = view
        .ranks
        .iter()
        .all(|(&number, &rank)| view.job.planned_host_of(number) == Some(name(rank)));
    view.job.planned_host_of(peer).filter(|_| follows_plan)
}

fn describe(rank: &Rank, silence: &Silence, peer_host: &str) -> String {
    let own = rank.number().unwrap_or_default();
    let ends = format!(
        "rank {own} on {} and rank {} on {peer_host}",
        rank.host, silence.peer
    );
    match (&silence.error, silence.size) {
        (Some(error), _) => format!("{ends}: {error}"),
        (None, Size::Small) => format!(
            "{ends}: no answer to a small message in {:.1} s",
            silence.seconds
        ),
        (None, Size::Large) => {
            format!("{ends}: small messages arrive, a large one does not (do the MTUs differ?)")
        }
    }
}

fn unanswered_connections<'a>(view: &View<'a>) -> BTreeMap<Pair<'a>, String> {
    // An address that several nodes have leads to none of them.
    let mut owners: HashMap<IpAddr, Option<&str>> = HashMap::new();
    for (&host, node) in &view.nodes {
        for interface in &node.network.interfaces {
            owners
                .entry(interface.address)
                .and_modify(|owner| *owner = None)
                .or_insert(Some(host));
        }
    }
    let mut lines = BTreeMap::new();
    for (rank, record) in view.records() {
        let Record::Unanswered(connections) = record else {
            continue;
        };
        for connection in connections {
            if let Some(&Some(host)) = owners.get(&connection.to) {
                let line = format!(
                    "{} gets no answer from {host} over TCP ({} to {}), {}",
                    rank.host, connection.from, connection.to, rank.stage
                );
                lines.entry(pair(&rank.host, host)).or_insert(line);
            }
        }
    }
    lines
}

fn hosts_that_reached_others<'a>(view: &View<'a>) -> BTreeSet<&'a str> {
    let is_elsewhere = |rank: &Rank, peer: &usize| {
        view.ranks
            .get(peer)
            .is_some_and(|peer| peer.host != rank.host)
    };
    let has_reached = |rank: &&Rank| {
        gave_up(rank).is_some_and(|heard| heard.iter().any(|peer| is_elsewhere(rank, peer)))
    };
    view.run
        .ranks
        .iter()
        .filter(has_reached)
        .map(|rank| rank.host.as_str())
        .collect()
}
