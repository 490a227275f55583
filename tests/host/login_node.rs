//! On a login node, what depends on the host is only a note.

use crate::support::{Cmd, MPIDOCTOR, Mpi, Scratch, SlurmLab, repo};

#[test]
fn a_gpu_program_passes_on_a_login_node_without_a_driver_or_locked_memory() {
    let scratch = Scratch::new();
    // The driver is there only for the link.
    let driver = scratch.join("libcuda.so.1");
    let source = scratch.write("cuda.c", "int cuInit(unsigned flags) { return 0; }");
    Cmd::new("gcc")
        .args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"])
        .arg(&driver)
        .arg(source)
        .run()
        .assert_success();
    let flags = ["-Wl,--no-as-needed", driver.to_str().unwrap()];
    let app = Mpi::DebianMpich.compile(
        repo("fixtures/programs/hello.c"),
        scratch.join("app"),
        &flags,
    );
    std::fs::remove_file(&driver).unwrap();
    scratch.folder("sys/class/infiniband/mlx5_0");

    let lab = SlurmLab::up(1);
    let check = |before: &[&str], flags: &[&str]| {
        let command = Cmd::new(MPIDOCTOR)
            .args(["check", "--format", "json"])
            .args(flags)
            .arg(&app)
            .under(["prlimit", "--memlock=65536"]);
        lab.login(
            command
                .under(before)
                .mpi(Mpi::DebianMpich)
                .env("MPIDOCTOR_SYSFS_ROOT", scratch.join("sys")),
        )
        .run()
    };
    for on_login_node in [&[][..], &["salloc", "-Q", "-n1"]] {
        let output = check(on_login_node, &[]);
        output.assert_success();
        let report = output.report();
        report
            .assert_quiet()
            .assert_finds("memlock-limit-low", "note");
        assert!(
            report
                .findings
                .iter()
                .any(|finding| finding.mentions("libcuda.so.1"))
        );
    }
    for as_compute_node in [
        check(&[], &["--this-host"]),
        check(&["srun", "-n1"], &["--static"]),
    ] {
        as_compute_node.assert_status(1);
        as_compute_node
            .report()
            .assert_finds("memlock-limit-low", "error");
    }
}
