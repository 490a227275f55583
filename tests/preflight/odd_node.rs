//! Faults planted on one node.

use crate::cluster::{Cluster, assert_blames, build_solver};
use crate::support::Mpi;

#[test]
fn a_healthy_job_is_quiet_and_a_missing_library_names_its_node() {
    let cluster = Cluster::up(2, Mpi::DebianOpenMpi);
    for report in cluster.both_forms("", "") {
        report.assert_quiet();
        assert_eq!(
            (report.live_ranks(), &report.json["nodes"]),
            (Some(2), &2.into()),
            "{report}"
        );
        assert!(report.json["exclude"].is_null());
    }
    assert!(
        !cluster.scratch.join("started").exists(),
        "the program was started"
    );

    cluster.on("node2", "mount -t tmpfs tmpfs lib");
    cluster
        .real(30)
        .env("SLURM_KILL_BAD_EXIT", "1")
        .run()
        .assert_prints("libsolver.so: cannot open shared object file");
    for report in cluster.both_forms("", "") {
        assert_blames(&report, "library-missing", "error", "node2").assert_mentions("libsolver.so");
        report.assert_first("library-missing");
    }
    cluster.assert_idle();
}

#[test]
fn another_build_of_a_library_is_found_by_build_id_or_content() {
    let cluster = Cluster::up(3, Mpi::DebianOpenMpi);
    cluster.real(60).run().assert_prints("sum 126");
    for flags in [&[][..], &["-Wl,--build-id=none"]] {
        build_solver(&cluster.scratch, "lib/libsolver.so", 42, flags);
        build_solver(&cluster.scratch, "other.so", 41, flags);
        cluster.on("node1", "mount --bind other.so lib/libsolver.so");
        cluster.real(60).run().assert_prints("sum 125");
        for report in cluster.both_forms("", "") {
            assert_blames(&report, "node-library-differs", "error", "node1")
                .assert_mentions("libsolver.so");
        }
        cluster.on("node1", "umount lib/libsolver.so");
    }

    // The same build at another path is no difference.
    cluster.scratch.script(
        "moved",
        "#!/bin/sh\n[ $(hostname) = node2 ] && export LD_LIBRARY_PATH=$PWD/copy\nexec \"$@\"\n",
    );
    cluster.on("node2", "cp -r lib copy");
    cluster.driven("", "./moved").run().report().assert_quiet();
    cluster.assert_idle();
}

#[test]
fn a_lower_limit_or_another_setting_names_its_node() {
    let cluster = Cluster::up(3, Mpi::DebianMpich);
    let on_node2 = |command: &str| {
        cluster.scratch.script(
            "odd",
            format!("#!/bin/bash\n[ $(hostname) = node2 ] && {command}\nexec \"$@\"\n"),
        )
    };
    on_node2("ulimit -l 64");
    for report in cluster.both_forms("", "./odd") {
        assert_blames(&report, "node-limit-differs", "warning", "node2")
            .assert_mentions("ulimit -l");
    }
    cluster
        .driven("--fail-on warning", "./odd")
        .run()
        .assert_status(1);
    on_node2("export UCX_RNDV_THRESH=4096");
    assert_blames(
        &cluster.driven("", "./odd").run().report(),
        "node-setting-differs",
        "warning",
        "node2",
    )
    .assert_mentions("UCX_RNDV_THRESH");
    on_node2("ulimit -S -s unlimited");
    cluster.driven("", "./odd").run().report().assert_quiet();
    cluster.assert_idle();
}

#[test]
fn a_node_without_its_mpi_its_plugin_or_the_program_is_named() {
    let cluster = Cluster::up(2, Mpi::DebianOpenMpi);
    cluster.scratch.write("empty", "");
    let hide = |file: &str| cluster.on("node2", &format!("mount --bind empty $(realpath {file})"));
    hide("/usr/lib/x86_64-linux-gnu/openmpi/lib/openmpi3/mca_btl_vader.so");
    assert_blames(
        &cluster.driven("", "").run().report(),
        "node-library-differs",
        "warning",
        "node2",
    )
    .assert_mentions("mca_btl_vader.so");

    hide("/usr/lib/x86_64-linux-gnu/libmpi.so.40");
    let report = cluster.driven("", "").run().report();
    assert_eq!(
        (&report.findings[0].hosts[..], report.output.status),
        (&["node2".to_owned()][..], 1),
        "{report}"
    );
    report.findings[0].assert_mentions("libmpi.so.40");

    hide("app");
    assert_blames(
        &cluster.driven("", "").run().report(),
        "program-missing-on-node",
        "error",
        "node2",
    );
    cluster.assert_idle();
}

#[test]
fn a_rank_that_hangs_names_its_node_and_not_those_that_wait_for_it() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    for stall in ["node2 before", "node2 after"] {
        cluster.real(1).env("STALL", stall).run().assert_status(124);
        let report = cluster
            .driven("--timeout 5", "")
            .env("STALL", stall)
            .limit(30)
            .run()
            .report();
        assert_blames(&report, "mpi-hang", "error", "node2").assert_mentions("MPI_Init");
        assert_eq!(report.alarms().len(), 1, "{report}");
        cluster.assert_idle();
    }
    let inside = cluster
        .inside("--timeout 5", "")
        .env("STALL", "node2 before")
        .limit(30)
        .run();
    inside
        .assert_status(1)
        .assert_prints("node2: error[mpi-hang]")
        .assert_prints("libstall.so");
    cluster.assert_idle();
}

#[test]
fn a_rank_that_crashes_or_never_starts_names_its_node() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    let report = cluster
        .driven("", "")
        .env("STALL", "node2 crash")
        .run()
        .report();
    assert_blames(&report, "mpi-crash", "error", "node2");
    cluster.scratch.script(
        "fails",
        "#!/bin/sh\n[ $(hostname) = node2 ] && exit 3\nexec \"$@\"\n",
    );
    let report = cluster.driven("--timeout 3", "./fails").run().report();
    assert_blames(&report, "ranks-never-reported", "error", "node2");
    cluster.assert_idle();
}
