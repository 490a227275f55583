//! The way that messages really took, against the hardware that the nodes have.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::links::{speed, tested};
use super::{View, few, ids, shown};
use crate::diagnosis::{Basis, Diagnosis, Finding, Fix, Severity};
use crate::facts::environment::EnvChange;
use crate::facts::host::FabricKind;
use crate::facts::job::{Interface, Link, Node, Port, Record, Transport};
use crate::facts::live::Stage;
use crate::facts::settings::Setting;
use crate::rules::settings::layers::{uses_libfabric, uses_ucx};

type Tested<'a> = (&'a str, &'a str, &'a Link);

pub fn judge(view: &View, out: &mut Diagnosis) {
    let (inside, between): (Vec<_>, Vec<_>) = tested(view)
        .into_iter()
        .partition(|(host, peer, _)| host == peer);
    tcp_within_node(view, &inside, out);
    tcp_on_fabric(view, &between, out);
    local_bridge(view, &between, out);
    slow_drivers(view, &between, out);
    ports(view, out);
}

/// ` over TCP on eth0`, or nothing where the links differ or the way is unknown.
pub fn way(view: &View, links: &[Tested]) -> String {
    if links.iter().all(|(_, _, link)| link.tcp.is_some()) {
        let names: BTreeSet<_> = links
            .iter()
            .filter_map(|link| interface_of(view, link))
            .map(|interface| &interface.name)
            .collect();
        return match names.first().filter(|_| names.len() == 1) {
            Some(name) => format!(" over TCP on {name}"),
            None => " over TCP".into(),
        };
    }
    let port = links
        .first()
        .and_then(|(host, _, _)| fabric_port(view.nodes.get(host)?));
    let port = port.filter(|_| links.iter().all(|(_, _, link)| link.tcp.is_none()));
    port.map(|port| format!(" without TCP, on nodes with {}", port.fabric()))
        .unwrap_or_default()
}

fn interface_of<'a>(view: &View<'a>, (host, _, link): &Tested) -> Option<&'a Interface> {
    view.nodes.get(host)?.network.interface_with(link.tcp?.from)
}

fn fabric_port(node: &Node) -> Option<&Port> {
    node.network
        .active_ports()
        .min_by_key(|port| port.is_ethernet)
}

/// The settings that choose a transport.
fn choices<'a>(view: &View<'a>) -> Vec<&'a Setting> {
    let facts = view.facts;
    let is_open_mpi = facts.mpi().is_some_and(|mpi| mpi.family.is_open_mpi());
    let by_layer = [
        (is_open_mpi, "OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_mtl"),
        (uses_ucx(facts), "UCX_TLS UCX_NET_DEVICES"),
        (uses_libfabric(facts), "FI_PROVIDER"),
        (
            !is_open_mpi,
            "I_MPI_FABRICS I_MPI_OFI_PROVIDER MPIR_CVAR_NOLOCAL MPIR_CVAR_NO_LOCAL",
        ),
    ];
    let variables = by_layer
        .into_iter()
        .filter(|(is_used, _)| *is_used)
        .flat_map(|(_, variables)| variables.split(' '));
    variables
        .filter_map(|variable| facts.settings.get(variable))
        .collect()
}

fn let_mpi_choose(view: &View) -> Option<Fix> {
    let is_variable = |setting: &&Setting| view.facts.environment.get(&setting.variable).is_some();
    let names: Vec<_> = choices(view)
        .into_iter()
        .filter(is_variable)
        .map(|setting| setting.variable.as_str())
        .collect();
    let text = format!("Let MPI choose its transport: unset {}", names.join(", "));
    (!names.is_empty()).then(|| Fix::environment(text, names.into_iter().map(EnvChange::unset)))
}

fn tcp_within_node(view: &View, links: &[Tested], out: &mut Diagnosis) {
    let over_tcp: Vec<_> = links
        .iter()
        .filter(|(_, _, link)| link.tcp.is_some())
        .collect();
    let Some((host, _, link)) = over_tcp.first() else {
        return;
    };
    let hosts: Vec<_> = over_tcp.iter().map(|&&(host, _, _)| host).collect();
    let finding = Finding::new(ids::TCP_WITHIN_NODE)
        .basis(Basis::Live)
        .evidence(format!(
            "1 MiB between two ranks of {host} went through a TCP socket: {}",
            speed(link.pace)
        ));
    out.add(match hosts.len() < links.len() {
        true => view.blame(finding, &hosts),
        false => finding
            .hosts(hosts)
            .more_evidence(choices(view).iter().map(ToString::to_string))
            .fixes(let_mpi_choose(view)),
    });
}

fn tcp_on_fabric(view: &View, links: &[Tested], out: &mut Diagnosis) {
    let port_of = |host: &str| fabric_port(view.nodes.get(host)?);
    let wasted: Vec<_> = links
        .iter()
        .filter(|(host, peer, link)| {
            link.tcp.is_some() && port_of(host).is_some() && port_of(peer).is_some()
        })
        .collect();
    let Some((first, port)) = wasted
        .first()
        .and_then(|&first| Some((first, port_of(first.0)?)))
    else {
        return;
    };
    let on = interface_of(view, first)
        .map(|interface| format!(" on {}", interface.name))
        .unwrap_or_default();
    let mut finding = Finding::new(ids::TCP_ON_FABRIC)
        .basis(Basis::Live)
        .title(format!(
            "MPI sends over TCP, though the nodes have {}",
            port.fabric()
        ))
        .evidence(format!(
            "1 MiB from {} to {} went through a TCP socket{on}: {}",
            first.0,
            first.1,
            speed(first.2.pace)
        ))
        .evidence(format!("{} has the active port {port}", first.0))
        .more_evidence(choices(view).iter().map(ToString::to_string))
        .hosts(wasted.iter().flat_map(|&&(host, peer, _)| [host, peer]))
        .fixes(let_mpi_choose(view))
        .fixes(ask_for_fabric(view, port));
    if !finding.fixes.is_empty() {
        finding.fixes.push(Fix::rebuild(format!(
            "Use an MPI that was built for {}, such as the site's own",
            port.fabric()
        )));
    }
    out.add(if port.is_ethernet {
        finding.severity(Severity::Note)
    } else {
        finding
    });
}

/// The setting that selects this hardware's own transport, where the MPI has the layer for it.
fn ask_for_fabric(view: &View, port: &Port) -> Option<Fix> {
    let facts = view.facts;
    let has_plugin = |name: &str| {
        facts
            .libraries
            .loaded()
            .any(|(_, library)| library.stem() == name)
    };
    let provider = match port.kind {
        FabricKind::Verbs => "verbs",
        FabricKind::OmniPath => "psm2",
        FabricKind::Efa => "efa",
        FabricKind::Slingshot => "cxi",
    };
    let set = |pairs: &[(&str, &str)]| {
        pairs
            .iter()
            .map(|(name, value)| EnvChange::set(*name, value))
            .collect::<Vec<_>>()
    };
    let changes = match (facts.mpi()?.family.is_open_mpi(), port.kind) {
        (true, FabricKind::Verbs)
            if has_plugin("libucp") || facts.settings.mca("pml").is_some() =>
        {
            set(&[("OMPI_MCA_pml", "ucx")])
        }
        (true, FabricKind::Verbs) => return None,
        (true, FabricKind::OmniPath) => set(&[("OMPI_MCA_pml", "cm"), ("OMPI_MCA_mtl", "psm2")]),
        (true, _) => set(&[
            ("OMPI_MCA_pml", "cm"),
            ("OMPI_MCA_mtl", "ofi"),
            ("FI_PROVIDER", provider),
        ]),
        (false, _) if uses_libfabric(facts) => set(&[("FI_PROVIDER", provider)]),
        (false, _) => return None,
    };
    Some(Fix::environment(
        format!(
            "Ask for {} by name; MPI then stops with the reason if it cannot use it",
            port.fabric()
        ),
        changes,
    ))
}

/// A bridge such as docker0 carried the traffic, or may be why none arrived.
fn local_bridge(view: &View, links: &[Tested], out: &mut Diagnosis) {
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
    let was_dialled = |address: std::net::IpAddr| {
        let waits = |(_, record): (_, &Record)| matches!(record, Record::Unanswered(all) if all.iter().any(|connection| connection.to == address));
        view.records().any(waits)
            || view
                .run
                .printed()
                .any(|line| line.contains(&address.to_string()))
    };
    // Open MPI's TCP transport tries every address of a peer, and one that both have leads back to the sender.
    let is_open_mpi = view.facts.mpi().is_some_and(|mpi| mpi.family.is_open_mpi());
    let may_be_tried = |name: &str| {
        let lists = |parameter| {
            view.facts
                .settings
                .mca(parameter)
                .map(|list| list.value.split(',').any(|entry| entry == name))
        };
        let has_fabric = view.nodes.values().all(|node| fabric_port(node).is_some());
        is_open_mpi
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

    let names: BTreeSet<_> = owners.keys().map(|(name, _)| name.as_str()).collect();
    let is_real = |interface: &&Interface| {
        let has_it = |node: &&Node| {
            node.network
                .interfaces
                .iter()
                .any(|other| other.name == interface.name)
        };
        !interface.is_local_bridge() && view.nodes.values().all(has_it)
    };
    let real = view
        .job
        .nodes
        .first()
        .and_then(|node| node.network.interfaces.iter().find(is_real));
    let fix = real.map(|real| {
        let variables = [
            (is_open_mpi, "OMPI_MCA_btl_tcp_if_include"),
            (uses_ucx(view.facts), "UCX_NET_DEVICES"),
            (uses_libfabric(view.facts), "FI_TCP_IFACE"),
        ];
        let changes = variables
            .into_iter()
            .filter(|(is_used, _)| *is_used)
            .map(|(_, name)| EnvChange::set(name, &real.name));
        Fix::environment(
            format!("Keep MPI to the real interface, {}", real.name),
            changes,
        )
    });
    let finding = Finding::new(ids::VIRTUAL_INTERFACE_USED)
        .basis(Basis::Live)
        .rank(25)
        .title(format!(
            "MPI uses {}, which is no way between nodes",
            Vec::from_iter(names).join(" and ")
        ))
        .more_evidence(few(owners.iter().map(|((name, address), hosts)| {
            format!("{name} has the address {address} on {}", shown(hosts))
        })))
        .hosts(owners.values().flatten().copied())
        .fixes(fix.filter(|fix| !fix.env.is_empty()));
    out.add(if view.run.passed() {
        finding.severity(Severity::Warning)
    } else {
        finding
    });
}

/// Transports that drive the fabric, but badly.
fn slow_drivers(view: &View, links: &[Tested], out: &mut Diagnosis) {
    let without_tcp: BTreeSet<_> = links
        .iter()
        .filter(|(_, _, link)| link.tcp.is_none())
        .flat_map(|&(host, peer, _)| [host, peer])
        .collect();
    let hosts_where = |holds: &dyn Fn(&Transport, &Port) -> bool| -> Vec<(&str, &Port)> {
        let found = view.records().filter_map(|(rank, record)| {
            let Record::Transport(transport) = record else {
                return None;
            };
            let port = fabric_port(view.nodes.get(rank.host.as_str())?)?;
            (without_tcp.contains(rank.host.as_str()) && holds(transport, port))
                .then_some((rank.host.as_str(), port))
        });
        found.collect()
    };
    let verbs_on_psm = hosts_where(&|transport, port| {
        port.is_made_for_psm() && transport.has_verbs_device && !transport.has_psm_device
    });
    let openib = hosts_where(&|transport, port| {
        !port.is_made_for_psm() && transport.has_openib && transport.has_verbs_device
    });
    for (id, found, seen) in [
        (
            ids::VERBS_ON_PSM_HARDWARE,
            verbs_on_psm,
            "holds /dev/infiniband/uverbs, and no device of PSM",
        ),
        (
            ids::OPENIB_IN_USE,
            openib,
            "runs the ob1 PML with mca_btl_openib.so",
        ),
    ] {
        if let Some((host, port)) = found.first() {
            let finding = Finding::new(id)
                .basis(Basis::Live)
                .evidence(format!("on {host}, with the port {port}, MPI {seen}"));
            out.add(
                finding
                    .more_evidence(choices(view).iter().map(ToString::to_string))
                    .hosts(found.iter().map(|&(host, _)| host)),
            );
        }
    }
}

/// A port that is down or slow where the other nodes' is not. An uncabled second port is common and harmless.
fn ports(view: &View, out: &mut Diagnosis) {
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
        format!("{}: {}", node.host, crate::text::some_of(ports, 4))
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
