//! conda-forge's CUDA builds of LAMMPS and GROMACS, read without their dependencies.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::support::{Cmd, Report, Scratch, mpidoctor, stack};

fn check(program: &Path, flags: &[&str]) -> Report {
    mpidoctor()
        .args(["check", "--static"])
        .args(flags)
        .arg(program)
        .report()
}

fn assert_agrees_with_cuobjdump(report: &Report, library: &Path) {
    let listing = Cmd::new(stack("cuda-tools").join("bin/cuobjdump"))
        .args(["-lelf", "-lptx"])
        .arg(library)
        .run();
    let listed = |suffix: &str| -> BTreeSet<String> {
        let names = listing
            .stdout
            .lines()
            .filter_map(|line| line.strip_suffix(suffix)?.rsplit_once(".sm_"));
        names.map(|(_, architecture)| architecture.into()).collect()
    };
    let code = &report.json["gpu"]["code"][0];
    let reported = |names: &Value| -> BTreeSet<String> {
        let names = names.as_array().unwrap().iter();
        names
            .map(|name| name.as_str().unwrap().split_once('_').unwrap().1.into())
            .collect()
    };
    assert!(!listed(".cubin").is_empty(), "{listing}");
    assert_eq!(reported(&code["binaries"]), listed(".cubin"));
    assert_eq!(reported(&code["ptx"]), listed(".ptx"));
}

#[test]
fn lammps_2024_uses_malloc_async_also_after_strip() {
    let prefix = stack("cuda-lammps-2024");
    let stripped = Scratch::new();
    let library = stripped.folder("lib").join("liblammps.so.0");
    Cmd::new("strip")
        .arg(prefix.join("lib/liblammps.so.0"))
        .arg("-o")
        .arg(&library)
        .run()
        .assert_success();
    std::fs::copy(prefix.join("bin/lmp"), stripped.folder("bin").join("lmp")).unwrap();

    for prefix in [&prefix, &*stripped] {
        let report = check(&prefix.join("bin/lmp"), &[]);
        let finding = report.assert_finds("uses-pool-memory", "note");
        finding
            .assert_mentions("cudaMallocAsync")
            .assert_mentions("Kokkos 4.3 or later");
        report.assert_lacks("kokkos-untested-version");
    }
    assert_agrees_with_cuobjdump(&check(&stripped.join("bin/lmp"), &[]), &library);
}

#[test]
fn lammps_2025_does_not_and_needs_a_cuda_13_driver() {
    let prefix = stack("cuda-lammps-2025");
    let report = check(
        &prefix.join("bin/lmp"),
        &["--gpu", "sm_80", "--driver", "535"],
    );
    report.output.assert_lacks("MallocAsync");
    assert_eq!(report.json["gpu"]["kokkos"]["pool_memory"], false);
    report
        .assert_finds("gpu-driver-too-old", "error")
        .assert_mentions("driver 580 or later");
    assert_agrees_with_cuobjdump(&report, &prefix.join("lib/liblammps.so.0"));

    let report = check(
        &prefix.join("bin/lmp"),
        &["--gpu", "a100", "--driver", "580.65.06"],
    );
    report
        .assert_lacks("gpu-driver-too-old")
        .assert_lacks("no-code-for-gpu")
        .assert_lacks("ptx-too-new");
    check(&prefix.join("bin/lmp"), &["--gpu", "v100"]).assert_finds("no-code-for-gpu", "error");
}

#[test]
fn gromacs_does_not_and_its_static_runtime_works_on_an_older_minor_driver() {
    let prefix = stack("cuda-gromacs-2026");
    let program = prefix.join("bin.SSE2/gmx_mpi");
    let report = check(&program, &["--gpu", "sm_80", "--driver", "535"]);
    report.output.assert_lacks("MallocAsync");
    report
        .assert_lacks("gpu-driver-too-old")
        .assert_lacks("ptx-too-new");
    assert_agrees_with_cuobjdump(&report, &prefix.join("lib.SSE2/libgromacs_mpi.so.11"));

    let report = check(&program, &["--driver", "470"]);
    report
        .assert_finds("gpu-driver-too-old", "error")
        .assert_mentions("CUDA 12.9 runtime statically");
}

#[test]
fn ptx_for_sm_50_is_compiled_on_an_a100_if_the_driver_knows_its_version() {
    let program = stack("cuda-lammps-2024").join("bin/lmp");
    check(&program, &["--gpu", "sm_80", "--driver", "535"]).assert_finds("ptx-too-new", "error");
    let report = check(&program, &["--gpu", "sm_80", "--driver", "575"]);
    report
        .assert_lacks("ptx-too-new")
        .assert_finds("gpu-code-jit-only", "warning");
}
