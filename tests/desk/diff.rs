//! `mpidoctor diff`.

use std::fs;

use mpidoctor::facts::Version;

use crate::support::{Mpi, Scratch, bash, mpidoctor};
use crate::{app_with_solver, bundle_of, edit};

#[test]
fn two_jobs_that_differ_only_in_noise_show_no_change() {
    let scratch = Scratch::new();
    let record = |job: &str, node: &str, gpus: &str, user: &str| {
        let file = scratch.join(job);
        let variables = [
            ("SLURM_JOB_ID", job),
            ("SLURM_JOB_NODELIST", node),
            ("SLURMD_NODENAME", node),
            ("CUDA_VISIBLE_DEVICES", gpus),
            ("USER", user),
            ("HOME", &format!("/home/{user}")),
            ("PYTHONPATH", &format!("/home/{user}/lib")),
            ("PMIX_NAMESPACE", &format!("slurm.pmix.{job}.0")),
            ("UCX_LOG_FILE", &format!("/scratch/{job}/ucx.log")),
        ];
        let on_node = ["sh", "-c", r#"hostname "$0" && exec "$@""#, node];
        bundle_of("lmp", &file)
            .envs(variables)
            .under(on_node)
            .run()
            .assert_success();
        file
    };
    let files = [
        record("51234", "nid001", "0,1", "ana"),
        record("59876", "nid207", "2,3", "bo"),
    ];
    let report = mpidoctor().arg("diff").args(files).report();
    assert!(report.findings.is_empty(), "{report}");
    report.output.assert_success().assert_prints("no change");
}

#[test]
fn another_mpi_comes_before_the_module_and_the_path_that_brought_it() {
    let scratch = Scratch::new();
    let hello = Mpi::OpenMpi40.hello(&scratch);
    let [good, bad] =
        [(Mpi::OpenMpi40, "4.0.5"), (Mpi::OpenMpi41, "4.1.6")].map(|(mpi, version)| {
            let file = scratch.join(version);
            let record = bundle_of(&hello, &file)
                .mpi(mpi)
                .env("LD_LIBRARY_PATH", mpi.prefix().join("lib"));
            record
                .env("LOADEDMODULES", format!("gcc/12:openmpi/{version}"))
                .run()
                .assert_success();
            file
        });
    let report = mpidoctor().arg("diff").args([&good, &bad]).report();
    report
        .assert_first("changed-mpi")
        .assert_mentions("Open MPI 4.0.5")
        .assert_mentions("Open MPI 4.1.6");
    let modules = report.assert_finds("changed-modules", "warning");
    assert_eq!(
        modules.evidence,
        ["openmpi: openmpi/4.0.5 -> openmpi/4.1.6"]
    );
    report
        .output
        .assert_prints("module swap openmpi/4.1.6 openmpi/4.0.5");
    report
        .assert_finds("changed-environment", "note")
        .assert_mentions("PATH: lost");
    mpidoctor()
        .args(["diff", "--fail-on", "warning"])
        .args([good, bad])
        .run()
        .assert_status(1);
}

#[test]
fn another_ucx_is_named_with_both_versions() {
    let scratch = Scratch::new();
    let (hello, good) = (Mpi::DebianMpich.hello(&scratch), scratch.join("good"));
    bundle_of(&hello, &good)
        .mpi(Mpi::DebianMpich)
        .run()
        .assert_success();
    let old = crate::support::stack("ucx-1.9").join("lib");
    let present = mpidoctor()
        .arg("diff")
        .arg(&good)
        .mpi(Mpi::DebianMpich)
        .env("LD_LIBRARY_PATH", old);
    present
        .report()
        .assert_first("changed-middleware")
        .assert_mentions("UCX 1.13")
        .assert_mentions("UCX 1.9");
}

#[test]
fn a_bundle_is_compared_with_the_present() {
    let scratch = Scratch::new();
    let (app, good) = (app_with_solver(&scratch), scratch.join("good"));
    let (old, new) = (scratch.join("old"), scratch.join("new"));
    bundle_of(&app, &good)
        .env("LD_LIBRARY_PATH", &old)
        .arg("--mask")
        .run()
        .assert_success();
    let present = || {
        mpidoctor()
            .arg("diff")
            .arg(&good)
            .arg(&app)
            .env("LD_LIBRARY_PATH", &old)
    };
    assert!(present().report().findings.is_empty());

    let report = present().env("LD_LIBRARY_PATH", &new).report();
    report
        .assert_finds("changed-libraries", "warning")
        .assert_mentions("new/libsolver.so.1");

    let report = present().env_remove("LD_LIBRARY_PATH").report();
    report
        .assert_finds("changed-libraries", "warning")
        .assert_mentions("not found");
    report
        .assert_first("changed-setting")
        .assert_mentions("LD_LIBRARY_PATH: lost");
    report.assert_finds("library-missing", "error");
    report.output.assert_status(1);

    // An update in place is only a note.
    fs::copy(new.join("libsolver.so.1"), old.join("libsolver.so.1")).unwrap();
    present()
        .report()
        .assert_quiet()
        .assert_first("changed-libraries")
        .assert_mentions("another build");
}

#[test]
fn settings_limits_and_launch_options_are_compared() {
    let scratch = Scratch::new();
    let record = |name: &str, setup: &str, options: &str| {
        let script = format!(r#"{setup}; "$1" bundle --static -o {name} -- mpirun {options} lmp"#);
        let command = bash(script)
            .arg(crate::support::MPIDOCTOR)
            .mpi(Mpi::DebianOpenMpi)
            .env("HOME", &*scratch);
        command.current_dir(&scratch).run().assert_success();
    };
    record("good", "ulimit -Sn 1000; export UCX_TLS=tcp,sm", "-n 1");
    scratch.write(".openmpi/mca-params.conf", "btl = self,tcp\n");
    record(
        "bad",
        "ulimit -Sn 500; export UCX_TLS=tcp",
        "-n 1 --bind-to none",
    );
    let diff = |files: [&str; 2]| {
        mpidoctor()
            .arg("diff")
            .args(files)
            .current_dir(&scratch)
            .report()
    };
    let report = diff(["good", "bad"]);
    let settings = report.assert_finds("changed-setting", "warning");
    settings
        .assert_mentions("UCX_TLS: tcp,sm -> tcp")
        .assert_mentions("mca-params.conf, line 1");
    report
        .assert_finds("changed-limit", "warning")
        .assert_mentions("1000 -> 500");
    report
        .assert_finds("changed-launcher", "warning")
        .assert_mentions("--bind-to none");
    diff(["bad", "good"]).assert_finds("changed-limit", "note");
}

#[test]
fn another_gpu_driver_is_named() {
    let scratch = Scratch::new();
    let files = ["535.104.5", "550.54.15"].map(|release| {
        let file = scratch.join(release);
        mpidoctor()
            .args(["bundle", "-o"])
            .arg(&file)
            .run()
            .assert_success();
        edit(&file, |facts| {
            facts.gpu.node.kernel_module = Version::parse(release)
        });
        file
    });
    let report = mpidoctor().arg("diff").args(files).report();
    report
        .assert_finds("changed-gpu", "warning")
        .assert_mentions("535.104.5 -> 550.54.15");
}
