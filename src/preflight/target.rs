//! What the words after `preflight` name.

use crate::error::{Error, Result};
use crate::facts::launch::{LaunchLine, LaunchedProgram, WrapperKind};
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
            None => Target::Program(Box::new(subject(first, arguments, inner, shell))),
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
    let is_first = |program: &&LaunchedProgram| {
        line.program(&program.program)
            .is_some_and(|first| std::ptr::eq(first, *program))
    };
    let subjects = line
        .programs
        .iter()
        .filter(is_first)
        .map(|program| Subject {
            line: Some(line.clone()),
            ..subject(
                &program.program,
                &program.arguments,
                around.entered(line.working_directory_of(program)),
                shell,
            )
        });
    let subjects = subjects.collect();
    Target::Line(Box::new(line), subjects)
}

fn subject(word: &str, arguments: &[String], start: Surroundings, shell: &Subject) -> Subject {
    // Launchers look in the working directory too, which a shell does not.
    let is_only_here = start.find_on_path(word).is_none() && start.find_command(word).is_some();
    Subject {
        program: if is_only_here {
            format!("./{word}")
        } else {
            word.into()
        },
        arguments: arguments.into(),
        environment: start.environment,
        directory: start.directory,
        ..shell.clone()
    }
}
