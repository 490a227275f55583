//! Programs of ten times the usual size, inputs past the limits, and the load on the file system.
//!
//! Calls and memory are counted here; `scripts/benchmarks/scale.sh` has the times.

use std::fs;

use crate::support::{Cmd, MPIDOCTOR, Scratch, bash, mpidoctor, repo};

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// Runs a function of scripts/lib/large.sh in a new folder.
fn build(call: &str) -> Scratch {
    let scratch = Scratch::new();
    let builder = bash(format!("set -e; source \"$1\"; {call}")).arg(repo("scripts/lib/large.sh"));
    builder.current_dir(&scratch).run().assert_success();
    scratch
}

fn inside(scratch: &Scratch, command: Cmd) -> Cmd {
    let path = fs::read_to_string(scratch.join("path")).unwrap_or_default();
    command
        .env("LD_LIBRARY_PATH", path.trim())
        .current_dir(scratch)
}

/// The calls that reach a file system's metadata. The kernel answers those for /proc by itself.
fn calls(command: Cmd) -> Vec<String> {
    let scratch = Scratch::new();
    let file = scratch.join("calls");
    let strace = [
        "strace",
        "-f",
        "-e",
        "trace=%file,%fstat,getdents64",
        "-o",
        file.to_str().unwrap(),
    ];
    command.under(strace).run().assert_success();
    fs::read_to_string(file)
        .unwrap()
        .lines()
        .filter(|call| !call.contains("\"/proc/"))
        .map(String::from)
        .collect()
}

fn peak_kilobytes(command: Cmd) -> u64 {
    let ended = command.under(["/usr/bin/time", "--format", "%M"]).run();
    ended.assert_success().stderr.trim().parse().unwrap()
}

fn check() -> Cmd {
    mpidoctor().args(["check", "--static", "./app"])
}

#[test]
fn resolving_makes_no_more_calls_than_the_loader() {
    let (plain, long_path) = (Scratch::new(), build("many_libraries 60 30"));
    for (scratch, program) in [
        (&plain, "/usr/bin/lmp"),
        (&long_path, "/usr/bin/lmp"),
        (&long_path, "./app"),
    ] {
        let count = |command: Cmd| calls(inside(scratch, command)).len();
        // Less what it takes to start each of the two.
        let ours = count(mpidoctor().args(["libs", program])) - count(mpidoctor().arg("--version"));
        let loaders = count(Cmd::new(LOADER).args(["--list", program]))
            - count(Cmd::new(LOADER).arg("--version"));
        assert!(
            ours <= loaders,
            "{program}: {ours} calls against the loader's {loaders}"
        );
    }
}

#[test]
fn no_tree_is_walked_in_search_of_a_missing_library() {
    let scratch =
        build("many_libraries 1 1; rm -r link d0/*; mkdir -p {d0,lib,tree}/{1..12}/{1..12}/lib");
    let tolerant = bash(r#""$1" check --static ./app; test $? = 1"#)
        .arg(MPIDOCTOR)
        .env("HOME", &*scratch);
    let deep: Vec<_> = calls(inside(&scratch, tolerant))
        .into_iter()
        .filter(|call| call.contains("/7/7"))
        .collect();
    assert!(deep.is_empty(), "{deep:#?}");
}

#[test]
fn calls_and_memory_grow_linearly_to_2000_libraries_in_500_folders() {
    let [usual, tenfold] = ["many_libraries 200 50", "many_libraries 2000 500"].map(|call| {
        let scratch = build(call);
        let listed = inside(
            &scratch,
            mpidoctor().args(["libs", "./app", "--format", "json"]),
        )
        .run()
        .json();
        let found = listed["libraries"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|library| library["path"].is_string());
        [
            found.count() as u64,
            calls(inside(&scratch, check())).len() as u64,
            peak_kilobytes(inside(&scratch, check())),
        ]
    });
    assert!(tenfold[0] > 2000, "{tenfold:?}");
    assert!(
        tenfold[1] <= 11 * usual[1] && tenfold[2] <= 11 * usual[2],
        "{usual:?} to {tenfold:?}"
    );
}

#[test]
fn a_binary_of_3_gb_is_not_read_whole() {
    let scratch = build("large_binary 3000 .debug_info");
    let peak = peak_kilobytes(check().current_dir(&scratch));
    assert!(peak < 150_000, "{peak} kB");
}

#[test]
fn input_past_a_limit_is_refused_under_a_cap_on_memory_and_time() {
    let scratch = Scratch::new();
    let run = |script: &str| {
        let capped = bash(format!("M=$1; {script}")).arg(MPIDOCTOR).under([
            "prlimit",
            "--data=500000000",
            "--cpu=20",
        ]);
        capped.current_dir(&scratch).run()
    };
    for (script, status, words) in [
        (
            "mkdir -p rules && (cd rules && touch {1..5100}) && MPIDOCTOR_CHECKS=rules $M explain",
            2,
            "more than 5000 files",
        ),
        (
            "cp /bin/true many && cp /lib/*/libdl.so.2 more.so && patchelf $(printf -- '--add-needed a%d ' {1..10100}) more.so \
             && patchelf --add-needed ./more.so $(printf -- '--add-needed b%d ' {1..10100}) many && $M check ./many",
            2,
            "more than 20000 libraries",
        ),
        ("$M check /dev/zero", 2, "/dev/zero"),
        ("$M diff /dev/zero", 2, "not a regular file"),
    ] {
        run(script).assert_status(status).assert_prints(words);
    }
}
