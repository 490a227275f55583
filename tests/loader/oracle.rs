//! The load order according to ld.so, and according to mpidoctor.

use std::path::Path;

use crate::support::{Cmd, Output, mpidoctor};

/// One library in load order: its path as the loader opens it, or its name if it is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Found(String),
    Missing(String),
}

/// Runs `command` with the loader set to list the libraries and stop before any of their code runs.
pub fn trace(command: Cmd) -> Output {
    command.env("LD_TRACE_LOADED_OBJECTS", "1").run()
}

/// Reads what [`trace`] printed.
pub fn traced(output: &Output) -> Vec<Entry> {
    let mut entries = Vec::new();
    for line in output
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix('\t'))
    {
        let line = line.rsplit_once(" (0x").map_or(line, |(before, _)| before);
        let entry = match line.split_once(" => ") {
            Some((name, "not found")) => Entry::Missing(name.into()),
            Some((_, path)) => Entry::Found(path.into()),
            None if line.starts_with("linux-vdso") || line == "statically linked" => continue,
            None => Entry::Found(line.into()),
        };
        entries.push(entry);
    }
    entries
}

pub fn libs(program: impl AsRef<Path>) -> Cmd {
    mpidoctor()
        .args(["libs", "--format", "json"])
        .arg(program.as_ref())
}

/// Reads what [`libs`] printed.
#[track_caller]
pub fn predicted(output: &Output) -> Vec<Entry> {
    let json = output.json();
    let Some(libraries) = json["libraries"].as_array() else {
        panic!("expected a list of libraries\n{output}");
    };
    let entry = |library: &serde_json::Value| match library["path"].as_str() {
        Some(path) => Entry::Found(path.replace(is_escaped_byte, "\u{fffd}")),
        None => Entry::Missing(
            library["name"]
                .as_str()
                .expect("a library has a name")
                .into(),
        ),
    };
    libraries.iter().map(entry).collect()
}

/// JSON carries a byte that is not UTF-8 as one of the last code points, where [`Output`] has U+FFFD.
fn is_escaped_byte(letter: char) -> bool {
    letter >= '\u{10ff80}'
}

/// Whether two lists have the same paths in the same order, and the same missing names.
///
/// A real run ends at the first missing library, so where ld.so's listing puts one, and how often, means nothing.
pub fn agree(real: &[Entry], model: &[Entry]) -> Result<(), String> {
    let split = |entries: &[Entry]| {
        let (found, mut missing): (Vec<_>, Vec<_>) = entries
            .iter()
            .cloned()
            .partition(|entry| matches!(entry, Entry::Found(_)));
        missing.sort_by_key(|entry| format!("{entry:?}"));
        missing.dedup();
        (found, missing)
    };
    if split(real) == split(model) {
        return Ok(());
    }
    let same = real.iter().zip(model).take_while(|(a, b)| a == b).count();
    let rest = |entries: &[Entry]| {
        format!(
            "{:?}",
            entries.iter().skip(same).take(6).collect::<Vec<_>>()
        )
    };
    Err(format!(
        "after {same} equal entries\n  ld.so:     {}\n  mpidoctor: {}",
        rest(real),
        rest(model)
    ))
}
