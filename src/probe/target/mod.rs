//! From the name that the user gave to the ELF file to judge.

mod pyenv;
mod python;
mod wrapper;

use super::elf::ElfFile;
use super::launcher::Surroundings;
use super::{Subject, system};
use crate::error::{Error, Result};
use crate::facts::environment::EnvChange;
use crate::facts::target::{Target, Unfollowed};
use crate::facts::{Environment, FilePath};
use crate::text;
pub use python::python_script;
use wrapper::Outcome;

/// More wrappers around wrappers than this are taken for a loop.
const DEEPEST: usize = 8;
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

pub fn resolve(given: &Subject) -> Result<Target> {
    let mut subject = given.clone();
    let mut target = Target::default();
    for _ in 0..DEEPEST {
        let path = locate(&subject.program, &subject)?;
        let path = pyenv::behind_shim(&path, &subject).unwrap_or(path);
        let Some((interpreter, options)) = interpreter_of(&path, &subject)? else {
            if python::is_interpreter(&path.name())
                || system::real_path(&path).is_some_and(|real| python::is_interpreter(&real.name()))
            {
                python::examine(&path, &subject, &mut target)?;
            }
            target.executable = path;
            target.environment = changes(&given.environment, &subject.environment);
            return Ok(target);
        };
        if python::is_interpreter(&interpreter.name()) {
            subject
                .arguments
                .splice(..0, options.into_iter().chain([path.to_string()]));
            subject.program = interpreter.to_string();
            continue;
        }
        let outcome = if SHELLS.contains(&interpreter.name().as_str()) {
            wrapper::follow(&path, &subject)
        } else {
            Outcome::Undecided {
                why: format!(
                    "It is a {} script, and only sh and bash are read.",
                    interpreter.name()
                ),
                candidates: Vec::new(),
                stand_in: None,
            }
        };
        match outcome {
            Outcome::Starts(next, limits) => {
                target.limits.extend(limits);
                target.wrappers.push(path);
                subject = next;
            }
            Outcome::Undecided {
                why,
                candidates,
                stand_in,
            } => {
                target.unfollowed = Some(Unfollowed {
                    script: path,
                    why,
                    candidates,
                    is_stand_in_checked: stand_in.is_some(),
                });
                subject = stand_in.unwrap_or_else(|| Subject {
                    program: interpreter.to_string(),
                    arguments: Vec::new(),
                    ..subject
                });
            }
        }
    }
    Err(Error::new(format!(
        "{}: its scripts start each other more than {DEEPEST} deep",
        given.program
    )))
}

fn locate(name: &str, subject: &Subject) -> Result<FilePath> {
    let here = subject.directory.child(name);
    match Surroundings::of(subject)
        .find_on_path(name)
        .filter(|_| !name.contains('/'))
    {
        Some(found) => Ok(found),
        None if name.contains('/') || here.exists() => Ok(here),
        None => Err(Error::new(format!("{name}: no such file here or on PATH"))),
    }
}

/// The interpreter of a script, with its options. None for any other file: the loader says what is wrong with that.
fn interpreter_of(path: &FilePath, subject: &Subject) -> Result<Option<(FilePath, Vec<String>)>> {
    let Ok(start) = system::read_start(path, 512) else {
        return Ok(None);
    };
    let start = text::from_bytes(&start);
    let first = start
        .trim_start_matches('\u{feff}')
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"));
    let Some(line) = first
        .or_else(|| (path.name().ends_with(".py") && !start.contains('\0')).then_some("python3"))
    else {
        return Ok(None);
    };
    let mut words = line.split_whitespace().peekable();
    if words.next_if(|word| word.ends_with("/env")).is_some() {
        while words
            .next_if(|word| word.starts_with('-') || word.contains('='))
            .is_some()
        {}
    }
    let name = words
        .next()
        .ok_or_else(|| Error::at(path, "is a script whose first line names no interpreter"))?;
    let found = locate(name, subject)
        .ok()
        .filter(|interpreter| interpreter.is_file());
    let interpreter = found.ok_or_else(|| {
        Error::at(
            path,
            format!("is a script whose interpreter, {name}, is not found"),
        )
    })?;
    Ok(Some((interpreter, words.map(Into::into).collect())))
}

fn is_linked_to_mpi(path: &FilePath) -> bool {
    ElfFile::open(path).is_ok_and(|file| {
        file.dynamic
            .needed
            .iter()
            .any(|name| name.starts_with("libmpi"))
    })
}

fn changes(before: &Environment, after: &Environment) -> Vec<EnvChange> {
    let set = after
        .iter()
        .filter(|&(name, value)| before.get(name) != Some(value))
        .map(|(name, value)| EnvChange::set(name, value));
    let unset = before
        .iter()
        .filter(|(name, _)| after.get(name).is_none())
        .map(|(name, _)| EnvChange::unset(name));
    set.chain(unset)
        .filter(|change| !matches!(change.name.as_str(), "PWD" | "OLDPWD"))
        .collect()
}
