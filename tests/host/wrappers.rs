//! Shell wrappers are followed where their text settles what starts, and never run.

use crate::check_files;
use crate::support::{Mpi, Scratch, repo, stack};

const MPI: Mpi = Mpi::DebianMpich;

fn with_programs(names: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in names {
        MPI.compile(repo("fixtures/programs/hello.c"), scratch.join(name), &[]);
    }
    scratch
}

#[test]
fn nested_wrappers_are_followed_with_their_variables() {
    let scratch = with_programs(&["app.real"]);
    scratch.script(
        "inner",
        "#!/bin/sh\ntouch ran\nenv UCX_TLS=self \"${0%/*}/app.real\" \"$@\"\n",
    );
    let outer = scratch.script(
        "outer",
        "#!/usr/bin/env bash\ncd \"$(dirname \"$0\")\"\nexec ./inner \"$@\"\n",
    );
    let report = check_files(outer).mpi(MPI).report();
    report
        .assert_first("no-path-between-ranks")
        .assert_mentions("UCX_TLS=self");
    assert!(!scratch.join("ran").exists());
}

#[test]
fn an_undecided_wrapper_is_no_pass_and_names_its_candidates() {
    let scratch = with_programs(&["app.gpu", "app.cpu"]);
    let branches = "if nvidia-smi | grep -q A100; then exec \"${0%/*}/app.gpu\"; else exec \"${0%/*}/app.cpu\"; fi";
    for body in [
        branches,
        "here=$(dirname \"$0\"); exec \"$here/app.$(cat kind)\"",
    ] {
        let wrapper = scratch.script("app", format!("#!/bin/sh\n{body}\n"));
        let output = check_files(wrapper)
            .args(["--format", "json"])
            .mpi(MPI)
            .run();
        assert_eq!(output.json()["verdict"], "incomplete");
        output
            .report()
            .assert_quiet()
            .assert_finds("wrapper-not-followed", "note")
            .assert_mentions("app.gpu")
            .assert_mentions("app.cpu");
    }
}

#[test]
fn one_build_of_gromacs_is_checked_for_all_three() {
    let report = check_files(stack("gromacs-2026").join("bin/gmx")).report();
    let finding = report
        .assert_quiet()
        .assert_finds("wrapper-not-followed", "note");
    finding
        .assert_mentions("bin.AVX2_256/gmx")
        .assert_mentions("bin.SSE2/gmx was checked");
}

#[test]
fn broken_scripts_are_refused_with_the_cause() {
    let scratch = Scratch::new();
    for (text, cause) in [
        ("#!/bin/sh\nexec \"$0\"\n", "start each other"),
        ("#!/gone/sh\n", "/gone/sh, is not found"),
        ("#!\n", "no interpreter"),
    ] {
        check_files(scratch.script("app", text))
            .run()
            .assert_status(2)
            .assert_prints(cause);
    }
}
