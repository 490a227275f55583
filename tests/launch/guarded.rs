//! docs/examples/guarded.sbatch, with a real LAMMPS on two nodes.

use std::path::Path;

use crate::support::{
    Cmd, MPIDOCTOR, Output, SYSTEM_PATH, Scratch, SlurmLab, mpidoctor, need, repo,
};

#[test]
fn the_example_runs_lammps_and_stops_before_it_when_a_node_lacks_a_library() {
    need("/usr/bin/lmp");
    let (scratch, lab) = (Scratch::new(), SlurmLab::up(2));
    for name in ["guarded.sbatch", "in.lj"] {
        std::fs::copy(repo("docs/examples").join(name), scratch.join(name)).unwrap();
    }
    let path = format!(
        "{}:{SYSTEM_PATH}",
        Path::new(MPIDOCTOR).parent().unwrap().display()
    );
    let on_login = |command: Cmd| {
        lab.login(
            command
                .env("PATH", &path)
                .env("OMPI_MCA_mpi_yield_when_idle", "1")
                .current_dir(&scratch),
        )
    };
    let submit = || -> (Output, String) {
        let job = on_login(Cmd::new("sbatch").args(["--wait", "-o", "job.log", "guarded.sbatch"]))
            .limit(180)
            .run();
        (
            job,
            std::fs::read_to_string(scratch.join("job.log")).unwrap(),
        )
    };

    let report = on_login(mpidoctor().args(["check", "--static", "guarded.sbatch"])).report();
    assert_eq!(report.assert_quiet().json["launch"]["prediction"], "works");

    let (job, log) = submit();
    assert!(
        job.status == 0 && log.contains("on 2 procs for 20 steps"),
        "{job}\n{log}"
    );

    let library = std::fs::canonicalize(need("/usr/lib/x86_64-linux-gnu/liblammps.so.0")).unwrap();
    lab.on(
        "node2",
        Cmd::new("mount")
            .arg("--bind")
            .arg(scratch.write("empty", ""))
            .arg(library),
    )
    .run()
    .assert_success();
    let (job, log) = submit();
    assert!(
        job.status == 1
            && log.contains("node2")
            && log.contains("liblammps")
            && !log.contains("Created"),
        "{job}\n{log}"
    );
}
