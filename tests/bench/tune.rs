//! `tune` on planted causes, with a separate C program as the judge of its settings.

use std::path::Path;

use mpidoctor::facts::bench::{Case, Pick, Span, Test};
use mpidoctor::rules::bench::algorithms::rules_file;
use serde_json::Value;

use crate::support::{Cmd, Finding, Mpi, Report, Scratch, repo};
use crate::{alarms, alone, command, measurements, meddled};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn speed(mpi: Mpi, scratch: &Scratch) -> std::path::PathBuf {
    mpi.compile(
        repo("fixtures/programs/speed.c"),
        scratch.join("speed"),
        &["-O2"],
    )
}

fn with_fix(command: Cmd, finding: &Finding) -> Cmd {
    assert_eq!(finding.fixes[0]["verification"], "live", "{finding:#?}");
    let changes = finding.fixes[0]["env"].as_array().unwrap().iter();
    changes.fold(command, |command, change| {
        let text = |name: &str| change[name].as_str().unwrap();
        if change["op"] == "unset" {
            command.env_remove(text("name"))
        } else {
            command.env(text("name"), text("value"))
        }
    })
}

fn figure(command: Cmd) -> f64 {
    let output = command.run();
    output
        .assert_success()
        .stdout
        .trim()
        .parse()
        .unwrap_or_else(|_| panic!("{output}"))
}

/// Other work only slows a run, so one of a few must show the gain.
fn assert_recovers(planted: impl Fn() -> Cmd, fixed: impl Fn() -> Cmd) {
    let slow = figure(planted());
    let found = (0..40)
        .map(|_| figure(fixed()))
        .find(|&fast| fast < slow / 4.0);
    assert!(
        found.is_some(),
        "no run with the fix was four times as fast as {slow} us"
    );
}

fn plain_launch(mpi: Mpi, program: &Path, test: &str) -> Cmd {
    Cmd::new(mpi.launcher())
        .mpi(mpi)
        .args(["-n", "2"])
        .arg(program)
        .args(test.split(' '))
        .arg("0.002")
}

fn assert_cures(mpi: Mpi, planted: Variables, options: &str, id: &str, test: &str) {
    let (_turn, scratch) = alone();
    let program = speed(mpi, &scratch);
    let report = command(mpi, &format!("tune {options}"))
        .arg(&program)
        .envs(planted.iter().copied())
        .report();
    let finding = report.assert_finds(id, "warning");
    finding
        .assert_mentions(&format!("{}={}", planted[0].0, planted[0].1))
        .assert_mentions("2 ranks on 1 node");
    let launch = || plain_launch(mpi, &program, test).envs(planted.iter().copied());
    assert_recovers(launch, || with_fix(launch(), finding));
}

#[test]
fn forced_tcp_is_named_and_cured() {
    assert_cures(
        Mpi::DebianOpenMpi,
        &[
            ("OMPI_MCA_btl", "tcp,self"),
            ("OMPI_MCA_btl_tcp_if_include", "lo"),
            ("OMPI_MCA_pml", "ob1"),
        ],
        "--only transport",
        "tcp-within-node",
        "latency 8",
    );
}

#[test]
fn a_bad_forced_algorithm_is_named_and_cured() {
    let planted = [
        ("OMPI_MCA_coll_tuned_bcast_algorithm", "pipeline"),
        ("OMPI_MCA_coll_tuned_bcast_algorithm_segmentsize", "16"),
        ("OMPI_MCA_coll_tuned_use_dynamic_rules", "1"),
        ("OMPI_MCA_pml", "ob1"),
    ];
    let options = "--only collectives --collectives bcast --sizes 64K";
    assert_cures(
        Mpi::DebianOpenMpi,
        &planted,
        options,
        "forced-algorithm-slow",
        "bcast 65536",
    );
}

#[test]
fn a_launch_line_that_binds_two_ranks_to_one_core_is_rewritten() {
    let (_turn, scratch) = alone();
    let mpi = Mpi::DebianMpich;
    let program = speed(mpi, &scratch);
    let line = [
        "mpirun",
        "-n",
        "2",
        "taskset",
        "-c",
        "0",
        program.to_str().unwrap(),
        "latency",
        "8",
        "0.002",
    ];
    let report = command(mpi, "tune --only binding --").args(line).report();
    report
        .assert_first("ranks-share-core")
        .assert_mentions("taskset -c 0");
    let fixed = report.json["findings"][0]["launch_line"]
        .as_array()
        .unwrap_or_else(|| panic!("{report}"));
    let run = |words: Vec<&str>| Cmd::new(words[0]).args(&words[1..]).mpi(mpi);
    assert_recovers(
        || run(line.into()),
        || run(fixed.iter().map(|word| word.as_str().unwrap()).collect()),
    );
}

#[test]
fn an_untouched_stack_gets_no_warning_and_only_its_own_collectives_are_searched() {
    let (_turn, scratch) = alone();
    let mpi = Mpi::Mpich50;
    let report = command(mpi, "tune --budget 2")
        .arg(mpi.hello(&scratch))
        .report();
    assert!(alarms(&report).is_empty(), "{report}");
    assert_eq!(
        report.json["tuning"]["collectives"],
        serde_json::json!(["allreduce"])
    );
    assert_eq!(
        report.json["tuning"]["keep_defaults"],
        report.find("faster-setting").is_none()
    );
}

fn rejection<'a>(report: &'a Report, setting: &str) -> &'a str {
    let rejected = report.json["tuning"]["rejected"].as_array().unwrap();
    let entry = rejected.iter().find(|entry| entry["setting"] == setting);
    entry
        .and_then(|entry| entry["why"].as_str())
        .unwrap_or_else(|| panic!("{setting} is not in {rejected:#?}"))
}

fn sets(finding: &Finding, name: &str) -> Value {
    let changes = finding.fixes[0]["env"].as_array().unwrap();
    changes
        .iter()
        .find(|change| change["name"] == name)
        .map_or(Value::Null, |change| change["value"].clone())
}

#[test]
fn the_search_survives_a_crash_and_a_hang_and_passes_over_what_needs_two_ranks() {
    let (_turn, scratch) = alone();
    let (mpi, variable) = (Mpi::DebianMpich, "MPIR_CVAR_BCAST_INTRA_ALGORITHM");
    let report = command(
        mpi,
        "tune --only collectives --collectives bcast --sizes 64",
    )
    .arg(meddled(mpi, &scratch))
    .envs([
        ("MEDDLE_SETTING", variable),
        ("MEDDLE_CRASH", "binomial"),
        ("MEDDLE_HANG", "smp"),
    ])
    .envs([
        ("MEDDLE_TWO_RANKS", "nb"),
        ("MEDDLE_FAST", "scatter_ring_allgather"),
        ("HYDRA_BINDING", "core"),
    ])
    .report();
    assert!(rejection(&report, "binomial for bcast").contains("crashed"));
    assert!(rejection(&report, "smp for bcast").contains("hung"));
    assert!(rejection(&report, "nb for bcast").contains("with 3 ranks"));
    assert_eq!(
        sets(report.assert_finds("faster-setting", "note"), variable),
        "scatter_ring_allgather"
    );
}

#[test]
fn the_rules_file_is_written_where_it_was_asked_for() {
    let (_turn, scratch) = alone();
    let (mpi, rules) = (Mpi::DebianOpenMpi, scratch.join("rules"));
    let variable = "OMPI_MCA_coll_tuned_dynamic_rules_filename";
    let report = command(
        mpi,
        "tune --only collectives --collectives bcast --sizes 64 --rules-file",
    )
    .args([&rules, &meddled(mpi, &scratch)])
    .envs([
        ("MEDDLE_SETTING", "OMPI_MCA_coll_tuned_bcast_algorithm"),
        ("MEDDLE_FAST", "knomial"),
        ("MEDDLE_FAST_WITH", variable),
    ])
    .env("OMPI_MCA_pml", "ob1")
    .report();
    assert_eq!(
        sets(report.assert_finds("faster-setting", "note"), variable),
        rules.to_str().unwrap()
    );
    assert!(
        std::fs::read_to_string(rules)
            .unwrap()
            .contains("\n0 7 4 0 # knomial\n")
    );
}

#[test]
fn a_setting_that_does_not_take_effect_is_not_timed() {
    let (_turn, scratch) = alone();
    let mpi = Mpi::Mpich43;
    let wrapper = scratch.script(
        "wrapper",
        "#!/bin/sh\nexport MPIR_CVAR_DEVICE_COLLECTIVES=all\nexec \"$@\"\n",
    );
    let tune = command(
        mpi,
        "tune --only collectives --collectives scan --sizes 8 -- mpirun -n 2",
    );
    let report = tune.args([wrapper, mpi.hello(&scratch)]).report();
    assert_eq!(
        rejection(&report, "recursive_doubling for scan"),
        "the setting did not take effect"
    );
    assert_eq!(report.json["tuning"]["keep_defaults"], true);
}

/// An algorithm that does not exist makes the call fail, which shows exactly where Open MPI applies a rule.
#[test]
fn open_mpi_applies_each_rule_at_its_size_and_rank_count_only() {
    let (_turn, scratch) = alone();
    let tests = [
        Test::Bcast,
        Test::Allreduce,
        Test::Allgather,
        Test::Alltoall,
        Test::Reduce,
        Test::ReduceScatter,
    ];
    let measured: Vec<_> = tests
        .iter()
        .flat_map(|test| test.cases(&[64, 256, 1024]))
        .collect();
    let pick = |test| Pick {
        case: Case {
            test,
            span: Span::AllRanks,
            bytes: 256,
        },
        algorithm: "none".into(),
        number: 99,
        gain: 2.0,
    };
    let names = tests.map(|test| test.to_string()).join(",");
    for (mpi, ranks, served) in [
        (Mpi::OpenMpi31, 2, [124, 512].as_slice()),
        (Mpi::OpenMpi50, 2, &[124, 512]),
        (Mpi::DebianOpenMpi, 3, &[124, 128, 508, 512]),
    ] {
        let rules = scratch.write("rules", rules_file(&tests.map(pick), &measured, ranks));
        let bench = command(
            mpi,
            &format!("bench --tests {names} --sizes 124,128,508,512 --time 0.0001"),
        );
        let report = bench
            .env("OMPI_MCA_coll_tuned_use_dynamic_rules", "1")
            .env("OMPI_MCA_coll_tuned_dynamic_rules_filename", rules)
            .report();
        let sizes: Vec<_> = measurements(&report)
            .iter()
            .map(|one| one["bytes"].as_u64().unwrap())
            .collect();
        assert_eq!(sizes, served.repeat(tests.len()), "{report}");
        assert_eq!(report.find("benchmark-failed").is_some(), ranks == 2);
    }
}
