//! `preflight -- LAUNCH LINE`: what it keeps of the line, what it drops, and what it refuses.

use std::fs::read_to_string;

use crate::cluster::{Cluster, build_app, shell};
use crate::support::{Mpi, Scratch};

const PREFLIGHT: &str = "mpidoctor preflight --format json";

#[test]
fn the_line_keeps_its_wrappers_and_programs_and_harms_no_file() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    let scratch = &cluster.scratch;
    let kept = ["out", "err", "by-variable"].map(|name| scratch.write(name, "results"));
    scratch.script(
        "noisy",
        "#!/bin/sh\nprintf 'prolog without an end' >&2\necho $MARK >>wrapped\nexec \"$@\"\n",
    );
    let line = format!(
        "{PREFLIGHT} -- {} --label -o out -e err env MARK=seen ./noisy ./app -in x",
        cluster.srun()
    );
    let report = cluster
        .outside(&line)
        .env("SLURM_STDOUTMODE", "by-variable")
        .run()
        .report();
    report
        .assert_quiet()
        .output
        .assert_prints("srun will queue");
    assert_eq!(report.live_ranks(), Some(2));
    assert_eq!(
        read_to_string(scratch.join("wrapped")).unwrap(),
        "seen\nseen\n"
    );
    assert!(
        kept.iter()
            .all(|file| read_to_string(file).unwrap() == "results")
    );

    std::fs::copy(scratch.join("app"), scratch.join("second")).unwrap();
    scratch.write("programs", "0 ./app\n1 ./second\n");
    for line in [
        "mpirun -n 1 ./app : -n 1 ./second",
        "srun --mpi=pmi2 -n 2 --multi-prog programs",
    ] {
        let report = cluster
            .outside(&format!("salloc -Q -N2 {PREFLIGHT} -- {line}"))
            .run()
            .report();
        report.assert_quiet().output.assert_lacks("will queue");
        assert_eq!(report.live_ranks(), Some(2));
    }
    assert!(!scratch.join("started").exists(), "the program was started");
}

#[test]
fn the_deadline_starts_with_the_job() {
    let cluster = Cluster::up(1, Mpi::DebianMpich);
    let line = format!(
        "scontrol update partition=lab state=down
        (sleep 6; scontrol update partition=lab state=up) &
        {PREFLIGHT} --timeout 4 -- {} ./app",
        cluster.srun()
    );
    let report = cluster.outside(&line).run().report();
    assert!(
        report.assert_quiet().json["live"]["seconds"].as_f64() > Some(5.5),
        "{report}"
    );
}

#[test]
fn trials_verify_the_fix_for_a_wrong_plugin() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    let report = |options: &str| {
        cluster
            .login(&format!(
                "{PREFLIGHT} {options} -- srun -n2 --mpi=pmix ./app"
            ))
            .run()
            .report()
    };
    assert!(
        !report("")
            .assert_first("launcher-pmi-mismatch")
            .has_verified_fix()
    );
    let tried = report("--trials");
    assert_eq!(
        tried.assert_first("launcher-pmi-mismatch").fixes[0]["verification"],
        "live",
        "{tried}"
    );
}

#[test]
fn what_cannot_be_tested_exits_2_and_starts_nothing() {
    let (mpi, scratch) = (Mpi::DebianMpich, Scratch::new());
    build_app(mpi, &scratch);
    scratch.script("sitelaunch", "#!/bin/sh\nshift\nexec mpirun -n 2 \"$@\"\n");
    scratch.script("job.sbatch", "#!/bin/sh\n#SBATCH -n 2\nmpirun ./app\n");
    let run = |words: &str| shell(mpi, &scratch, &format!("mpidoctor preflight {words}")).run();
    for (words, message) in [
        ("./app", "no launcher"),
        ("job.sbatch", "batch script"),
        ("-- ./sitelaunch -n ./app", "--program"),
        ("-- mpirun -n 2 ./nothing", "nothing"),
        ("-- mpirun -n 2 /bin/true", "does not use MPI"),
        ("-- mpirun -n 2 apptainer exec image.sif ./app", "container"),
        (
            "-- mpirun -n 1 ./app : -n 1 apptainer exec image.sif ./app",
            "container",
        ),
        ("--static -- mpirun -n 2 ./app", "check --static"),
    ] {
        run(words).assert_status(2).assert_prints(message);
    }
    assert_eq!(
        run("--format json --program ./app -- ./sitelaunch -n ./app")
            .report()
            .assert_quiet()
            .live_ranks(),
        Some(2)
    );
    assert!(!scratch.join("started").exists(), "the program was started");
}

#[test]
fn a_bundle_replays_the_odd_node_without_its_secrets() {
    let cluster = Cluster::up(2, Mpi::DebianMpich);
    cluster.on("node2", "mount -t tmpfs tmpfs lib");
    cluster
        .driven("--bundle job.json", "")
        .env("PRIVATE_NOTE", "not for the ticket")
        .run()
        .assert_status(1);
    cluster
        .login("zcat -f job.json")
        .run()
        .assert_prints("node2")
        .assert_lacks("not for the ticket");
    let replay = cluster
        .login("mpidoctor triage --format json job.json")
        .run()
        .report();
    assert_eq!(replay.assert_first("library-missing").hosts, ["node2"]);
}
