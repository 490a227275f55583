//! A fabric port that is down or slow where the other nodes' is not.

use std::collections::HashMap;

use super::{View, few, ids, shown};
use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::facts::job::Node;
use crate::text::some_of;

/// An uncabled second port is common and harmless, so each node is held against the usual one.
pub fn judge(view: &View, out: &mut Diagnosis) {
    let capacity = |node: &Node| {
        let active = || node.network.active_ports().filter(|port| !port.is_ethernet);
        (
            active().count(),
            active().filter_map(|port| port.gigabits).sum::<f64>() as u64,
        )
    };
    let mut nodes: Vec<_> = view
        .nodes
        .values()
        .copied()
        .filter(|node| !node.network.ports.is_empty())
        .collect();
    nodes.sort_by_key(|node| &node.host);
    let mut votes: HashMap<_, usize> = HashMap::new();
    nodes
        .iter()
        .for_each(|node| *votes.entry(capacity(node)).or_default() += 1);
    let Some((usual, _)) = votes
        .into_iter()
        .max_by_key(|&(capacity, votes)| (votes, capacity))
    else {
        return;
    };
    let line = |node: &Node, is_active: bool| {
        let ports = node
            .network
            .ports
            .iter()
            .filter(|port| port.is_active == is_active && !port.is_ethernet);
        format!("{}: {}", node.host, some_of(ports, 4))
    };
    let has_dead_port = |node: &Node| {
        node.network
            .ports
            .iter()
            .any(|port| !port.is_active && !port.is_ethernet)
    };
    let is_down = |node: &Node| {
        has_dead_port(node)
            && (capacity(node).0 < usual.0 || node.network.active_ports().next().is_none())
    };
    let is_slow = |node: &Node| capacity(node).0 == usual.0 && capacity(node).1 < usual.1;
    let example = nodes
        .iter()
        .find(|node| capacity(node) == usual && usual.0 > 0);
    for (id, is_active, is_odd) in [
        (
            ids::FABRIC_PORT_DOWN,
            false,
            &is_down as &dyn Fn(&Node) -> bool,
        ),
        (ids::FABRIC_PORT_SLOW, true, &is_slow),
    ] {
        let odd: Vec<_> = nodes.iter().filter(|node| is_odd(node)).collect();
        if odd.is_empty() {
            continue;
        }
        let hosts: Vec<_> = odd.iter().map(|node| node.host.as_str()).collect();
        let finding = Finding::new(id)
            .more_evidence(few(odd.iter().map(|node| line(node, is_active))))
            .more_evidence(example.map(|node| line(node, true)));
        let finding = Finding {
            title: format!("{} on {}", finding.title, shown(&hosts)),
            ..finding
        };
        out.add(match view.nodes.len() {
            1 => finding.hosts(hosts).severity(Severity::Note),
            all if hosts.len() == all => finding.hosts(hosts),
            _ => view.blame(finding, &hosts),
        });
    }
}
