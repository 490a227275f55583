//! A site's own files of checks.

use std::fs;

use crate::app_with_solver;
use crate::support::{MPIDOCTOR, Scratch, bash, mpidoctor, repo};

#[test]
fn the_sample_rules_add_a_signature_and_advice() {
    let scratch = Scratch::new();
    let at_site = || mpidoctor().env("MPIDOCTOR_CHECKS", repo("fixtures/bundles/site"));
    let log = scratch.write("job.log", "step 1\nscratchfs: target is in maintenance\n");
    mpidoctor()
        .arg("triage")
        .arg(&log)
        .report()
        .assert_lacks("scratch-offline");
    let report = at_site().arg("triage").arg(&log).report();
    report.assert_first("scratch-offline");
    report
        .output
        .assert_status(1)
        .assert_prints("--licenses=scratch");
    at_site()
        .args(["explain", "scratch-offline"])
        .run()
        .assert_prints("weekly maintenance");

    let checked = at_site()
        .arg("check")
        .arg(app_with_solver(&scratch))
        .report();
    let replayed = at_site()
        .arg("triage")
        .arg(repo("fixtures/bundles/format-1.json"))
        .report();
    for report in [checked, replayed] {
        let finding = report
            .assert_first("library-missing")
            .assert_mentions("At this site: `module spider");
        assert!(finding.fixes.len() > 1, "{report}");
        assert_eq!(
            report
                .output
                .stdout
                .matches("module load site-defaults")
                .count(),
            1,
            "{report}"
        );
    }
    at_site()
        .args(["explain", "library-missing"])
        .run()
        .assert_prints("module spider");
}

#[test]
fn a_signature_joins_a_built_in_check() {
    let scratch = Scratch::new();
    let rule = scratch.write(
        "library-missing.toml",
        "[[signatures]]\ntext = \"wrapper: no solver module\"\n",
    );
    let log = scratch.write("job.log", "wrapper: no solver module\n");
    let report = mpidoctor()
        .env("MPIDOCTOR_CHECKS", rule)
        .arg("triage")
        .arg(log)
        .report();
    report.assert_first("library-missing");
}

#[test]
fn the_user_overrides_the_site_and_the_variable_overrides_both() {
    let scratch = Scratch::new();
    app_with_solver(&scratch);
    scratch.folder("work");
    let check = || {
        let script = r#"mount -t overlay -o lowerdir=etc:/etc overlay /etc && exec "$@""#;
        let command = bash(script)
            .args([MPIDOCTOR, "check", "./app"])
            .under(["unshare", "-m"]);
        command.env("HOME", &*scratch).current_dir(&scratch)
    };
    scratch.write(
        "etc/mpidoctor/checks/libraries/library-missing.toml",
        "severity = \"warning\"",
    );
    let report = check().report();
    report.assert_finds("library-missing", "warning");
    report.output.assert_success();

    scratch.write(
        ".config/mpidoctor/quiet.toml",
        "\u{feff}id = \"library-missing\"\r\nsilence = true\r\n",
    );
    check().report().assert_lacks("library-missing");
    check()
        .env("XDG_CONFIG_HOME", scratch.join("work"))
        .report()
        .assert_finds("library-missing", "warning");

    scratch.write(
        "named/a.toml",
        "id = \"library-missing\"\nsilence = false\nseverity = \"error\"",
    );
    check()
        .env("MPIDOCTOR_CHECKS", "work:named")
        .report()
        .assert_finds("library-missing", "error");
}

#[test]
fn a_copy_of_all_built_in_checks_is_accepted_and_changes_nothing() {
    let scratch = Scratch::new();
    let check = || {
        mpidoctor()
            .arg("check")
            .arg(scratch.join("app"))
            .env("HOME", &*scratch)
    };
    app_with_solver(&scratch);
    let with_copy = check().env("MPIDOCTOR_CHECKS", repo("checks")).report();
    assert_eq!(
        with_copy.json["findings"],
        check().report().json["findings"]
    );
}

#[test]
fn a_mistake_names_its_file_and_line() {
    let scratch = Scratch::new();
    let known = "id = \"library-missing\"\n\n";
    for (text, line, words) in [
        (format!("{known}severty = \"note\""), 3, "severty"),
        (format!("{known}severity = \"fatal\""), 3, "fatal"),
        (format!("{known}advice = \"open"), 3, "string"),
        (
            format!("{known}follows = [\"nothing\"]"),
            3,
            "no check nothing",
        ),
        (
            format!("{known}[[signatures]]\ntext = \"a real message\"\nunless = \"(\""),
            3,
            "(",
        ),
        (format!("{known}[[signatures]]\ntext = \"\""), 3, "text"),
        (
            format!("{known}[[fixes]]\nkind = \"rebuild\"\ntext = \"x\"\nverification = \"live\""),
            3,
            "verification",
        ),
        (
            format!(
                "{known}[[fixes]]\nkind = \"environment\"\ntext = \"x\"\nenv = [{{ name = \"A;B\", op = \"unset\" }}]"
            ),
            3,
            "A;B",
        ),
        (
            "# ours\nid = \"library-mising\"\nsilence = true".into(),
            2,
            "did you mean library-missing?",
        ),
    ] {
        let file = scratch.write("rule.toml", text);
        let refused = mpidoctor()
            .args(["check", "/bin/true"])
            .env("MPIDOCTOR_CHECKS", &*scratch)
            .run();
        refused
            .assert_status(2)
            .assert_prints(&format!("{}:{line}: ", file.display()))
            .assert_prints(words);
    }
    fs::write(scratch.join("rule.toml"), vec![b'#'; 2 << 20]).unwrap();
    for (named, words) in [
        (scratch.join("rule.toml"), "1 MiB"),
        (scratch.join("none"), "MPIDOCTOR_CHECKS"),
    ] {
        mpidoctor()
            .arg("explain")
            .env("MPIDOCTOR_CHECKS", named)
            .run()
            .assert_status(2)
            .assert_prints(words);
    }
}
