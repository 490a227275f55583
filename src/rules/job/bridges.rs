//! A bridge such as docker0 that carried the traffic, or may be why none arrived.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::links::tested;
use super::transport::{fabric_port, interface_of};
use super::{View, few, ids, shown};
use crate::diagnosis::{Basis, Diagnosis, Finding, Fix, Severity};
use crate::facts::environment::EnvChange;
use crate::facts::job::{Interface, Node, Record};
use crate::facts::live::Stage;
use crate::rules::settings::layers::{is_open_mpi, uses_libfabric, uses_ucx};

pub fn judge(view: &View, out: &mut Diagnosis) {
    let mut links = tested(view);
    links.retain(|(host, peer, _)| host != peer);
    let mut owners: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for node in &view.job.nodes {
        for bridge in node
            .network
            .interfaces
            .iter()
            .filter(|interface| interface.is_local_bridge())
        {
            owners
                .entry((&bridge.name, bridge.address))
                .or_default()
                .push(&node.host);
        }
    }
    let used = links
        .iter()
        .filter_map(|link| interface_of(view, link))
        .find(|interface| interface.is_local_bridge());
    let was_dialled = |address: IpAddr| {
        let waits = |(_, record): (_, &Record)| matches!(record, Record::Unanswered(all) if all.iter().any(|connection| connection.to == address));
        view.records().any(waits) || view.run.printed().any(|line| names(line, address))
    };
    // Open MPI's TCP transport tries every address of a peer, and one that both have leads back to the sender.
    let may_be_tried = |name: &str| {
        let lists = |parameter| {
            view.facts
                .settings
                .mca(parameter)
                .map(|list| list.value.split(',').any(|entry| entry == name))
        };
        let has_fabric = view.nodes.values().all(|node| fabric_port(node).is_some());
        is_open_mpi(view.facts)
            && !has_fabric
            && lists("btl_tcp_if_include").unwrap_or(lists("btl_tcp_if_exclude") != Some(true))
    };
    let failed_in_messages = !view.run.passed()
        && view
            .run
            .ranks
            .iter()
            .all(|rank| rank.world.is_some_and(|world| world.size > 1));
    let has_left_messages = view
        .run
        .ranks
        .iter()
        .any(|rank| matches!(rank.stage, Stage::Gpu | Stage::Finalize | Stage::Done));
    let spans_nodes = view.nodes.len() > 1 || view.job.is_partial;
    owners.retain(|&(name, address), hosts| match used {
        Some(used) => used.name == *name,
        None => {
            let is_silent = out.has(&ids::PAIR_CANNOT_TALK)
                && hosts.len() > 1
                && may_be_tried(name)
                && links.is_empty();
            !view.run.passed()
                && spans_nodes
                && !has_left_messages
                && (was_dialled(address) || failed_in_messages && is_silent)
        }
    });
    if owners.is_empty() {
        return;
    }

    let bridges: BTreeSet<_> = owners.keys().map(|(name, _)| name.as_str()).collect();
    let finding = Finding::new(ids::VIRTUAL_INTERFACE_USED)
        .basis(Basis::Live)
        .rank(25)
        .title(format!(
            "MPI uses {}, which is no way between nodes",
            Vec::from_iter(bridges).join(" and ")
        ))
        .more_evidence(few(owners.iter().map(|((name, address), hosts)| {
            format!("{name} has the address {address} on {}", shown(hosts))
        })))
        .hosts(owners.values().flatten().copied())
        .fixes(keep_to_real_interface(view));
    out.add(if view.run.passed() {
        finding.severity(Severity::Warning)
    } else {
        finding
    });
}

/// 172.17.0.10 is not 172.17.0.1.
fn names(line: &str, address: IpAddr) -> bool {
    let address = address.to_string();
    let is_digit = |letter: char| letter.is_ascii_digit();
    line.match_indices(&address).any(|(at, _)| {
        !line[..at].ends_with(is_digit) && !line[at + address.len()..].starts_with(is_digit)
    })
}

fn keep_to_real_interface(view: &View) -> Option<Fix> {
    let is_real = |interface: &&Interface| {
        let has_it = |node: &&Node| {
            node.network
                .interfaces
                .iter()
                .any(|other| other.name == interface.name)
        };
        !interface.is_local_bridge() && view.nodes.values().all(has_it)
    };
    let interfaces = &view.job.nodes.first()?.network.interfaces;
    let real = &interfaces.iter().find(is_real)?.name;
    let variables = [
        (is_open_mpi(view.facts), "OMPI_MCA_btl_tcp_if_include"),
        (uses_ucx(view.facts), "UCX_NET_DEVICES"),
        (uses_libfabric(view.facts), "FI_TCP_IFACE"),
    ];
    let changes = variables
        .into_iter()
        .filter(|(is_used, _)| *is_used)
        .map(|(_, name)| EnvChange::set(name, real));
    let fix = Fix::environment(format!("Keep MPI to the real interface, {real}"), changes);
    (!fix.env.is_empty()).then_some(fix)
}
