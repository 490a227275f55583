//! The command itself: what it takes, what it refuses, and how a program's facts and the live test join in.

use std::fs;

use crate::support::{Cmd, Mpi, Scratch, bash, mpidoctor, repo};

const FAULT: &str = "./app: error while loading shared libraries: libsolver.so.1: cannot open shared object file: No such file or directory\n";

fn triage(scratch: &Scratch, words: &[&str]) -> Cmd {
    mpidoctor()
        .current_dir(scratch.join("."))
        .arg("triage")
        .args(words)
}

fn prepare(scratch: &Scratch, script: &str) {
    bash(format!("set -e; {script}"))
        .current_dir(scratch.join("."))
        .run()
        .assert_success();
}

#[test]
fn packed_encoded_and_piped_logs_give_the_same_verdict() {
    let scratch = Scratch::new();
    scratch.write("log", FAULT);
    scratch.write("start", "step 1\n");
    prepare(
        &scratch,
        "gzip -c start log > two.gz; zstd -qc start log > two.zst; gzip -c log > unnamed
         iconv -t UTF-16 log > marked; iconv -t UTF-16BE log > unmarked
         (cat log; seq 200000) | gzip | head -c 100000 > cut.gz
         mkdir job; cp log job/rank.1; cp start job/rank.0; cp /bin/true job/app; : > job/empty",
    );
    for input in [
        "log", "two.gz", "two.zst", "unnamed", "marked", "unmarked", "cut.gz", "job",
    ] {
        triage(&scratch, &[input])
            .report()
            .assert_first("library-missing");
    }
    let piped = triage(&scratch, &["-"])
        .stdin(fs::read(scratch.join("two.zst")).unwrap())
        .run();
    piped
        .assert_status(1)
        .assert_prints("line 2:")
        .assert_prints("libsolver.so.1");
    triage(&scratch, &["cut.gz"]).run().assert_prints("damaged");
    triage(&scratch, &["start"])
        .run()
        .assert_success()
        .assert_prints("no sign of failure");
}

#[test]
fn what_is_no_log_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write("empty", "");
    scratch.write(
        "noise",
        (0..60_000u32)
            .map(|n| (n.wrapping_mul(2_654_435_761) >> 13) as u8)
            .collect::<Vec<_>>(),
    );
    scratch.write("log.xz", b"\xfd7zXZ\0rest");
    scratch.folder("nothing");
    let refusals = [
        ("empty", "is empty"),
        ("noise", "binary"),
        ("/bin/true", "binary"),
        ("log.xz", "xz -dc"),
        ("nothing", "no text log"),
        ("missing", "missing"),
    ];
    for (input, why) in refusals {
        triage(&scratch, &[input])
            .run()
            .assert_status(2)
            .assert_prints(input)
            .assert_prints(why);
    }
}

#[test]
fn control_characters_stay_out_of_the_report() {
    let scratch = Scratch::new();
    let log = format!("\x1b]0;title\x07\x1b[2J\u{9b}31m\u{202e}\x08{FAULT}");
    scratch.write("a\x1b[2Jb", log);
    let output = triage(&scratch, &["a\x1b[2Jb"]).run();
    output.assert_status(1).assert_prints("libsolver");
    assert!(
        !output
            .stdout
            .contains(|letter: char| letter != '\n' && letter.is_control() || letter == '\u{202e}'),
        "{output}"
    );
}

#[test]
fn a_program_decides_between_candidates() {
    let scratch = Scratch::new();
    let (mpi, other) = (Mpi::DebianOpenMpi, Mpi::DebianMpich);
    scratch.write(
        "log",
        "Attempting to use an MPI routine before initializing MPICH\n",
    );
    let undecided = triage(&scratch, &["log"]).report();
    assert!(
        undecided
            .ids()
            .starts_with(&["two-mpis", "mpi-usage-error"])
    );

    let source = repo("fixtures/logs/misbehave.c");
    other.compile(&source, scratch.join("one"), &[]);
    let with_one = triage(&scratch, &["log", "--program", "./one"])
        .mpi(other)
        .report();
    with_one
        .assert_lacks("two-mpis")
        .assert_first("mpi-usage-error");

    mpi.compile(
        &source,
        scratch.join("two"),
        &["-Wl,--no-as-needed", "-lmpich"],
    );
    let with_two = triage(&scratch, &["log", "--program", "./two"])
        .mpi(mpi)
        .report();
    with_two
        .assert_lacks("mpi-usage-error")
        .assert_first("two-mpis")
        .assert_mentions("before initializing");
}

#[test]
fn a_failed_live_test_is_explained_by_what_it_printed() {
    let (mpi, scratch) = (Mpi::DebianMpich, Scratch::new());
    let check =
        mpidoctor()
            .mpi(mpi)
            .args(["check", "--no-trials", "--env", "UCX_RNDV_THRESH=much"]);
    let report = check.arg(mpi.hello(&scratch)).report();
    report
        .assert_first("ucx-init-failed")
        .assert_mentions("RNDV_THRESH");
}

#[test]
fn a_programs_own_abort_is_not_called_a_clean_run() {
    let scratch = Scratch::new();
    let last_words = |log: &str| triage(&scratch, &["-"]).stdin(log).run();
    last_words("amrex::Abort::3::no such box !!!\n")
        .assert_success()
        .assert_prints("The run failed, but");
    last_words("step 1\n").assert_prints("No problems found");
}
