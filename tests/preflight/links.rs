//! Links that are cut, slow or wrongly chosen.

use crate::cluster::{Cluster, assert_blames};
use crate::support::Mpi;

/// Drops what `node` sends to the other nodes, but for Slurm's own traffic.
fn cut(cluster: &Cluster, node: &str, condition: &str) {
    let rules = format!(
        "add table ip cut; add chain ip cut out {{ type filter hook output priority 0; }}; \
         add rule ip cut out oif eth0 ip daddr != 10.77.0.254 tcp sport != 6818 tcp dport != 6818 {condition} drop"
    );
    cluster.on(node, &format!("nft '{rules}'"));
}

#[test]
fn a_cut_link_names_its_node() {
    let cluster = Cluster::up(3, Mpi::DebianOpenMpi);
    cut(&cluster, "node2", "tcp sport 1024-1099");
    cut(&cluster, "node2", "tcp dport 1024-1099");
    // Only MPI's own ports are cut, so that it starts.
    let run = |command: crate::support::Cmd| command.limit(40).run();
    run(cluster.real(2)).assert_status(124);
    for command in [
        cluster.driven("--timeout 12", ""),
        cluster.inside("--timeout 12", ""),
    ] {
        let report = run(command).report();
        let finding = report.assert_first("pair-cannot-talk");
        assert!(
            finding.hosts.contains(&"node2".into()) && report.json["exclude"] == "node2",
            "{report}"
        );
        assert_ne!(report.output.status, 0);
        cluster.assert_idle();
    }

    cut(&cluster, "node2", "");
    let report = run(cluster.driven("--timeout 5", "")).report();
    assert!(
        report.output.status == 1 && report.findings[0].hosts.contains(&"node2".into()),
        "{report}"
    );
    cluster.assert_idle();
}

#[test]
fn a_link_that_loses_only_large_packets_is_told_apart() {
    let cluster = Cluster::up(2, Mpi::DebianOpenMpi);
    cut(&cluster, "node2", "meta length > 1400");
    let report = cluster
        .driven("--timeout 12", "")
        .env("SLURM_PMIX_DIRECT_CONN", "false")
        .run()
        .report();
    report
        .assert_first("pair-cannot-talk")
        .assert_mentions("MTU");
    cluster.assert_idle();
}

#[test]
fn a_cut_link_is_named_where_mpi_waits_inside_connect() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    cut(&cluster, "node2", "");
    let report = cluster.driven("--timeout 6", "").limit(30).run().report();
    assert_eq!(
        report.assert_first("pair-cannot-talk").hosts,
        ["node1", "node2"],
        "{report}"
    );
    cluster.assert_idle();
}

#[test]
fn a_slow_node_is_retested_and_named() {
    let cluster = Cluster::up(3, Mpi::DebianOpenMpi);
    cluster.driven("", "").run().report().assert_quiet();
    cluster.on(
        "node3",
        "tc qdisc add dev eth0 root tbf rate 16mbit burst 32k latency 2s",
    );
    let report = cluster.driven("", "").run().report();
    assert_blames(&report, "slow-link", "warning", "node3").assert_mentions("measured twice");
}

#[test]
fn a_docker_bridge_on_every_node_is_the_cause_until_mpi_is_kept_from_it() {
    let cluster = Cluster::up(2, Mpi::OpenMpi40);
    for node in ["node1", "node2"] {
        cluster.on(node, "ip link add docker0 type bridge && ip address add 172.17.0.1/16 dev docker0 && ip link set docker0 up");
    }
    let report = cluster.driven("--timeout 12", "").run().report();
    let finding = report
        .assert_first("virtual-interface-used")
        .assert_mentions("docker0");
    assert_eq!(finding.fixes[0]["env"][0]["value"], "eth0", "{report}");
    cluster
        .driven("", "")
        .env("OMPI_MCA_btl_tcp_if_include", "eth0")
        .run()
        .report()
        .assert_quiet();
    cluster.assert_idle();
}
