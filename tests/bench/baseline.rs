//! `--save` and `--baseline`.

use serde_json::Value;

use crate::support::{Mpi, repo};
use crate::{alone, glance};

const MPI: Mpi = Mpi::DebianMpich;

#[test]
fn a_slowdown_against_the_saved_figures_is_a_warning() {
    let (_turn, scratch) = alone();
    let path = scratch.join("saved.json");
    glance(MPI).arg("--save").arg(&path).run().assert_success();
    let saved: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let against = |factor: f64| {
        let mut scaled = saved.clone();
        for name in ["value", "low", "high"] {
            scaled["measurements"][0][name] =
                (saved["measurements"][0]["value"].as_f64().unwrap() * factor).into();
        }
        glance(MPI)
            .arg("--baseline")
            .arg(scratch.write("scaled.json", scaled.to_string()))
            .report()
    };
    against(1e-6)
        .assert_finds("slower-than-baseline", "warning")
        .assert_mentions("latency of 8 B inside a node");
    against(1e6)
        .assert_lacks("slower-than-baseline")
        .output
        .assert_success();
}

#[test]
fn a_baseline_of_version_1_is_still_read_and_tells_what_changed() {
    let _turn = alone();
    let over_tcp = glance(MPI).envs([("UCX_TLS", "tcp,self"), ("MPIR_CVAR_NOLOCAL", "1")]);
    let report = over_tcp
        .arg("--baseline")
        .arg(repo("fixtures/baselines/version-1.json"))
        .report();
    let finding = report.assert_finds("slower-than-baseline", "warning");
    finding
        .assert_mentions("then: shared memory inside a node")
        .assert_mentions("now: TCP");
    assert!(finding.caused_by.is_some(), "{report}");
}

#[test]
fn other_files_are_refused_before_anything_runs() {
    let (_turn, scratch) = alone();
    let sample = std::fs::read_to_string(repo("fixtures/baselines/version-1.json")).unwrap();
    for (content, cause) in [
        (String::new(), "not a baseline"),
        ("[]".into(), "--save"),
        (
            sample.replace("\"version\": 1", "\"version\": 2"),
            "version 2",
        ),
        (sample.replace("\"value\": ", "\"value\": -"), "damaged"),
        (sample.replace("latency", "lateness"), "damaged"),
    ] {
        glance(MPI)
            .arg("--baseline")
            .arg(scratch.write("bad", content))
            .run()
            .assert_status(2)
            .assert_prints(cause);
    }
}
