//! Takes a launch line apart.

use super::identify::identify;
use super::options::OptionTable;
use super::surroundings::{Surroundings, file_name, is_elf};
use super::wrappers::{self, SHELLS, is_among, runs_its_arguments};
use super::{flux, hydra, inline, open_mpi, pals, srun};
use crate::facts::launch::{
    LaunchLine, LaunchedProgram, LauncherKind, OptionRole, Wrapper, WrapperKind,
};
use crate::probe::system::read_text;

/// Launchers whose options mpidoctor does not know.
const OTHER_LAUNCHERS: &str =
    "jsrun lrun ibrun mpiexec_mpt mpirun_rsh poe ccc_mprun runjob charmrun mpprun nerun upcxx-run";

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("the launch line is empty")]
    Empty,
    #[error(
        "`{0}` is no launcher that mpidoctor knows; name the program on the line with --program"
    )]
    UnknownLauncher(String),
    #[error("the launch line names no program after `{0}`")]
    NoProgram(String),
    #[error("cannot tell which word of `{0}` is the MPI program; name it with --program")]
    UnclearProgram(String),
    #[error("--program {0} is not a word of the launch line")]
    ProgramNotOnLine(String),
    #[error("cannot read the list of programs in {path}: {reason}")]
    ProgramFile { path: String, reason: String },
}

/// Whether a command of this name starts MPI ranks, be its options known or not.
pub fn is_launcher_name(word: &str) -> bool {
    let name = file_name(word);
    is_mpirun_name(name) || is_among(name, "srun aprun") || is_among(name, OTHER_LAUNCHERS)
}

/// `mpirun`, and Debian's `mpirun.mpich` or MacPorts' `mpiexec-openmpi`; not a script such as `mpirun.sh`.
fn is_mpirun_name(name: &str) -> bool {
    is_among(
        name.split(['.', '-']).next().unwrap_or(name),
        "mpirun mpiexec orterun prterun oshrun",
    ) && !name.ends_with(".sh")
}

/// The wrappers before a line's launcher, how many words they take up, and the surroundings that they leave.
pub fn prefix_of(words: &[String], around: &Surroundings) -> (Vec<Wrapper>, usize, Surroundings) {
    let (mut prefix, mut length, mut around) = (Vec::new(), 0, around.clone());
    while let Some((wrapper, taken)) = wrappers::leading(&words[length..], &around) {
        wrapper
            .variables()
            .iter()
            .for_each(|variable| around.environment.apply(variable));
        prefix.push(wrapper);
        length += taken;
    }
    (prefix, length, around)
}

/// Whether `words` start with a launcher.
pub fn starts_with_launcher(words: &[String]) -> bool {
    words.first().is_some_and(|word| {
        is_launcher_name(word) || file_name(word) == "flux" && flux::command_length(words).is_some()
    })
}

/// Reads a launch line. `program` is the user's word for the program, for lines where it cannot be told.
pub fn parse_line(
    words: &[String],
    program: Option<&str>,
    around: &Surroundings,
) -> Result<LaunchLine, LineError> {
    let (prefix, start, around) = prefix_of(words, around);
    let rest = &words[start..];
    let launcher = rest.first().ok_or(LineError::Empty)?;
    let reader = Reader {
        around: &around,
        named: program,
    };
    let mut line = LaunchLine {
        words: words.to_vec(),
        prefix,
        launcher_at: start,
        ..LaunchLine::default()
    };

    let name = file_name(launcher);
    let known = if name == "flux" {
        flux::command_length(rest).map(|length| (LauncherKind::Flux, &flux::OPTIONS, length))
    } else if name == "srun" {
        Some((LauncherKind::Srun, &srun::OPTIONS, 1))
    } else if name == "aprun" {
        Some((LauncherKind::Pals, &pals::APRUN_OPTIONS, 1))
    } else if is_mpirun_name(name) {
        let in_container = line
            .prefix
            .iter()
            .any(|wrapper| wrapper.kind == WrapperKind::Container);
        let path = around.find_on_path(launcher).filter(|_| !in_container);
        let kind = path.map_or(LauncherKind::Unknown, |path| identify(&path).kind);
        Some((kind, reader.mpirun_table(kind, &rest[1..]), 1))
    } else {
        None
    };
    let Some((kind, table, length)) = known else {
        let named = program.ok_or_else(|| LineError::UnknownLauncher(launcher.clone()))?;
        let at = 1 + reader
            .position_of_named(&rest[1..])
            .ok_or_else(|| LineError::ProgramNotOnLine(named.to_owned()))?;
        line.launcher = rest[..at].to_vec();
        line.programs = vec![LaunchedProgram {
            program: rest[at].clone(),
            arguments: rest[at + 1..].to_vec(),
            ..Default::default()
        }];
        return Ok(line);
    };
    line.kind = kind;
    line.launcher = rest[..length].to_vec();
    let parts: Vec<&[String]> = match kind {
        LauncherKind::Flux => vec![&rest[length..]],
        _ => rest[length..].split(|word| word == ":").collect(),
    };
    // A part may be options alone: Hydra's global ones, or a component of srun's that shares the next one's program.
    let mut pending = Vec::new();
    for part in parts {
        let read = table.read(part, &|word| reader.is_command(word));
        let (mut options, command) = (read.options, &part[read.length..]);
        if kind == LauncherKind::Flux {
            options.iter_mut().for_each(flux::read_shell_option);
        }
        let file = options
            .iter()
            .find(|option| option.role == OptionRole::ProgramFile);
        let mut programs = match file.map(|option| option.values.first().or(command.first())) {
            Some(Some(file)) => reader.programs_in_file(file, kind, table)?,
            _ if command.is_empty() => {
                pending.push(options);
                continue;
            }
            _ => vec![
                reader.command(
                    command,
                    options
                        .iter()
                        .any(|option| option.role == OptionRole::Container),
                )?,
            ],
        };
        for earlier in pending.drain(..) {
            match kind {
                LauncherKind::Srun => line.programs.push(LaunchedProgram {
                    options: earlier,
                    ..programs[0].clone()
                }),
                _ => drop(options.splice(..0, earlier)),
            }
        }
        programs[0].options.splice(..0, options);
        line.programs.append(&mut programs);
    }
    if line.programs.is_empty() || !pending.is_empty() {
        return Err(LineError::NoProgram(
            rest.last().unwrap_or(launcher).clone(),
        ));
    }
    Ok(line)
}

struct Reader<'a> {
    around: &'a Surroundings,
    named: Option<&'a str>,
}

impl Reader<'_> {
    fn is_command(&self, word: &str) -> bool {
        self.named == Some(word) || self.around.find_command(word).is_some()
    }

    fn position_of_named(&self, words: &[String]) -> Option<usize> {
        let named = self.named?;
        words.iter().position(|word| word == named).or_else(|| {
            let path = self.around.find_command(named)?;
            words
                .iter()
                .position(|word| self.around.find_command(word).as_ref() == Some(&path))
        })
    }

    /// The options of an mpirun. Of one that cannot be identified, those that fit the line best.
    fn mpirun_table(&self, kind: LauncherKind, words: &[String]) -> &'static OptionTable {
        match kind {
            LauncherKind::OpenMpi => &open_mpi::OPTIONS,
            LauncherKind::Hydra => &hydra::OPTIONS,
            LauncherKind::Pals => &pals::OPTIONS,
            _ => [&open_mpi::OPTIONS, &hydra::OPTIONS, &pals::OPTIONS]
                .into_iter()
                .min_by_key(|table| table.read(words, &|word| self.is_command(word)).unknown)
                .unwrap_or(&open_mpi::OPTIONS),
        }
    }

    /// Divides what a launcher starts into wrappers, program and arguments.
    fn command(
        &self,
        mut words: &[String],
        mut in_container: bool,
    ) -> Result<LaunchedProgram, LineError> {
        let mut wrappers = Vec::new();
        let mut program = None;
        while self.position_of_named(words) != Some(0) {
            if let Some(outside) =
                inline::with_program_outside(words, self.around).filter(|_| !in_container)
            {
                let mut inner = self.command(&outside[4..], false)?;
                let (command, operands) = (outside[0].clone(), outside[1..4].to_vec());
                wrappers.push(Wrapper {
                    kind: WrapperKind::Script,
                    command,
                    options: Vec::new(),
                    operands,
                });
                inner.wrappers.splice(..0, wrappers);
                return Ok(inner);
            }
            let (wrapper, length) = match wrappers::leading(words, self.around) {
                Some(found) => found,
                None if in_container => break,
                None => match self.unlisted_wrapper(words) {
                    Ok(Some(length)) => {
                        let operands = words[1..length].to_vec();
                        (
                            Wrapper {
                                kind: WrapperKind::Script,
                                command: words[0].clone(),
                                options: Vec::new(),
                                operands,
                            },
                            length,
                        )
                    }
                    Ok(None) => break,
                    // The program is named inside a word, as in `bash -c`: it stands for the whole command.
                    Err(unclear) => {
                        program = Some(self.named.ok_or(unclear)?.to_owned());
                        break;
                    }
                },
            };
            in_container |= wrapper.kind == WrapperKind::Container;
            wrappers.push(wrapper);
            words = &words[length..];
        }
        if program.is_none() && words[0].ends_with(".sif") {
            let command = words[0].clone();
            wrappers.push(Wrapper {
                kind: WrapperKind::Container,
                command,
                options: Vec::new(),
                operands: Vec::new(),
            });
        }
        // `bash run.sh` is the script.
        let by_shell = is_among(file_name(&words[0]), SHELLS)
            && words.get(1).is_some_and(|word| !word.starts_with('-'));
        let words = &words[usize::from(by_shell && program.is_none())..];
        let arguments = if program.is_some() {
            Vec::new()
        } else {
            words[1..].to_vec()
        };
        Ok(LaunchedProgram {
            wrappers,
            program: program.unwrap_or_else(|| words[0].clone()),
            arguments,
            ..Default::default()
        })
    }

    /// How many words a wrapper that is not in the tables takes up, or `None` if the first word is the program.
    fn unlisted_wrapper(&self, words: &[String]) -> Result<Option<usize>, LineError> {
        if let Some(at) = self.position_of_named(words) {
            return Ok(Some(at));
        }
        let unclear = || LineError::UnclearProgram(words.join(" "));
        let by_shell = is_among(file_name(&words[0]), SHELLS);
        let script_at = if by_shell {
            1 + words[1..]
                .iter()
                .take_while(|word| word.starts_with('-'))
                .count()
        } else {
            0
        };
        let Some(script) = words.get(script_at) else {
            return Ok(None);
        };
        if words[..script_at]
            .iter()
            .skip(1)
            .any(|flag| !flag.starts_with("--") && flag.contains('c'))
        {
            // The word after the command text is its `$0`.
            let length = script_at + 2;
            return if runs_its_arguments(script) && length < words.len() {
                Ok(Some(length))
            } else {
                Err(unclear())
            };
        }
        let path = if by_shell {
            Some(self.around.path_of(script))
        } else {
            self.around.find_command(script)
        };
        let Some(path) = path.filter(|path| !is_elf(path)) else {
            return if wrappers::is_wrapper_name(file_name(script)) && words.len() > 1 {
                Err(unclear())
            } else {
                Ok(None)
            };
        };
        let later = || words.iter().enumerate().skip(script_at + 1);
        if read_text(&path).is_some_and(|text| runs_its_arguments(&text)) {
            let command = later()
                .find(|(_, word)| self.is_command(word))
                .or_else(|| later().find(|(_, word)| !word.starts_with('-')));
            return Ok(command.map(|(at, _)| at));
        }
        let is_given_a_program = later().any(|(_, word)| {
            word.contains('/') && self.around.find_command(word).is_some_and(|p| is_elf(&p))
        });
        if is_given_a_program {
            Err(unclear())
        } else {
            Ok(None)
        }
    }

    /// The programs of srun's `--multi-prog`, Open MPI's `--app` or Hydra's `-configfile`: at least one.
    fn programs_in_file(
        &self,
        file: &str,
        kind: LauncherKind,
        table: &OptionTable,
    ) -> Result<Vec<LaunchedProgram>, LineError> {
        let error = |reason: String| LineError::ProgramFile {
            path: file.to_owned(),
            reason,
        };
        let text = read_text(self.around.path_of(file))
            .ok_or_else(|| error("it is no readable file".into()))?;
        let mut programs = Vec::new();
        let mut options = Vec::new();
        for row in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let words = shlex::split(row)
                .ok_or_else(|| error(format!("a quote is not closed in `{row}`")))?;
            for part in words
                .split(|word| word == ":" && kind != LauncherKind::Srun)
                .filter(|part| !part.is_empty())
            {
                let (task_ranks, start) = if kind == LauncherKind::Srun {
                    (Some(part[0].clone()), 1)
                } else {
                    let mut read = table.read(part, &|word| self.is_command(word));
                    options.append(&mut read.options);
                    (None, read.length)
                };
                if start < part.len() {
                    let options = std::mem::take(&mut options);
                    programs.push(LaunchedProgram {
                        options,
                        task_ranks,
                        ..self.command(&part[start..], false)?
                    });
                }
            }
        }
        if programs.is_empty() {
            Err(error("it names none".into()))
        } else {
            Ok(programs)
        }
    }
}
