//! Failures that no rule knows.

use crate::{built, doctor, real, real_after_fix};

/// A tool that wraps MPI_Init, and fails when the C condition holds.
fn with_tool(condition: &str) -> crate::support::Scratch {
    built(&format!(
        r#"mpi_library lib/libtool.so "$(code '#include <mpi.h>' '#include <stdlib.h>' '#include <fcntl.h>' \
             'int MPI_Init(int *c, char ***v) {{ if ({condition}) exit(3); return PMPI_Init(c, v); }}')"
           hello app lib/libtool.so "$(runpath "$PWD/lib")""#
    ))
}

fn harmless_settings() -> Vec<(String, &'static str)> {
    let collectives = "ALLGATHER ALLGATHERV ALLREDUCE ALLTOALL ALLTOALLV ALLTOALLW BARRIER BCAST EXSCAN GATHER GATHERV REDUCE SCAN SCATTER SCATTERV";
    let both = |name| {
        [
            (format!("MPIR_CVAR_{name}_INTRA_ALGORITHM"), "auto"),
            (format!("MPIR_CVAR_{name}_DEVICE_COLLECTIVE"), "1"),
        ]
    };
    collectives.split(' ').flat_map(both).collect()
}

#[test]
fn one_bad_variable_among_thirty_is_found_in_twelve_trials() {
    let scratch = built("hello app");
    let harmless = harmless_settings();
    assert_eq!(harmless.len(), 30);
    // It sorts into the middle of the others, and MPI_Init refuses its value.
    let bad = "MPIR_CVAR_BCAST_MIN_PROCS";
    let settings = || {
        harmless
            .clone()
            .into_iter()
            .chain([(bad.to_owned(), "many")])
    };
    real(&scratch, "")
        .envs(harmless.clone())
        .run()
        .assert_success();
    assert_ne!(real(&scratch, "").envs(settings()).run().status, 0);

    let output = doctor(&scratch, &["check", "--format", "json", "./app"])
        .envs(settings())
        .run();
    let report = output.json();
    let first = &report["findings"][0];
    assert_eq!(
        first["fixes"][0]["env"],
        serde_json::json!([{ "name": bad, "op": "unset", "value": "" }]),
        "{report:#}"
    );
    assert_eq!(first["fixes"][0]["verification"], "live");
    assert!(
        (1..=12).contains(&report["trials"]["live"].as_u64().unwrap()),
        "{}",
        report["trials"]
    );
    real_after_fix(&scratch)
        .envs(settings())
        .run()
        .assert_success()
        .assert_prints("rank 1 of 2");
}

#[test]
fn two_variables_that_each_break_it_are_both_removed_and_no_other() {
    let scratch = with_tool(r#"getenv("PSM2_TRACEMASK") || getenv("MLX5_DEBUG_MASK")"#);
    let settings = [
        ("PSM2_TRACEMASK", "1"),
        ("MLX5_DEBUG_MASK", "0"),
        ("MLX5_SINGLE_THREADED", "0"),
        ("MALLOC_ARENA_MAX", "2"),
    ];
    let output = doctor(&scratch, &["fix", "./app"]).envs(settings).run();
    let lines: Vec<_> = output
        .stdout
        .lines()
        .filter(|line| !line.starts_with('#'))
        .collect();
    assert_eq!(
        lines,
        ["unset MLX5_DEBUG_MASK", "unset PSM2_TRACEMASK"],
        "{output:?}"
    );
}

#[test]
fn the_entry_of_a_library_path_is_named_and_the_needed_ones_stay() {
    let scratch = built(
        r#"library good/libsetup.so "$(code 'void setup(void) {}')"
           library bad/libsetup.so "$(code '#include <stdlib.h>' '__attribute__((constructor)) void setup(void) { abort(); }')"
           hello app good/libsetup.so"#,
    );
    let path = ["bad", "empty", "good"].map(|name| scratch.join(name).display().to_string());
    assert_ne!(
        real(&scratch, "")
            .env("LD_LIBRARY_PATH", path.join(":"))
            .run()
            .status,
        0
    );
    let report = doctor(&scratch, &["check", "./app"])
        .env("LD_LIBRARY_PATH", path.join(":"))
        .report();
    report
        .assert_first("environment-breaks-mpi")
        .assert_mentions(&format!("{} in LD_LIBRARY_PATH", path[0]));
    real_after_fix(&scratch)
        .env("LD_LIBRARY_PATH", path.join(":"))
        .run()
        .assert_success();
}

#[test]
fn a_failure_that_does_not_repeat_is_flaky_and_not_cured() {
    let scratch = with_tool(r#"open("once", O_CREAT | O_EXCL, 0600) >= 0"#);
    let report = doctor(&scratch, &["check", "./app"])
        .env("MALLOC_ARENA_MAX", "2")
        .report();
    report.assert_first("mpi-flaky");
    assert!(
        report
            .alarms()
            .iter()
            .all(|finding| !finding.has_verified_fix()),
        "{report:?}"
    );
}

#[test]
fn a_failure_that_no_setting_causes_gets_no_fix() {
    let scratch = with_tool("1");
    let output = doctor(&scratch, &["fix", "./app"])
        .env("MALLOC_ARENA_MAX", "2")
        .run();
    output
        .assert_status(1)
        .assert_prints("no verified fix for error[mpi-failed]");
    assert_eq!(output.stdout, "");
}
