//! Probes gather, rules judge, reports show: each layer may name only what its job needs.

use std::fs;

use regex::Regex;

use crate::support::repo;

/// Anything that reads or changes the machine, also through the methods of a path.
const TOUCHES_MACHINE: &str = r"\b(Tcp(Stream|Listener)|UdpSocket|Unix(Stream|Listener)|ToSocketAddrs)\b|\b(fs|process|thread|rustix|sysinfo|tempfile|walkdir|memmap2|libloading)::|\blibc::[a-z]|\bstd::(env|io)\b|\buse std::(fs|process|thread)\b|\b(Instant|SystemTime)\b|\.(exists|try_exists|is_file|is_dir|is_symlink|metadata|canonicalize|read_dir|read_link)\(\)";
const OUTER_LAYERS: &str =
    r"\bcrate::(\{[^;]*)?\b(probe|live|remedy|bundle|bench|cli|report)\b(::|[,;}])";
const PRINTS: &str = r"\b(e?print(ln)?|dbg)!";
const OPENS_OUTPUT: &str = r"\bio::std(out|err)\(";

/// The lines under `src/` that match, outside comments and tests, in the files that `is_covered`.
fn uses(pattern: &str, is_covered: impl Fn(&str) -> bool) -> Vec<String> {
    let (pattern, root) = (Regex::new(pattern).unwrap(), repo("src"));
    let tests = Regex::new(r"#\[cfg\(test\)\]\nmod \w+ \{").unwrap();
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        let name = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        if !name.ends_with(".rs") || !is_covered(name) {
            continue;
        }
        let source = fs::read_to_string(entry.path()).unwrap();
        let code = tests.split(&source).next().unwrap().lines().enumerate();
        let matching =
            code.filter(|(_, line)| !line.trim_start().starts_with("//") && pattern.is_match(line));
        found.extend(
            matching.map(|(index, line)| format!("src/{name}:{}: {}", index + 1, line.trim())),
        );
    }
    found
}

fn inside(folders: &[&str]) -> impl Fn(&str) -> bool {
    move |name| folders.iter().any(|folder| name.starts_with(folder))
}

#[track_caller]
fn assert_none(found: Vec<String>) {
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_patterns_find_what_the_other_layers_do() {
    assert!(!uses(TOUCHES_MACHINE, inside(&["probe/"])).is_empty());
    assert!(!uses(OUTER_LAYERS, inside(&["cli/"])).is_empty());
    assert!(!uses(OPENS_OUTPUT, inside(&["cli/"])).is_empty());
}

#[test]
fn rules_and_their_data_do_no_io() {
    let pure = ["rules/", "facts/", "diagnosis/"];
    assert_none(uses(TOUCHES_MACHINE, inside(&pure)));
    assert_none(uses(OUTER_LAYERS, inside(&pure)));
}

#[test]
fn only_reports_and_the_command_line_print() {
    let prints = uses(PRINTS, |name| !inside(&["report/", "cli/"])(name));
    assert_none(prints);
    // Ranks send their records over standard error.
    assert_none(uses(OPENS_OUTPUT, |name| {
        !inside(&["report/", "cli/", "live/", "preflight"])(name)
    }));
}

#[test]
fn reports_neither_probe_nor_judge() {
    assert_none(uses(
        r"\bcrate::(probe|live|remedy)\b|\brules::diagnose\b",
        inside(&["report/"]),
    ));
}
