//! The worker of the `linked-mpi` feature gives the same results as the built-in one.
//!
//! scripts/test builds it against Debian's Open MPI.

use crate::app::App;
use crate::mapped::by_worker;
use crate::support::{Mpi, Report};

const WORKER: &str = env!("CARGO_BIN_EXE_mpidoctor-worker");

/// The report of the linked worker, which must agree with the built-in one.
#[track_caller]
fn agreed(app: &App) -> (Report, Report) {
    let check = app.check().arg("--no-trials");
    let (built_in, linked) = (
        check.clone().report(),
        check.args(["--worker", WORKER]).report(),
    );
    let results = |report: &Report| {
        (
            report.ids().join(" "),
            report.live_ranks(),
            report.output.status,
        )
    };
    assert!(
        results(&built_in) == results(&linked),
        "built in: {built_in}\nlinked: {linked}"
    );
    (built_in, linked)
}

#[test]
fn a_healthy_program() {
    let (built_in, linked) = agreed(&App::build(Mpi::DebianOpenMpi, "hello app"));
    assert!(
        linked.assert_quiet().live_ranks() == Some(2),
        "expected two ranks\n{linked}"
    );
    assert_eq!(by_worker(&built_in), by_worker(&linked));
}

#[test]
fn faults() {
    for (fault, id, stage) in [
        ("CRASH_IN_INIT", "mpi-crash", "MPI_Init"),
        ("ABORT_IN_ALLREDUCE", "mpi-crash", "MPI_Allreduce"),
        ("WRONG_SUM", "mpi-wrong-data", "MPI_Allreduce"),
    ] {
        let (_, linked) = agreed(&App::with_tool(Mpi::DebianOpenMpi, fault));
        linked.assert_first(id).assert_mentions(stage);
    }
}

#[test]
fn it_is_not_used_for_another_mpi() {
    let report = App::build(Mpi::DebianMpich, "hello app")
        .check()
        .args(["--worker", WORKER])
        .report();
    assert!(
        report.assert_quiet().json["live"].is_null(),
        "expected no live test\n{report}"
    );
    assert!(
        report.not_checked().concat().contains("libmpi.so.40"),
        "expected the reason\n{report}"
    );
}
