//! Writing a bundle, replaying it, and judging a program against the node in it.

use std::fs;

use mpidoctor::facts::cpu::features_of_type;
use mpidoctor::facts::{Facts, Version};

use crate::support::{Mpi, Report, Scratch, SlurmLab, bash, mpidoctor, repo};
use crate::{app_with_solver, bundle_of, edit};

const SOLVER_MISSING: &str = "./app: error while loading shared libraries: libsolver.so.1: cannot open shared object file: No such file or directory\n";

#[test]
fn a_replay_gives_the_findings_and_tried_fixes_of_check_and_runs_nothing() {
    let (scratch, desk) = (Scratch::new(), Scratch::new());
    let (hello, file) = (Mpi::DebianOpenMpi.hello(&scratch), desk.join("ticket.json"));
    let faulty = || {
        mpidoctor()
            .mpi(Mpi::DebianOpenMpi)
            .env("OMPI_MCA_pml", "no_such_pml")
    };
    let checked = faulty().arg("check").arg(&hello).report();
    assert!(checked.alarms()[0].has_verified_fix(), "{checked}");
    let written = faulty()
        .arg("bundle")
        .arg(&hello)
        .arg("-o")
        .arg(&file)
        .run();
    written.assert_success().assert_prints("a live test");
    drop(scratch);

    let calls = desk.join("calls");
    let strace = [
        "strace",
        "-f",
        "-e",
        "trace=%file,%process",
        "-o",
        calls.to_str().unwrap(),
    ];
    let replayed = mpidoctor().arg("triage").arg(&file).under(strace).report();
    replayed.output.assert_status(1);
    assert_eq!(replayed.ids(), checked.ids());
    assert_eq!(replayed.json["findings"][0], checked.json["findings"][0]);
    let calls = fs::read_to_string(calls).unwrap();
    assert_eq!(calls.matches("execve(").count(), 1, "{calls}");
    assert!(
        !calls.contains("libmpi") && !calls.contains("hello"),
        "{calls}"
    );
}

#[test]
fn a_fault_of_the_batch_script_itself_is_replayed() {
    let scratch = Scratch::new();
    let script = scratch.write(
        "job.sbatch",
        "#!/bin/bash\r\n#SBATCH -n 1\r\nmpirun -n 1 lmp\r\n",
    );
    let checked = mpidoctor()
        .args(["check", "--static"])
        .arg(&script)
        .report();
    checked.output.assert_status(1);
    bundle_of(&script, scratch.join("ticket.json"))
        .run()
        .assert_success();
    let replayed = mpidoctor()
        .arg("triage")
        .arg(scratch.join("ticket.json"))
        .report();
    assert_eq!(replayed.json["findings"][0], checked.json["findings"][0]);
}

#[test]
fn a_healthy_lammps_stays_quiet_in_a_masked_and_packed_bundle() {
    let scratch = Scratch::new();
    let file = scratch.join("lmp.json.gz");
    bundle_of("lmp", &file).arg("--mask").run().assert_success();
    assert_eq!(fs::read(&file).unwrap()[..2], [0x1f, 0x8b]);
    mpidoctor().arg("triage").arg(&file).report().assert_quiet();
}

#[test]
fn a_fault_in_the_part_of_a_log_that_is_left_out_is_still_replayed() {
    let scratch = Scratch::new();
    let steps = "step 1 of many\n".repeat(100_000);
    let log = scratch.write(
        "job.log",
        format!("first line\n{steps}{SOLVER_MISSING}{steps}last line\n"),
    );
    let file = scratch.join("ticket.json");
    let written = bundle_of("/bin/true", &file).arg(&log).run();
    written
        .assert_success()
        .assert_prints("the start and end of the log");
    fs::remove_file(log).unwrap();
    mpidoctor()
        .arg("triage")
        .arg(&file)
        .report()
        .assert_first("library-missing");
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.contains("first line") && text.contains("last line") && text.len() < 1 << 20);
}

#[test]
fn a_log_is_read_against_a_bundle_and_gets_its_tried_fix() {
    let scratch = Scratch::new();
    let (log, sample) = (
        scratch.write("later.log", format!("[nid7:04242] {SOLVER_MISSING}")),
        repo("fixtures/bundles/format-1.json"),
    );
    let triage = || mpidoctor().arg("triage").arg(&log);
    assert!(
        !triage()
            .report()
            .assert_first("library-missing")
            .has_verified_fix()
    );

    let report = triage().arg("--bundle").arg(&sample).report();
    let finding = report.assert_first("library-missing");
    finding.assert_mentions("Searched:");
    assert_eq!(finding.hosts, ["nid7"], "only the later log names a host");
    assert!(
        finding.has_verified_fix() && report.alarms().len() == 1,
        "{report}"
    );
    assert_eq!(triage().arg(&sample).report().json, report.json);

    let refused = triage().arg("--bundle").arg(&log).run();
    refused.assert_status(2).assert_prints("not a bundle");
}

#[test]
fn a_log_that_shows_the_failure_outweighs_a_recorded_warning() {
    let scratch = Scratch::new();
    let lenient = scratch.write("library-missing.toml", "severity = \"warning\"");
    let file = scratch.join("ticket.json");
    bundle_of(app_with_solver(&scratch), &file)
        .env("MPIDOCTOR_CHECKS", lenient)
        .run()
        .assert_success();
    let triage = |log: &str| {
        let log = scratch.write("job.log", log);
        mpidoctor()
            .arg("triage")
            .arg(log)
            .arg("--bundle")
            .arg(&file)
            .report()
    };
    triage("step 1\n").assert_finds("library-missing", "warning");
    triage(SOLVER_MISSING).assert_finds("library-missing", "error");
}

#[test]
fn the_sample_of_format_1_still_opens() {
    let sample = repo("fixtures/bundles/format-1.json");
    let report = mpidoctor().arg("triage").arg(&sample).report();
    assert!(
        report
            .assert_first("library-missing")
            .assert_mentions("libsolver.so.1")
            .has_verified_fix()
    );

    let live = mpidoctor()
        .arg("triage")
        .arg(repo("fixtures/bundles/format-1-live.json.gz"))
        .report();
    assert!(live.alarms()[0].mentions("UCX_TLS"), "{live}");

    // As a mail program or an editor on Windows may save it.
    let scratch = Scratch::new();
    let text = format!(
        "\u{feff}{}",
        fs::read_to_string(sample).unwrap().replace('\n', "\r\n")
    );
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [scratch.write("crlf", text), scratch.write("utf-16", wide)] {
        assert_eq!(
            mpidoctor().arg("triage").arg(saved).report().ids(),
            report.ids()
        );
    }
}

/// Checks `./app` against a record of this host with a change made to it.
fn check_on_node(scratch: &Scratch, change: impl FnOnce(&mut Facts)) -> Report {
    let node = scratch.join("node.json");
    mpidoctor()
        .args(["bundle", "-o"])
        .arg(&node)
        .run()
        .assert_success();
    edit(&node, change);
    mpidoctor()
        .args(["check", "./app", "--on"])
        .arg(&node)
        .current_dir(scratch)
        .report()
}

#[test]
fn a_program_is_judged_against_the_cpu_of_a_recorded_node() {
    let scratch = Scratch::new();
    let source =
        r#"int main(void) { __asm__ volatile("vpternlogd $0, %zmm0, %zmm0, %zmm0"); return 0; }"#;
    let build = bash("gcc -xc - -march=skylake-avx512 -o app").stdin(source);
    build.current_dir(&scratch).run().assert_success();

    let check_on = |cpu| {
        check_on_node(&scratch, |facts| {
            facts.host.cpu_features = features_of_type(cpu).unwrap()
        })
    };
    let report = check_on("haswell");
    report.output.assert_status(1);
    report.findings[0].assert_mentions("AVX-512");
    check_on("x86_64_v4").assert_quiet();
}

#[test]
fn a_libcuda_that_only_the_recorded_node_has_is_not_missing() {
    let scratch = Scratch::new();
    let build = r#"set -e; echo 'int cuInit(int flags) { return 0; }' | gcc -xc - -shared -Wl,-soname,libcuda.so.1 -o gone.so
        echo 'int cuInit(int); int main(void) { return cuInit(0); }' | gcc -xc - -xnone gone.so -o app && rm gone.so"#;
    bash(build).current_dir(&scratch).run().assert_success();

    let check_on = |driver| {
        check_on_node(&scratch, |facts| {
            facts.gpu.node.kernel_module = Version::parse(driver)
        })
    };
    check_on("none").assert_finds("library-missing", "error");
    check_on("550.54.15").assert_quiet();
}

#[test]
fn a_fault_of_a_compute_node_shows_from_the_login_node() {
    let (lab, scratch) = (SlurmLab::up(2), Scratch::new());
    let hello = Mpi::DebianOpenMpi.hello(&scratch);
    lab.on("node2", bash("mount -t tmpfs -o size=64k tmpfs /dev/shm"))
        .run()
        .assert_success();
    let check_on = |node: &str| {
        let file = scratch.join(node);
        let record = mpidoctor()
            .args(["bundle", "-o"])
            .arg(&file)
            .under(["srun", "-w", node]);
        lab.login(record).run().assert_success();
        lab.login(mpidoctor().arg("check").arg(&hello).arg("--on").arg(&file))
            .report()
    };
    let report = check_on("node2");
    assert!(
        report
            .alarms()
            .iter()
            .any(|alarm| alarm.mentions("/dev/shm")),
        "{report}"
    );
    check_on("node1").assert_quiet();
}

#[test]
fn a_full_disk_leaves_the_old_file_and_nothing_else() {
    let scratch = Scratch::new();
    let script = r#"mount -t tmpfs -o size=8k tmpfs "$1" && cd "$1" && echo old >ticket.json
        "$2" bundle --static lmp -o ticket.json; echo "status $? files $(ls -A) with $(cat ticket.json)""#;
    let run = bash(script)
        .arg(&*scratch)
        .arg(crate::support::MPIDOCTOR)
        .under(["unshare", "-m"])
        .run();
    run.assert_prints("no space left")
        .assert_prints("status 2 files ticket.json with old");
}

#[test]
fn a_bundle_replaces_neither_its_inputs_nor_a_special_file() {
    let scratch = Scratch::new();
    let (app, log) = (
        app_with_solver(&scratch),
        scratch.write("job.log", "a line\n"),
    );
    bash("mkfifo fifo")
        .current_dir(&scratch)
        .run()
        .assert_success();
    let before = fs::read(&app).unwrap();
    for taken in [
        &app,
        &log,
        &scratch.join("fifo"),
        &scratch.join("old"),
        &scratch.join("no/folder"),
    ] {
        let refused = bundle_of(&app, taken).arg("--log").arg(&log).run();
        refused
            .assert_status(2)
            .assert_prints(taken.to_str().unwrap());
    }
    assert_eq!(fs::read(&app).unwrap(), before);
    assert_eq!(fs::read(&log).unwrap(), b"a line\n");
}
