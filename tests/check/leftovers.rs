//! A finished, timed-out, interrupted or killed live test leaves no process and no file.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;

use crate::app::App;
use crate::support::{Mpi, Output, Running, descendants, is_alive, wait_until};

const FAMILIES: [Mpi; 3] = [Mpi::DebianOpenMpi, Mpi::OpenMpi50, Mpi::DebianMpich];

/// Starts `check` with TMPDIR and /dev/shm in the program's folder, where they can be seen afterwards.
fn start(app: &App, flags: &[&str]) -> Running {
    app.folder.folder("shm");
    let check = app
        .check()
        .arg("--no-trials")
        .args(flags)
        .env("TMPDIR", app.folder.folder("tmp"));
    check
        .under([
            "sh",
            "-c",
            r#"mount --bind shm /dev/shm && exec "$@""#,
            "sh",
        ])
        .spawn()
}

/// Waits until both ranks hang, and gives every process that mpidoctor has started.
fn processes_once_hung(app: &App, check: &Running) -> Vec<u32> {
    let hung = || fs::read_to_string(app.folder.join("hung")).is_ok_and(|marks| marks.len() == 2);
    assert!(
        wait_until(Duration::from_secs(60), hung),
        "the ranks of {:?} did not start",
        app.mpi
    );
    let processes = descendants(check.pid());
    assert!(
        processes.len() >= 3,
        "expected a launcher and two ranks: {processes:?}"
    );
    processes
}

#[track_caller]
fn assert_ended(processes: &[u32], output: &Output) {
    let alive = || {
        processes
            .iter()
            .copied()
            .filter(|&pid| is_alive(pid))
            .collect::<Vec<_>>()
    };
    wait_until(Duration::from_secs(10), || alive().is_empty());
    assert!(alive().is_empty(), "{:?} still run\n{output}", alive());
}

#[track_caller]
fn assert_no_file(app: &App) {
    for folder in ["tmp", "shm"] {
        let left: Vec<_> = fs::read_dir(app.folder.join(folder))
            .expect("list")
            .flatten()
            .map(|e| e.path())
            .collect();
        assert!(left.is_empty(), "{:?} left {left:?}", app.mpi);
    }
}

#[test]
fn after_a_pass_or_a_crash() {
    for mpi in FAMILIES {
        for (fault, status) in [("SOUND", 0), ("ABORT_IN_ALLREDUCE", 1)] {
            let app = App::with_tool(mpi, fault);
            start(&app, &[]).wait().assert_status(status);
            assert_no_file(&app);
        }
    }
}

#[test]
fn after_a_timeout() {
    std::thread::scope(|scope| {
        for mpi in FAMILIES {
            scope.spawn(move || {
                let app = App::with_tool(mpi, "HANG_IN_ALLREDUCE");
                let check = start(&app, &["--timeout", "10"]);
                let processes = processes_once_hung(&app, &check);
                let output = check.wait();
                output
                    .assert_status(1)
                    .assert_prints("mpi-hang")
                    .assert_prints("MPI_Allreduce");
                assert_ended(&processes, &output);
                assert_no_file(&app);
            });
        }
    });
}

#[test]
fn after_ctrl_c_or_sigterm() {
    for (mpi, signal) in FAMILIES
        .map(|mpi| (mpi, Signal::INT))
        .into_iter()
        .chain([(FAMILIES[0], Signal::TERM)])
    {
        let app = App::with_tool(mpi, "HANG_IN_ALLREDUCE");
        let check = start(&app, &["--timeout", "600"]);
        let processes = processes_once_hung(&app, &check);
        check.signal(signal);
        let output = check.wait();
        output.assert_status(128 + signal.as_raw());
        assert_ended(&processes, &output);
        assert_no_file(&app);
    }
}

#[test]
fn even_sigkill_leaves_no_process() {
    for mpi in FAMILIES {
        let app = App::with_tool(mpi, "HANG_IN_ALLREDUCE");
        let check = start(&app, &["--timeout", "30"]);
        let processes = processes_once_hung(&app, &check);
        check.signal(Signal::KILL);
        assert_ended(&processes, &check.wait());
    }
}
