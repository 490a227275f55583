//! The transport that messages really take, against simulated fabric hardware.

use crate::cluster::{Cluster, build_app, shell};
use crate::support::{Mpi, Scratch};
use crate::sysfs;

#[test]
fn tcp_beside_a_fabric_and_ports_that_are_down_or_slow() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    let scratch = &cluster.scratch;
    scratch.script(
        "tree",
        "#!/bin/sh\nexport MPIDOCTOR_SYSFS_ROOT=$PWD/$TREE/$(hostname)\nexec \"$@\"\n",
    );
    let report = |tree: &str, build: &dyn Fn(&str, bool)| {
        build(&format!("{tree}/node1"), false);
        build(&format!("{tree}/node2"), true);
        cluster
            .driven("", "./tree")
            .env("TREE", tree)
            .run()
            .report()
    };

    let infiniband = report("infiniband", &|root, _| {
        sysfs::port(scratch, root, "mlx5_0", "InfiniBand", Some(100));
        sysfs::port(scratch, root, "mlx5_1", "InfiniBand", None);
    });
    infiniband
        .assert_finds("tcp-on-fabric", "warning")
        .assert_mentions("InfiniBand")
        .assert_mentions("eth0");
    infiniband
        .assert_lacks("fabric-port-down")
        .assert_lacks("fabric-port-slow");
    for (device, layer, fabric) in [
        ("hfi1_0", "InfiniBand", "Omni-Path"),
        ("efa_0", "Unknown", "EFA"),
    ] {
        report(device, &|root, _| {
            sysfs::port(scratch, root, device, layer, Some(100))
        })
        .assert_finds("tcp-on-fabric", "warning")
        .assert_mentions(fabric);
    }
    report("cxi", &|root, _| sysfs::slingshot(scratch, root))
        .assert_finds("tcp-on-fabric", "warning")
        .assert_mentions("Slingshot");
    report("roce", &|root, _| {
        sysfs::port(scratch, root, "mlx5_0", "Ethernet", Some(25))
    })
    .assert_finds("tcp-on-fabric", "note");

    let down = report("down", &|root, is_odd| {
        sysfs::port(
            scratch,
            root,
            "mlx5_0",
            "InfiniBand",
            (!is_odd).then_some(100),
        )
    });
    assert_eq!(
        down.assert_finds("fabric-port-down", "warning")
            .assert_mentions("Polling")
            .hosts,
        ["node2"]
    );
    down.assert_lacks("tcp-on-fabric");
    let slow = report("slow", &|root, is_odd| {
        sysfs::port(
            scratch,
            root,
            "mlx5_0",
            "InfiniBand",
            Some(if is_odd { 25 } else { 100 }),
        )
    });
    assert_eq!(
        slow.assert_finds("fabric-port-slow", "warning").hosts,
        ["node2"]
    );
}

#[test]
fn tcp_inside_a_node_is_seen_under_either_mpi() {
    for (mpi, variable, list) in [
        (Mpi::DebianOpenMpi, "OMPI_MCA_btl", "tcp,self"),
        (Mpi::DebianMpich, "UCX_TLS", "tcp,self"),
    ] {
        let scratch = Scratch::new();
        build_app(mpi, &scratch);
        let line = format!(
            "mpidoctor preflight --format json -- {} -n 2 ./app",
            mpi.launch_words().join(" ")
        );
        let preflight = shell(mpi, &scratch, &line).env("OMPI_MCA_btl_tcp_if_include", "lo");
        let preflight = if mpi.is_open_mpi() {
            preflight
        } else {
            preflight.env_remove("OMPI_MCA_btl_tcp_if_include")
        };
        preflight.clone().run().report().assert_quiet();
        preflight
            .env(variable, list)
            .run()
            .report()
            .assert_finds("tcp-within-node", "warning")
            .assert_mentions(variable);
    }
}
