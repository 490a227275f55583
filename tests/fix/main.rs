//! Trials and `mpidoctor fix`. Each planted fault's cure is tested in tests/faults.

mod bisection;
mod candidates;
mod readme;
mod shells;
#[path = "../support/mod.rs"]
mod support;

use support::{Cmd, MPIDOCTOR, Mpi, Scratch, bash, build_script, mpidoctor};

/// It starts in a tenth of a second, which many trials need.
const MPI: Mpi = Mpi::DebianMpich;

fn built(script: &str) -> Scratch {
    let scratch = Scratch::new();
    build_script(Some(MPI), script)
        .current_dir(&*scratch)
        .run()
        .assert_success();
    scratch
}

fn doctor(scratch: &Scratch, words: &[&str]) -> Cmd {
    mpidoctor().mpi(MPI).current_dir(&**scratch).args(words)
}

/// Runs the real program on two ranks.
fn real(scratch: &Scratch, before: &str) -> Cmd {
    bash(format!("{before}\nmpirun.mpich -n 2 ./app"))
        .arg(MPIDOCTOR)
        .mpi(MPI)
        .current_dir(&**scratch)
}

fn real_after_fix(scratch: &Scratch) -> Cmd {
    real(
        scratch,
        r#"lines=$("$1" fix ./app) || exit 99; eval "$lines""#,
    )
}

#[test]
fn a_healthy_stack_gets_no_lines_and_no_trials() {
    let scratch = built("hello app");
    let output = doctor(&scratch, &["fix", "./app"]).run();
    output.assert_success();
    assert_eq!(output.stdout, "");
    let report = doctor(&scratch, &["check", "--format", "json", "./app"])
        .run()
        .json();
    assert!(report["trials"].is_null(), "{report}");
}
