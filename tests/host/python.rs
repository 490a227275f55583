//! The extension modules that mpidoctor expects, against those that Python really maps.

use std::collections::BTreeSet;
use std::path::Path;

use crate::check_files;
use crate::support::{Cmd, Mpi, Scratch, mpidoctor, need, stack};

const PRINT_MAPS: &str = "print(open('/proc/self/maps').read())\n";

/// The real paths of the MPI, HDF5, BLAS and OpenMP libraries that a text names.
fn runtimes(text: &str) -> BTreeSet<String> {
    let paths = text
        .split(|letter: char| letter.is_whitespace() || letter == '"')
        .filter(|word| word.starts_with('/'));
    let is_runtime = |path: &&str| {
        [
            "/libmpi.so",
            "/libmpich.so",
            "/libhdf5_openmpi.so",
            "blas",
            "/libgomp",
            "/MPI.",
        ]
        .iter()
        .any(|part| path.contains(part))
    };
    paths
        .filter(is_runtime)
        .filter_map(|path| Some(Path::new(path).canonicalize().ok()?.to_str()?.to_owned()))
        .collect()
}

fn assert_same_runtimes(python: &Path, imports: &str, prepare: impl Fn(Cmd) -> Cmd) {
    let scratch = Scratch::new();
    let script = scratch.script(
        "run.py",
        format!(
            "#!{}\nimport mpi4py\nmpi4py.rc.initialize = False\n{imports}\n{PRINT_MAPS}",
            python.display()
        ),
    );
    let real = prepare(Cmd::new(&script)).run();
    real.assert_success();
    let modelled = prepare(mpidoctor().args(["libs", "--format", "json"]).arg(&script)).run();
    assert!(!runtimes(&real.stdout).is_empty());
    assert_eq!(runtimes(&modelled.stdout), runtimes(&real.stdout));
}

#[test]
fn debians_packages_load_the_runtimes_that_are_expected() {
    let imports = "from mpi4py import MPI\nimport numpy, h5py";
    assert_same_runtimes(&need("/usr/bin/python3"), imports, |command| {
        command.env("H5PY_ALWAYS_USE_MPI", "1")
    });
}

#[test]
fn the_wheel_chooses_the_mpi_that_is_expected() {
    let python = stack("python-wheels").join("bin/python");
    let imports = "from mpi4py import MPI\nimport numpy";
    assert_same_runtimes(&python, imports, |command| command);
    for name in ["openmpi-5.0", "mpich-5.0", "intel-2021"] {
        assert_same_runtimes(&python, imports, |command| {
            command.env("LD_LIBRARY_PATH", stack(name).join("lib"))
        });
    }
}

#[test]
fn a_healthy_script_is_quiet_and_tested_live() {
    let scratch = Scratch::new();
    let script = scratch.script(
        "run.py",
        "#!/usr/bin/python3\nimport numpy\nimport h5py\nfrom mpi4py import MPI\n",
    );
    let report = mpidoctor()
        .arg("check")
        .arg(script)
        .mpi(Mpi::DebianOpenMpi)
        .report();
    assert_eq!(report.assert_quiet().live_ranks(), Some(2));
}

#[test]
fn a_bare_interpreter_stands_for_its_environment() {
    let output = check_files("/usr/bin/python3")
        .mpi(Mpi::DebianOpenMpi)
        .run();
    output
        .assert_success()
        .assert_prints("Open MPI 4.1")
        .assert_prints("mpi4py, numpy, h5py");
}

#[test]
fn a_missing_script_is_refused() {
    check_files("/usr/bin/python3")
        .arg("gone.py")
        .run()
        .assert_status(2)
        .assert_prints("gone.py: no such file");
}

#[test]
fn a_pyenv_shim_stands_for_the_chosen_version() {
    let scratch = Scratch::new();
    scratch.folder("shims");
    let shim = scratch.script("shims/python", "#!/bin/sh\nexec pyenv exec python \"$@\"\n");
    std::os::unix::fs::symlink(
        stack("python-wheels"),
        scratch.folder("versions").join("wheels"),
    )
    .unwrap();
    scratch.write("version", "wheels\n");
    check_files(shim).run().assert_prints("mpi4py chooses");
}
