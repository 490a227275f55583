//! The main commands as an ordinary user with a poor account.

use std::fs;

use crate::installed;
use crate::support::{Cmd, Mpi, Scratch, bash, repo};

struct Account {
    scratch: Scratch,
}

impl Account {
    /// Everything in it belongs to root, so the user can write only to `out/`.
    fn new() -> Self {
        let scratch = Scratch::new();
        installed(&scratch);
        fs::rename(Mpi::DebianMpich.hello(&scratch), scratch.join("app")).unwrap();
        fs::copy(
            repo("fixtures/bundles/format-1.json"),
            scratch.join("ticket.json"),
        )
        .unwrap();
        scratch.write("job.log", "./app: error while loading shared libraries: libx.so: cannot open shared object file: No such file or directory\n");
        rustix::fs::chmod(scratch.folder("out"), 0o777.into()).unwrap();
        Self { scratch }
    }

    /// Runs `setup` as root with mounts of its own, then `script` as the user, with mpidoctor as `$M`.
    fn shell(&self, setup: &str, script: &str) -> Cmd {
        let as_root = format!("set -e; {setup}\nexec \"$@\"");
        bash(format!(
            "D={}; M=$D/bin/mpidoctor; {script}",
            self.scratch.display()
        ))
        .unprivileged()
        .under([
            "/usr/bin/unshare",
            "-m",
            "/bin/bash",
            "-c",
            &as_root,
            "bash",
        ])
        .mpi(Mpi::DebianMpich)
        .env("PATH", "/usr/bin:/bin")
        .current_dir(&self.scratch)
    }

    /// Each main command gives its usual answer when it is started through `wrapper`.
    #[track_caller]
    fn assert_all_works(&self, setup: &str, wrapper: &str) {
        let run = |words: &str| self.shell(setup, &format!("{wrapper} $M {words}")).run();
        let check = run("check $D/app --format json").report();
        assert_eq!(check.assert_quiet().live_ranks(), Some(2), "{check}");
        for (words, status, prints) in [
            ("libs $D/app", 0, "libmpich.so.12"),
            ("fix --static $D/app", 0, ""),
            ("triage $D/job.log", 1, "library-missing"),
            ("bundle --static $D/app -o $D/out/bundle", 0, "allow-list"),
            ("diff $D/out/bundle", 0, "no change"),
            ("explain library-missing", 0, "RUNPATH"),
        ] {
            run(words).assert_status(status).assert_prints(prints);
        }
    }
}

#[test]
fn with_a_read_only_home_and_an_unwritable_folder() {
    let account = Account::new();
    account.assert_all_works("", "HOME=$D");
    let preflight = account
        .shell(
            "",
            "HOME=$D $M preflight --format json -- mpirun.mpich -n 2 ./app",
        )
        .run()
        .report();
    assert_eq!(preflight.assert_quiet().live_ranks(), Some(2));
    let refused = account.shell("", "$M bundle ./app -o bundle").run();
    refused
        .assert_status(2)
        .assert_prints("bundle: permission denied");
}

#[test]
fn with_a_missing_home_and_a_tmpdir_that_runs_nothing() {
    let setup = r#"mount -t tmpfs -o noexec,mode=1777 tmpfs "$TMPDIR""#;
    Account::new().assert_all_works(setup, "HOME=/nonexistent");
}

#[test]
fn with_an_empty_environment() {
    Account::new().assert_all_works("", "env -i");
}

#[test]
fn in_a_folder_that_is_gone() {
    let account = Account::new();
    let run = |words| {
        account
            .shell(
                "",
                &format!("mkdir out/gone && cd out/gone && rmdir $PWD && $M {words}"),
            )
            .run()
    };
    run("check --static $D/app")
        .assert_status(2)
        .assert_prints("the current folder");
    run("triage $D/job.log")
        .assert_status(1)
        .assert_prints("library-missing");
}

#[test]
fn in_the_c_locale_a_report_is_ascii() {
    let account = Account::new();
    for words in ["check --static ./app", "libs ./app", "triage ticket.json"] {
        let shown = account.shell("", &format!("LANG=C $M {words}")).run();
        assert!(
            shown.status < 2 && shown.stdout.is_ascii() && !shown.stdout.is_empty(),
            "{shown}"
        );
    }
}

const PRINTING: [&str; 7] = [
    "check --static ./app",
    "check --static --format json ./app",
    "libs ./app",
    "triage job.log",
    "diff ticket.json ticket.json",
    "explain",
    "--help",
];

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let account = Account::new();
    for words in PRINTING {
        let ended = account
            .shell("", &format!("exec 3> >(:); wait $!; $M {words} >&3"))
            .run();
        assert!(
            ended.stderr.is_empty() && [0, 1, 141].contains(&ended.status),
            "{ended}"
        );
    }
    account
        .shell("", "exec 3> >(:); wait $!; $M check ./none 2>&3")
        .run()
        .assert_status(2);
    account
        .shell(
            "",
            "exec 3> >(:); wait $!; $M bundle -o out/node 2>&3 && test -s out/node",
        )
        .run()
        .assert_success();
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let account = Account::new();
    for words in &PRINTING[..6] {
        let failed = account.shell("", &format!("$M {words} >/dev/full")).run();
        failed.assert_status(2).assert_prints("no space left");
    }
}

#[test]
fn a_full_tmpdir_does_not_stop_a_check() {
    let setup = r#"mount -t tmpfs -o size=4k,mode=1777 tmpfs "$TMPDIR"; head -c 4096 /dev/zero >"$TMPDIR/all""#;
    let report = Account::new()
        .shell(setup, "$M check ./app --format json")
        .run()
        .report();
    assert!(
        report.output.status < 2 && report.alarms().iter().all(|alarm| alarm.mentions("TMPDIR")),
        "{report}"
    );
    assert!(
        report.live_ranks().is_some() || report.not_checked().join(" ").contains("no space"),
        "{report}"
    );
}
