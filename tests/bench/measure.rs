//! What `bench` measures and prints.

use std::time::Duration;

use rustix::process::Signal;

use crate::support::{
    Cmd, MPIDOCTOR, Mpi, SlurmLab, descendants, is_alive, need, repo, wait_until,
};
use crate::{alarms, alone, command, glance, measurements, meddled};

const EVERY_TEST: &str = "latency,bandwidth,barrier,bcast,allreduce,allgather,alltoall,reduce,gather,scatter,allgatherv,alltoallv,reduce_scatter,scan";

#[test]
fn every_test_delivers_its_data_on_every_abi() {
    let (_turn, scratch) = alone();
    for (mpi, ranks) in [
        (Mpi::OpenMpi50, 5),
        (Mpi::DebianMpich, 2),
        (Mpi::StandardAbi, 2),
        (Mpi::Intel2021, 2),
    ] {
        let words = format!("bench --tests {EVERY_TEST} --sizes 4100 --time 0.002 -n {ranks}");
        let report = command(mpi, &words).arg(mpi.hello(&scratch)).report();
        report.output.assert_success();
        assert_eq!(report.live_ranks(), Some(ranks), "{report}");
        let tests: Vec<_> = measurements(&report)
            .iter()
            .map(|one| one["test"].as_str().unwrap())
            .collect();
        assert_eq!(tests.join(","), EVERY_TEST, "{report}");
        for one in measurements(&report) {
            let [low, value, high] =
                ["low", "value", "high"].map(|name| one[name].as_f64().unwrap());
            assert!(0.0 < low && low <= value && value <= high, "{one}");
            assert_eq!(
                one["unit"],
                if one["test"] == "bandwidth" {
                    "MB/s"
                } else {
                    "us"
                }
            );
            assert_eq!(
                one["bytes"],
                if one["test"] == "barrier" { 0 } else { 4100 }
            );
        }
    }
}

#[test]
fn the_text_report_has_start_up_tables_and_a_chart() {
    let _turn = alone();
    let output = command(Mpi::DebianOpenMpi, "bench --time 0.002 --sizes 8,1K,64K")
        .arg(need("/usr/bin/lmp"))
        .run();
    output.assert_success();
    for part in [
        "Open MPI 4.1.4",
        "MPI_Init took",
        "2 ranks on 1 node",
        "shared memory",
        "alltoall",
        "64 KiB",
        "(logarithmic)",
    ] {
        output.assert_prints(part);
    }
    assert_eq!(output.stderr, "", "a pipe gets no progress bar");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_csv_has_a_row_for_each_measurement() {
    let (_turn, scratch) = alone();
    let line = format!(
        "stty cols 120; {MPIDOCTOR} bench --tests latency --sizes 8,64 --format csv >out.csv"
    );
    let terminal = Cmd::new(need("/usr/bin/script"))
        .args(["-qec", &line, "/dev/null"])
        .mpi(Mpi::DebianMpich);
    terminal
        .env("TERM", "xterm")
        .current_dir(&*scratch)
        .run()
        .assert_success()
        .assert_prints("] measuring: ");
    let csv = std::fs::read_to_string(scratch.join("out.csv")).unwrap();
    let rows: Vec<_> = csv.lines().collect();
    assert!(
        rows.len() == 3 && rows[0].starts_with("test,bytes,value,unit,"),
        "{csv}"
    );
    assert!(
        rows[2].starts_with("latency,64,") && rows[2].ends_with(",inside_node,MPICH 4.0.2"),
        "{csv}"
    );
}

#[test]
fn the_timed_loops_allocate_nothing() {
    let (_turn, scratch) = alone();
    let (mpi, counts) = (Mpi::DebianOpenMpi, scratch.join("counts"));
    let program = meddled(mpi, &scratch);
    let count = |seconds| {
        let bench = command(
            mpi,
            "bench --tests latency,bandwidth,alltoall --sizes 64 --time",
        )
        .arg(seconds);
        bench
            .arg(&program)
            .env("MEDDLE_COUNT", &counts)
            .run()
            .assert_success();
        let text = std::fs::read_to_string(&counts).unwrap();
        let (sends, after_allocating) = text.split_once(' ').unwrap();
        (
            sends.parse::<u64>().unwrap(),
            after_allocating.parse::<u64>().unwrap(),
        )
    };
    let (short, long) = (count("0.0001"), count("0.3"));
    assert!(long.0 > short.0 && short.1 > 0, "{short:?} {long:?}");
    assert_eq!(
        long.1, short.1,
        "only the set-up of each case allocates, however long its loop"
    );
}

#[test]
fn wrong_data_is_an_error_and_gives_no_figure() {
    let (_turn, scratch) = alone();
    let mpi = Mpi::DebianMpich;
    let bench = command(
        mpi,
        "bench --tests latency,alltoall --sizes 64 --time 0.002",
    );
    let report = bench
        .arg(meddled(mpi, &scratch))
        .env("MEDDLE_CORRUPT", "1")
        .report();
    report
        .assert_finds("mpi-wrong-data", "error")
        .assert_mentions("alltoall of 64 B delivered a wrong byte at offset 5");
    assert_eq!(measurements(&report).len(), 1, "{report}");
}

#[test]
fn ctrl_c_gives_the_results_so_far() {
    let (_turn, scratch) = alone();
    let (mpi, marker) = (Mpi::DebianMpich, scratch.join("hanging"));
    let bench = command(
        mpi,
        "bench --format json --tests latency,bcast --sizes 64 --time 0.002 --save",
    )
    .arg(scratch.join("saved"));
    let hang = [
        ("MEDDLE_SETTING", "MEDDLE_HANG"),
        ("MEDDLE_HANG", marker.to_str().unwrap()),
    ];
    let running = bench.arg(meddled(mpi, &scratch)).envs(hang).spawn();
    assert!(wait_until(Duration::from_secs(30), || marker.exists()));
    let processes = descendants(running.pid());
    running.signal(Signal::INT);
    let report = running.wait().report();
    report.output.assert_status(130);
    assert_eq!(
        (&report.json["verdict"], measurements(&report).len()),
        (&"incomplete".into(), 1),
        "{report}"
    );
    assert!(
        alarms(&report).is_empty() && !processes.into_iter().any(is_alive),
        "{report}"
    );
    let names: Vec<_> = std::fs::read_dir(&*scratch)
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(
        names.len(),
        3,
        "neither a baseline nor its draft is left: {names:?}"
    );
}

#[test]
fn device_buffers_reach_an_mpi_with_gpu_support_and_crash_one_without() {
    let (_turn, scratch) = alone();
    let (mpi, driver) = (Mpi::OpenMpi41, scratch.join("libcuda.so.1"));
    let compile = Cmd::new("gcc").args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"]);
    compile
        .args([driver, repo("fixtures/simulated-cuda/libcuda.c")])
        .run()
        .assert_success();
    let program = mpi.hello(&scratch);
    let bench = || {
        command(
            mpi,
            "bench --memory device --tests latency,bandwidth,bcast --sizes 64K --time 0.002",
        )
        .arg(&program)
    };
    let simulated = || bench().env("LD_LIBRARY_PATH", &*scratch);

    let report = simulated().env("OMPI_MCA_opal_cuda_support", "1").report();
    assert!(
        alarms(&report).is_empty() && measurements(&report).len() == 3,
        "{report}"
    );
    let report = simulated().report();
    assert!(
        !alarms(&report).is_empty() && measurements(&report).is_empty(),
        "{report}"
    );
    bench()
        .run()
        .assert_status(2)
        .assert_prints("no GPU buffers");
}

#[test]
fn nodes_are_measured_inside_between_and_pair_by_pair() {
    let (_turn, scratch) = alone();
    let (lab, mpi) = (SlurmLab::up(3), Mpi::DebianOpenMpi);
    let program = mpi.hello(&scratch);
    let srun = || {
        glance(mpi)
            .args("-- srun --mpi=pmix -N3 -n6 --ntasks-per-node=2".split(' '))
            .arg(&program)
            .env("OMPI_MCA_mpi_yield_when_idle", "1")
    };
    let report = lab.login(srun()).report();
    let spans: Vec<_> = measurements(&report)
        .iter()
        .map(|one| one["span"].as_str().unwrap())
        .collect();
    assert_eq!(spans, ["inside_node", "between_nodes"], "{report}");
    assert_eq!(report.json["routes"][0]["is_tcp"], false);
    assert_eq!(report.json["routes"][1]["is_tcp"], true);
    assert_eq!(report.json["node_pairs"].as_array().unwrap().len(), 3);
    report.assert_lacks("tcp-on-fabric");

    for (name, content) in [
        ("state", "4: ACTIVE"),
        ("rate", "100 Gb/sec (4X EDR)"),
        ("link_layer", "InfiniBand"),
    ] {
        scratch.write(
            format!("sys/class/infiniband/mlx5_0/ports/1/{name}"),
            content,
        );
    }
    let own_launcher = glance(Mpi::DebianMpich)
        .args(["--nodes", "2", "-n", "2"])
        .under(["salloc", "-Q", "-N2"]);
    let report = lab
        .login(own_launcher.env("MPIDOCTOR_SYSFS_ROOT", scratch.join("sys")))
        .report();
    report
        .assert_finds("tcp-on-fabric", "warning")
        .assert_mentions("mlx5_0");
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    let (_turn, _scratch) = alone();
    for (words, cause) in [
        ("bench /bin/true", "no MPI library"),
        ("bench --mpi /etc", "no MPI library is in this folder"),
        ("bench -n 1", "two"),
        ("bench --sizes 3X", "3X"),
        ("bench --sizes 0", "from 1"),
        ("bench --time nan", "seconds"),
        ("bench --static", "--static"),
        ("bench --save /nowhere/saved", "/nowhere/saved"),
        ("bench --nodes 2 -n 3", "evenly"),
        ("bench -n 4 -- mpirun -n 2 lmp", "launch line"),
        ("bench --mpi lmp --mpi lmp --save x", "one MPI"),
        ("tune --collectives latency", "no collective"),
        ("tune --budget 0", "seconds"),
    ] {
        command(Mpi::DebianOpenMpi, words)
            .run()
            .assert_status(2)
            .assert_prints(cause);
    }
}
