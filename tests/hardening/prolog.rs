//! The Slurm task prolog of docs/sites.md, run by real Slurm.

use std::fs;

use crate::installed;
use crate::support::{Cmd, Mpi, Scratch, SlurmLab, repo};

#[test]
fn the_documented_task_prolog_warns_once_and_never_stops_a_job() {
    let manual = fs::read_to_string(repo("docs/sites.md")).unwrap();
    let script = manual
        .split("```bash\n")
        .find(|block| block.starts_with("#!"))
        .expect("a prolog in the docs");
    let (lab, scratch) = (SlurmLab::up(2), Scratch::new());
    let script = script.split("```").next().unwrap();
    let prolog = scratch.script(
        "prolog",
        script.replace(
            "/usr/local/bin/mpidoctor",
            installed(&scratch).to_str().unwrap(),
        ),
    );
    let hello = Mpi::DebianMpich.hello(&scratch);
    let job = |program: &[&str]| {
        let srun = Cmd::new("srun")
            .args(["--mpi=pmi2", "-N", "2", "-n", "2", "--task-prolog"])
            .arg(&prolog);
        lab.login(srun.args(program).current_dir(&scratch))
            .limit(60)
    };
    let hello = hello.to_str().unwrap();

    let healthy = job(&[hello]).env("MPIDOCTOR_PROGRAM", hello).run();
    healthy
        .assert_success()
        .assert_prints("rank 1 of 2")
        .assert_lacks("mpidoctor");

    let faulty = job(&[hello])
        .env("MPIDOCTOR_PROGRAM", hello)
        .env("UCX_TLS", "no_such_transport")
        .run();
    assert_ne!(faulty.status, 0, "{faulty}");
    assert_eq!(
        faulty.stdout.matches("mpidoctor: error[").count(),
        1,
        "{faulty}"
    );

    job(&["echo", "ran"])
        .run()
        .assert_success()
        .assert_prints("ran")
        .assert_lacks("mpidoctor");
    job(&["echo", "ran"])
        .env("MPIDOCTOR_PROGRAM", "/none")
        .run()
        .assert_success()
        .assert_prints("ran");
}
