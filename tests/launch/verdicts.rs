//! What `check` says of launchers and lines, from files alone.

use std::path::Path;

use crate::support::{Cmd, Mpi, Report, Scratch, bash, mpidoctor, need};

const MISMATCH: &str = "launcher-pmi-mismatch";

/// `check --static WORDS` beside `./app`, with a slurm.conf that holds `configuration`.
fn check(scratch: &Scratch, mpi: Mpi, configuration: &str, words: &str) -> Cmd {
    if !scratch.join("app").exists() {
        std::fs::rename(mpi.hello(scratch), scratch.join("app")).unwrap();
    }
    let command = mpidoctor()
        .mpi(mpi)
        .args(["check", "--static"])
        .args(shlex::split(words).unwrap());
    command
        .env("SLURM_CONF", scratch.write("slurm.conf", configuration))
        .current_dir(scratch)
}

fn fixes(report: &Report) -> Vec<(String, String)> {
    let text = |fix: &serde_json::Value, key: &str| fix[key].as_str().unwrap().to_owned();
    report
        .assert_first(MISMATCH)
        .fixes
        .iter()
        .map(|fix| (text(fix, "kind"), text(fix, "text")))
        .collect()
}

#[test]
fn without_a_line_the_launchers_that_work_are_named() {
    let scratch = Scratch::new();
    let report = check(&scratch, Mpi::DebianMpich, "MpiDefault=none", "./app").report();
    report.assert_quiet().assert_finds(MISMATCH, "note");
    assert_eq!(report.json["launchers"][0], "srun --mpi=pmi2");
    assert!(
        report.json["launchers"][1]
            .as_str()
            .unwrap()
            .contains("/usr/bin/mpi"),
        "{report}"
    );

    scratch.write("site.conf", "  mpidefault = pmi2 # for MPICH\r\n");
    let report = check(
        &scratch,
        Mpi::DebianMpich,
        "#MpiDefault=pmix\ninclude site.conf",
        "./app",
    )
    .report();
    assert_eq!(report.assert_lacks(MISMATCH).json["launchers"][0], "srun");
}

#[test]
fn the_cheapest_cure_is_first_and_a_rebuild_is_offered_only_without_one() {
    let scratch = Scratch::new();
    let line = "-- srun --mpi=pmi2 -n 8 --gpus-per-task=1 ./app -in x";
    let report = check(&scratch, Mpi::DebianOpenMpi, "", line).report();
    let offered = &report.assert_finds(MISMATCH, "error").fixes;
    assert_eq!(offered[0]["launch_args"][0], "--mpi=pmix");
    assert_eq!(offered[0]["verification"], "model");
    assert!(
        offered[1]["cost"].as_str().unwrap().contains("GPU"),
        "{report}"
    );
    assert!(
        fixes(&report).iter().all(|(kind, _)| kind == "launch"),
        "{report}"
    );

    scratch.folder("plugins");
    scratch.write("plugins/mpi_pmi2.so", "");
    let without_pmix = format!("PluginDir={}/plugins", scratch.display());
    let offered = fixes(&check(&scratch, Mpi::DebianOpenMpi, &without_pmix, line).report());
    assert!(
        offered[0].1.contains("-n 8") && !offered[0].1.contains("srun"),
        "{offered:?}"
    );
    assert!(
        offered.iter().any(|(kind, text)| kind == "rebuild"
            && text.contains("--with-slurm --with-pmi --with-pmix"))
    );
}

#[test]
fn one_rank_is_no_singleton_but_still_aborts() {
    check(&Scratch::new(), Mpi::DebianMpich, "", "-- srun -n1 ./app")
        .report()
        .assert_quiet();
    check(&Scratch::new(), Mpi::DebianOpenMpi, "", "-- srun -n1 ./app")
        .report()
        .assert_finds(MISMATCH, "error");
}

#[test]
fn what_cannot_be_judged_is_not_checked() {
    let scratch = Scratch::new();
    scratch.script("jsrun", "#!/bin/sh\ntouch started\n");
    for (configuration, words, reason) in [
        ("include /absent.conf", "-- srun -n 2 ./app", "--mpi=pmix"),
        ("", "--program ./app -- ./jsrun -n 2 ./app", "jsrun"),
        (
            "",
            "-- srun -n 2 apptainer exec image.sif ./app",
            "container",
        ),
    ] {
        let report = check(&scratch, Mpi::DebianOpenMpi, configuration, words).report();
        assert!(
            report
                .assert_quiet()
                .not_checked()
                .iter()
                .any(|entry| entry.contains(reason)),
            "{report}"
        );
    }
    check(&scratch, Mpi::DebianOpenMpi, "", "-- ./jsrun -n 2 ./app")
        .run()
        .assert_status(2)
        .assert_prints("--program");
    assert!(!scratch.join("started").exists());
}

#[test]
fn a_script_is_judged_where_its_job_finds_the_program() {
    let scratch = Scratch::new();
    scratch.folder("run");
    for (body, verdict) in [
        (
            "#SBATCH --uenv=prgenv-gnu\nsrun only-in-the-image",
            "incomplete",
        ),
        ("cd run\nPATH=..:$PATH\nsrun --mpi=pmi2 app", "pass"),
    ] {
        scratch.write("job", format!("#!/bin/bash\n#SBATCH -N 2\n{body}\n"));
        let report = check(&scratch, Mpi::DebianMpich, "", "job").report();
        assert_eq!(report.assert_quiet().json["verdict"], verdict, "{report}");
    }
}

#[test]
fn each_program_of_a_line_is_judged() {
    let scratch = Scratch::new();
    let other = Mpi::Mpich50.hello(&scratch);
    let words = format!("-- srun --mpi=pmix -n 1 ./app : -n 1 {}", other.display());
    check(&scratch, Mpi::DebianOpenMpi, "", &words)
        .report()
        .assert_finds(MISMATCH, "error")
        .assert_mentions("MPICH 5");
}

/// Neither launcher can be installed here, so files of their names stand in.
#[test]
fn pals_and_flux_are_judged_by_the_server_that_the_line_asks_for() {
    let scratch = Scratch::new();
    scratch.folder("pals");
    for name in ["pals/mpiexec", "flux"] {
        scratch.script(name, "#!/bin/sh\n");
    }
    for (bad, cure) in [
        ("pals/mpiexec --pmi=cray", "--pmi=pmix"),
        ("./flux run -o pmi=simple", "--setopt=pmi=pmix"),
    ] {
        let report = check(
            &scratch,
            Mpi::OpenMpi50,
            "",
            &format!("-- {bad} -n 2 ./app"),
        )
        .report();
        assert_eq!(
            report.assert_finds(MISMATCH, "error").fixes[0]["launch_args"][0],
            cure
        );
        check(
            &scratch,
            Mpi::OpenMpi50,
            "",
            &format!("-- {bad} {cure} -n 2 ./app"),
        )
        .report()
        .assert_quiet();
    }
}

/// No MPI here is built on an outside PMI library, so a copy of a real one is linked to the real library.
#[test]
fn an_open_mpi_that_has_slurms_pmi2_needs_no_pmix() {
    let scratch = Scratch::new();
    let real = need(Path::new("/usr/lib/x86_64-linux-gnu/libmpi.so.40"));
    let relink = format!(
        "cp {} . && patchelf --add-needed libpmi2.so.0 libmpi.so.40",
        real.display()
    );
    bash(relink).current_dir(&scratch).run().assert_success();
    let predicted = |plugin| {
        let command = check(
            &scratch,
            Mpi::DebianOpenMpi,
            "",
            &format!("-- srun --mpi={plugin} -n 2 ./app"),
        );
        command.env("LD_LIBRARY_PATH", &*scratch).report().json["launch"]["prediction"].clone()
    };
    assert_eq!([predicted("pmi2"), predicted("none")], ["works", "aborts"]);
}
