//! What the words after `preflight` name.

use crate::error::{Error, Result};
use crate::facts::launch::{LaunchLine, WrapperKind};
use crate::probe::Subject;
use crate::probe::launcher::{Surroundings, parse_line, prefix_of, starts_with_launcher};

pub enum Target {
    /// With each of its programs, once.
    Line(Box<LaunchLine>, Vec<Subject>),
    Program(Box<Subject>),
    /// Its files are not this host's, and nothing may be said from those.
    InContainer {
        program: String,
        container: String,
    },
}

/// `named` is `--program`. Under a launcher, words that start with no other are the program and its arguments.
pub fn read(
    words: &[String],
    named: Option<&str>,
    shell: &Subject,
    is_under_launcher: bool,
) -> Result<Target> {
    let around = Surroundings::of(shell);
    let (prefix, start, inner) = prefix_of(words, &around);
    let (first, arguments) = words[start..]
        .split_first()
        .ok_or_else(|| Error::new("name a launch line or a program"))?;
    if starts_with_launcher(&words[start..])
        || named.is_some_and(|named| named != first || !is_under_launcher)
    {
        let line =
            parse_line(words, named, &around).map_err(|error| Error::new(error.to_string()))?;
        return Ok(of_line(line, &around, shell));
    }
    Ok(
        match prefix
            .iter()
            .find(|wrapper| wrapper.kind == WrapperKind::Container)
        {
            Some(wrapper) => Target::InContainer {
                program: first.clone(),
                container: wrapper.command.clone(),
            },
            None => Target::Program(Box::new(shell.launching(first, arguments, inner))),
        },
    )
}

fn of_line(line: LaunchLine, around: &Surroundings, shell: &Subject) -> Target {
    if let Some((program, container)) = line
        .programs
        .iter()
        .find_map(|program| Some((program, line.container_of(program)?)))
    {
        return Target::InContainer {
            program: program.program.clone(),
            container,
        };
    }
    let distinct = line
        .programs
        .iter()
        .filter(|program| !line.repeats(program));
    let subjects = distinct
        .map(|program| shell.on_line(&line, program, around))
        .collect();
    Target::Line(Box::new(line), subjects)
}
