//! Shell scripts that set something up and start the real program. They are read, never run.

use super::{is_linked_to_mpi, python};
use crate::facts::FilePath;
use crate::facts::host::is_distributions;
use crate::facts::settings::Reader;
use crate::probe::elf::ElfFile;
use crate::probe::launcher::script::{ScriptCommand, script_commands};
use crate::probe::launcher::{Surroundings, prefix_of};
use crate::probe::{Subject, system};

const MOST_CANDIDATES: usize = 16;
/// A script that has one of these words chooses by CPU.
const CPU_QUERIES: [&str; 4] = ["/proc/cpuinfo", "lscpu", "archspec", "cpuid"];
/// Parts of the paths of builds for the oldest CPUs.
const OLDEST_BUILDS: [&str; 4] = ["sse", "generic", "base", "x86_64_v2"];

pub enum Outcome {
    /// With the words of the `ulimit` lines before it.
    Starts(Subject, Vec<Vec<String>>),
    Undecided {
        why: String,
        candidates: Vec<FilePath>,
        /// A build that can be checked for them all.
        stand_in: Option<Subject>,
    },
}

pub fn follow(script: &FilePath, subject: &Subject) -> Outcome {
    let text = system::read_text(script)
        .unwrap_or_default()
        .replace("\r\n", "\n");
    let around = Surroundings::of(subject);
    let Some(commands) = script_commands(
        script,
        &text,
        &subject.arguments,
        &around,
        subject.request.files_only,
    ) else {
        return Outcome::Undecided {
            why: "It cannot be read to its end as sh or bash.".into(),
            candidates: named_in(&text, script, &around),
            stand_in: None,
        };
    };
    let mut starts: Vec<_> = commands
        .iter()
        .filter_map(|command| Start::of(command, subject))
        .collect();
    // What runs before an exec only prepares for it.
    if starts
        .iter()
        .any(|start| start.command.is_exec && !start.command.is_undecided)
    {
        starts.retain(|start| start.command.is_exec);
    }
    let doubt = starts.iter().find_map(Start::doubt_about_environment);
    let why = match (&starts[..], &doubt) {
        (
            [
                Start {
                    next: Some(next),
                    command,
                },
            ],
            None,
        ) if !command.is_undecided => return Outcome::Starts(next.clone(), command.limits.clone()),
        (_, Some(doubt)) => doubt.clone(),
        ([], _) => "No line of it starts a program of its own.".into(),
        ([Start { next: None, .. }], _) => {
            "The program's path comes from a command's output or an unset variable, or is no file."
                .into()
        }
        _ if starts.iter().any(|start| start.command.is_undecided) => {
            "What it starts depends on a condition that only running it would settle.".into()
        }
        _ => "It starts several programs.".into(),
    };

    let mut candidates: Vec<FilePath> = starts
        .iter()
        .filter_map(|start| Some(start.next.as_ref()?.program.as_str().into()))
        .collect();
    if candidates.len() < starts.len().max(1) {
        candidates.extend(named_in(&text, script, &around));
    }
    let mut seen = std::collections::HashSet::new();
    candidates.retain(|candidate| seen.insert(candidate.tidy()));
    candidates.truncate(MOST_CANDIDATES);

    let chooses_by_cpu = doubt.is_none() && CPU_QUERIES.iter().any(|word| text.contains(word));
    let is_oldest = |path: &&FilePath| {
        OLDEST_BUILDS.iter().any(|part| {
            path.to_string()
                .to_lowercase()
                .rsplit('/')
                .take(3)
                .any(|name| name.contains(part))
        })
    };
    let stand_in = candidates
        .iter()
        .find(is_oldest)
        .filter(|_| chooses_by_cpu)
        .and_then(|build| {
            let own = starts
                .iter()
                .filter_map(|start| start.next.as_ref())
                .find(|next| FilePath::from(next.program.as_str()) == *build);
            own.cloned().or_else(|| {
                Some(Subject {
                    program: build.to_string(),
                    ..surrounded(subject, &starts.last()?.command.around)
                })
            })
        });
    Outcome::Undecided {
        why,
        candidates,
        stand_in,
    }
}

/// A command that may be the real program.
struct Start<'a> {
    command: &'a ScriptCommand,
    /// None if its file is not known.
    next: Option<Subject>,
}

impl<'a> Start<'a> {
    /// None for the system's small tools, such as echo and mkdir.
    fn of(command: &'a ScriptCommand, subject: &Subject) -> Option<Self> {
        let known: Vec<String> = command.words.iter().map_while(Clone::clone).collect();
        let (_, at, around) = prefix_of(&known, &command.around);
        let Some((name, arguments)) = known.get(at..).and_then(<[_]>::split_first) else {
            return (known.len() < command.words.len()).then_some(Self {
                command,
                next: None,
            });
        };
        let Some(path) = around
            .find_on_path(name)
            .map(|path| around.path_of(&path.to_string()))
            .filter(|path| path.is_file())
        else {
            return (command.is_exec || name.contains('/')).then_some(Self {
                command,
                next: None,
            });
        };
        let is_tool = system::real_path(&path).is_some_and(|real| is_distributions(&real))
            && !python::is_interpreter(&path.name())
            && !is_linked_to_mpi(&path);
        let next = Subject {
            program: path.to_string(),
            arguments: arguments.to_vec(),
            ..surrounded(subject, &around)
        };
        (command.is_exec || !is_tool).then_some(Self {
            command,
            next: Some(next),
        })
    }

    fn doubt_about_environment(&self) -> Option<String> {
        if self.command.is_obscured {
            return Some(
                "It runs a module command, or other code that may change any variable.".into(),
            );
        }
        let matters = |name: &&String| {
            name.starts_with("LD_")
                || name.starts_with("PYTHON")
                || *name == "PATH"
                || Reader::of(name).is_some()
        };
        Some(format!(
            "Only running it would tell the value of {}.",
            self.command.unknown_variables.iter().find(matters)?
        ))
    }
}

/// The loader is modelled in the folder that the user is in, so a search path must not depend on a `cd`.
fn surrounded(subject: &Subject, around: &Surroundings) -> Subject {
    let mut environment = around.environment.clone();
    if let Some(list) = environment
        .non_empty("LD_LIBRARY_PATH")
        .filter(|_| around.directory != subject.directory)
    {
        let absolute: Vec<_> = list
            .split(':')
            .map(|entry| around.directory.child(entry).to_string())
            .collect();
        environment.set("LD_LIBRARY_PATH", absolute.join(":"));
    }
    Subject {
        environment,
        directory: around.directory.clone(),
        ..subject.clone()
    }
}

/// Programs that the text names: by a path with a wildcard for each variable, or as a folder that holds the script's namesake.
fn named_in(text: &str, script: &FilePath, around: &Surroundings) -> Vec<FilePath> {
    let real = system::real_path(script).unwrap_or_else(|| script.clone());
    let expansion = regex::Regex::new(r"\$\([^()]*\)|\$\{[^}]*\}|\$\w+").expect("a valid pattern");
    let code: Vec<_> = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
        .collect();
    let code = code.join("\n").replace(['"', '\''], "");
    let code = expansion.replace_all(&code, "*");
    let words = code
        .split(|letter: char| letter.is_whitespace() || ";=|&()".contains(letter))
        .filter(|word| word.contains('/'));
    let patterns = words.take(200).flat_map(|word| {
        // A variable at the start most often stands for the script's own folder.
        let path = word
            .strip_prefix("*/")
            .map_or_else(|| around.path_of(word), |rest| real.folder().child(rest))
            .to_string();
        [format!("{path}/{}", real.name()), path]
    });
    let is_bounded = |pattern: &String| {
        pattern.matches('*').count() <= 2
            && !pattern.contains("**")
            && !pattern.starts_with("/*")
            && !pattern.starts_with("/proc")
    };
    let files = patterns.filter(is_bounded).flat_map(|pattern| {
        glob::glob(&pattern)
            .into_iter()
            .flatten()
            .take(64)
            .flatten()
    });
    let is_program = |path: &FilePath| {
        system::is_executable(path)
            && ElfFile::open(path).is_ok_and(|file| {
                file.dynamic.soname.is_none() && !is_distributions(&file.real_path)
            })
    };
    files
        .map(FilePath::from)
        .filter(is_program)
        .take(4 * MOST_CANDIDATES)
        .collect()
}
