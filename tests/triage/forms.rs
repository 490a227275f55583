//! A log gets the same verdict in every form in which it arrives.

use std::fs;

use crate::judge::{Judge, assert_none, fixtures};

/// A name, and what it does to a log.
type Form<'a> = (&'a str, &'a dyn Fn(&str) -> Vec<u8>);

fn each_line(log: &str, change: impl Fn(usize, &str) -> String) -> String {
    log.lines()
        .enumerate()
        .map(|(index, line)| change(index, line) + "\n")
        .collect()
}

fn prefixed(log: &str, prefix: &str) -> String {
    each_line(log, |_, line| format!("{prefix}{line}"))
}

fn wrapped(log: &str, width: usize) -> String {
    each_line(log, |_, line| textwrap::fill(line, width))
}

fn assert_same_verdicts(forms: &[Form]) {
    let judge = Judge::new();
    let mut problems = Vec::new();
    for (name, folder) in fixtures("cases") {
        let log = fs::read_to_string(folder.join("job.log")).unwrap();
        let clean = judge.verdict(&log);
        for (form, change) in forms {
            let changed = judge.verdict(change(&log));
            if changed != clean {
                problems.push(format!("{name}, {form}: {changed:?} in place of {clean:?}"));
            }
        }
    }
    assert_none(&problems);
}

#[test]
fn labels_change_nothing() {
    assert_same_verdicts(&[
        ("srun", &|log| prefixed(log, " 12: ").into()),
        ("mpirun", &|log| prefixed(log, "[1,3]<stderr>:").into()),
        ("hydra", &|log| prefixed(log, "[3] ").into()),
        ("time", &|log| {
            prefixed(log, "2025-03-04T09:14:01.123456Z ").into()
        }),
        ("host", &|log| prefixed(log, "cn042: ").into()),
        ("all three", &|log| {
            prefixed(log, "[Tue Mar  4 09:14:01 2025] cn042 7: ").into()
        }),
        ("an unknown label", &|log| {
            prefixed(log, "solver-worker | ").into()
        }),
        ("interleaved", &|log| {
            each_line(log, |n, line| format!("0: {line}\n1: energy -{n}.25 kept")).into()
        }),
    ]);
}

#[test]
fn stray_bytes_change_nothing() {
    assert_same_verdicts(&[
        ("coloured words", &|log| {
            log.replace(' ', "\x1b[0m \x1b[1;31m").into()
        }),
        ("CRLF", &|log| log.replace('\n', "\r\n").into()),
        ("CR", &|log| log.replace('\n', "\r").into()),
        ("NUL runs", &|log| {
            log.replace("e ", &format!("e{} ", "\0".repeat(300))).into()
        }),
        ("invalid UTF-8", &|log| {
            log.lines()
                .flat_map(|line| [b"\xff\xc3", line.as_bytes(), b" \xe9\n"].concat())
                .collect()
        }),
        ("UTF-16 without a mark", &|log| {
            log.encode_utf16().flat_map(u16::to_le_bytes).collect()
        }),
        ("no-break spaces", &|log| log.replace(' ', "\u{a0}").into()),
    ]);
}

#[test]
fn a_mail_program_changes_nothing() {
    assert_same_verdicts(&[
        ("quoted", &|log| prefixed(log, "> > ").into()),
        ("wrapped at 72", &|log| wrapped(log, 72).into()),
        ("wrapped at 40 and quoted", &|log| {
            prefixed(&wrapped(log, 40), "> ").into()
        }),
        ("labelled, then wrapped", &|log| {
            wrapped(&prefixed(log, "[1,3]<stderr>:"), 60).into()
        }),
        ("wrapped, then labelled", &|log| {
            prefixed(&wrapped(log, 60), "[1,3]<stderr>:").into()
        }),
        ("refilled", &|log| {
            textwrap::fill(&log.replace('\n', " "), 72).into()
        }),
        ("one line", &|log| log.replace('\n', " ").into()),
        ("double-spaced", &|log| log.replace('\n', "\n\n").into()),
    ]);
}

/// The middle of a large log is sifted, not read in full.
#[test]
fn the_middle_of_a_large_log_is_read_too() {
    let judge = Judge::new();
    let cases: String = fixtures("cases")
        .iter()
        .map(|(_, folder)| fs::read_to_string(folder.join("job.log")).unwrap())
        .collect();
    let filler = |bytes: usize| format!("{}\n", "1.25 ".repeat(199)).repeat(bytes / 996);
    for (form, cases) in [
        ("plain", cases.clone()),
        ("wrapped", prefixed(&wrapped(&cases, 60), "> ")),
    ] {
        let found = |padding: &str| -> Vec<_> {
            let log = judge.scan(format!("{padding}{cases}{padding}{padding}"));
            let shift = padding.lines().count() as u64;
            log.matches
                .into_iter()
                .map(|found| {
                    (
                        found.check,
                        found.text,
                        found.count,
                        found.quote[0].number - shift,
                    )
                })
                .collect()
        };
        // The second block of 256 KiB ends among the cases.
        assert_eq!(found(&filler(500_000)), found(""), "{form}");
    }
}

#[test]
fn a_message_that_floods_the_log_does_not_hide_another() {
    let flood = format!(
        "[cn01:7] Read -1, expected 4096, errno = 1 {}\n",
        "1.25 ".repeat(190)
    )
    .repeat(3000);
    let log = format!("{flood}libgomp: TODO\n{}", &flood[..600_000]);
    assert_eq!(Judge::new().verdict(log).0, ["libgomp-with-openacc"]);
}
