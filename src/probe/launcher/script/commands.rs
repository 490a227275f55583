//! Simple commands: which of them the shell does itself, and which are passed over.

use super::flow::Status;
use super::state::{Flow, is_known, shown};
use super::tokens::{Piece, Word};
use super::{Reader, ScriptCommand};
use crate::probe::launcher::surroundings::file_name;
use crate::probe::launcher::wrappers::is_among;

/// Commands that make no program and change no variable.
const HARMLESS: &str = "echo printf date sleep wait umask trap shopt alias unalias hash pwd ls cat head tail tee env printenv
                        whoami id uname nproc lscpu free df ldd nvidia-smi scontrol squeue sinfo sacct mpidoctor complete";
/// Commands that are run for their answer.
const QUESTIONS: &str = "grep egrep which type diff cmp hostname getopts";
/// Shell functions that change the environment in ways that only they know.
const ACTIVATORS: &str = "conda mamba micromamba spack workon deactivate vpkg_require setup use";

impl Reader<'_> {
    pub(super) fn simple(&mut self, line: usize, words: &[Word]) -> Status {
        self.line = line;
        let assignments = words
            .iter()
            .take_while(|word| word.assignment().is_some())
            .count();
        let (assignments, command) = words.split_at(assignments);
        if command.is_empty() {
            assignments
                .iter()
                .for_each(|word| self.assign(word, self.exports_all));
            return Status::Success;
        }
        self.assign_defaults(command);
        if let Some(keyword @ ("export" | "declare" | "typeset" | "local" | "readonly")) =
            command[0].plain()
        {
            return self.declare(keyword, &command[1..]);
        }
        if let [(Piece::Arithmetic(text), _)] = &command[0].0[..] {
            self.forget_values(
                text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .take(2),
            );
            return Status::Unknown;
        }
        let values = assignments
            .iter()
            .filter_map(Word::assignment)
            .map(|(name, value, _)| format!("{name}={}", self.state.value(&value)));
        let assignments: Vec<String> = values.collect();
        let fields = self.state.fields(command);
        self.command(&assignments, &fields, command)
    }

    fn command(&mut self, assignments: &[String], fields: &[String], written: &[Word]) -> Status {
        let Some((name, arguments)) = fields.split_first() else {
            return Status::Success;
        };
        let first = arguments.first().map(String::as_str);
        match name.as_str() {
            "module" | "ml" => return self.module(name, arguments),
            _ if self.functions.contains_key(name) => return self.call(name, arguments),
            "command" if matches!(first, Some("-v" | "-V")) => return Status::Unknown,
            "command" | "builtin" => return self.command(assignments, arguments, &[]),
            "exec" if !arguments.is_empty() => {
                self.pass_over(assignments, arguments, true);
                self.state.flow = Flow::Exited;
            }
            "exec" => {}
            "[" | "[[" | "test" => return self.test(fields, written),
            "false" => return Status::Failure,
            "true" | ":" => {}
            "exit" => self.state.flow = Flow::Exited,
            "return" => self.state.flow = Flow::Returned,
            "break" => self.state.flow = Flow::LeftLoop,
            "continue" => self.state.flow = Flow::LeftRound,
            "source" | "." => self.source(arguments),
            "eval" => self.evaluate(&arguments.join(" ")),
            "cd" => self.change_directory(arguments),
            "pushd" => {
                self.state.pushed.push(self.state.directory.clone());
                self.change_directory(arguments);
            }
            "popd" => self.state.directory = self.state.pushed.pop().flatten(),
            "unset" | "unsetenv" if first != Some("-f") => {
                arguments.iter().for_each(|name| self.state.unset(name))
            }
            "unset" => {}
            "setenv" => self.state.set_exported(
                first.unwrap_or_default(),
                arguments.get(1).cloned().unwrap_or_default(),
            ),
            "set" => self.set(arguments),
            "shift" => {
                let rest = |all: Vec<String>| {
                    Some(all.get(first.unwrap_or("1").parse().ok()?..)?.to_vec())
                };
                self.state.arguments = self.state.arguments.take().and_then(rest);
            }
            "printf" if first == Some("-v") => {
                self.forget_values(arguments.iter().skip(1).take(1).map(String::as_str))
            }
            "read" | "mapfile" | "let" => self.forget_values(
                arguments
                    .iter()
                    .filter_map(|word| word.split(['=', '+', '-']).next()),
            ),
            "ulimit" | "limit" | "unlimit" => {
                let known = |word: &String| {
                    if is_known(word) {
                        word.clone()
                    } else {
                        "?".into()
                    }
                };
                self.state.limits.push(fields.iter().map(known).collect());
            }
            _ if is_among(name, ACTIVATORS) && !matches!(first, Some("list" | "info" | "find")) => {
                self.obscure(&fields.join(" "))
            }
            _ => {
                let was_launch = self.pass_over(assignments, fields, false);
                let name = file_name(name);
                if name == "tee" {
                    self.outputs.extend_from_slice(written);
                }
                self.state.files_may_differ |=
                    !is_among(name, HARMLESS) && !is_among(name, QUESTIONS);
                return if is_among(name, QUESTIONS) && !was_launch {
                    Status::Unknown
                } else {
                    Status::Expected
                };
            }
        }
        Status::Success
    }

    /// Records a command that is not run, and says whether it is a launch line.
    fn pass_over(&mut self, assignments: &[String], fields: &[String], is_exec: bool) -> bool {
        let Some(commands) = &mut self.commands else {
            return self.launch(&[assignments, fields].concat());
        };
        let mut state = self.state.clone();
        assignments
            .iter()
            .filter_map(|word| word.split_once('='))
            .for_each(|(name, value)| state.set_exported(name, value));
        commands.push(ScriptCommand {
            words: fields
                .iter()
                .map(|word| is_known(word).then(|| word.clone()))
                .collect(),
            around: state.surroundings(),
            unknown_variables: state.unknown_exports().map(str::to_owned).collect(),
            limits: state.limits.clone(),
            is_exec,
            is_undecided: self.is_undecided,
            is_obscured: state.obscured_by.is_some(),
        });
        false
    }

    fn change_directory(&mut self, arguments: &[String]) {
        let target = arguments
            .iter()
            .rfind(|word| !matches!(word.as_str(), "-P" | "-L" | "--"));
        let target = match target.map(String::as_str) {
            None => self.state.get("HOME"),
            Some("-") => self.state.get("OLDPWD"),
            Some(path) => Some(path.to_owned()),
        };
        self.state
            .set("OLDPWD", self.state.get("PWD").unwrap_or_default());
        let around = self.state.surroundings();
        self.state.directory = target
            .filter(|path| is_known(path))
            .map(|path| around.path_of(&path).tidy())
            .filter(|path| path.is_dir());
    }

    /// Whether the job may see another file of this name than is here now.
    pub(super) fn may_differ(&self, path: &str) -> bool {
        let is_this = |output: &Word| file_name(&self.state.value(output)) == file_name(path);
        self.state.files_may_differ || self.outputs.iter().any(is_this)
    }

    pub(super) fn obscure(&mut self, command: &str) {
        let command: String = shown(command).chars().take(80).collect();
        self.note(&format!(
            "`{command}` was not run, and may change any variable"
        ));
        self.state.obscure(self.place());
    }
}
