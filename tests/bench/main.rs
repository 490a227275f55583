//! `bench` and `tune` on real MPIs. Every effect that a test looks for is either seen, or planted at a size
//! that no noise reaches.

mod baseline;
mod compare;
mod conditions;
mod measure;
mod recorded;
#[path = "../support/mod.rs"]
mod support;
mod tune;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use serde_json::Value;
use support::{Cmd, Mpi, Report, Scratch, mpidoctor, repo};

/// Spinning ranks need their cores, so these tests take turns.
fn alone() -> (MutexGuard<'static, ()>, Scratch) {
    static CORES: Mutex<()> = Mutex::new(());
    (
        CORES
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner()),
        Scratch::new(),
    )
}

/// `mpidoctor` with this MPI's module loaded and these words, split at spaces.
fn command(mpi: Mpi, words: &str) -> Cmd {
    mpidoctor().mpi(mpi).args(words.split(' '))
}

/// A `bench` that times one small message.
fn glance(mpi: Mpi) -> Cmd {
    command(mpi, "bench --tests latency --sizes 8 --time 0.01")
}

/// A program with fixtures/programs/meddle.c in front of its MPI.
fn meddled(mpi: Mpi, scratch: &Scratch) -> PathBuf {
    let library = mpi.compile(
        repo("fixtures/programs/meddle.c"),
        scratch.join("libmeddle.so"),
        &["-shared", "-fPIC"],
    );
    let flags = ["-Wl,--no-as-needed", library.to_str().unwrap()];
    mpi.compile(
        repo("fixtures/programs/hello.c"),
        scratch.join("meddled"),
        &flags,
    )
}

fn measurements(report: &Report) -> &[Value] {
    report.json["measurements"]
        .as_array()
        .unwrap_or_else(|| panic!("no measurements\n{report}"))
}

/// The errors and warnings, apart from those that depend on what else this machine is doing.
fn alarms(report: &Report) -> Vec<&str> {
    let ids = report
        .alarms()
        .into_iter()
        .map(|finding| finding.id.as_str());
    ids.filter(|id| !["host-busy", "latency-high", "bandwidth-low"].contains(id))
        .collect()
}
