//! Simple commands: assignments, the shell's own commands, and everything that is passed over.

use super::flow::Status;
use super::state::{Flow, NEXT_ELEMENT, State, is_known, shown, unknown};
use super::syntax::parse;
use super::tokens::{Piece, Word};
use super::{Reader, ScriptCommand};
use crate::facts::FilePath;
use crate::facts::launch::is_variable_name;
use crate::probe::launcher::surroundings::file_name;
use crate::probe::launcher::wrappers::is_among;
use crate::probe::system::read_text;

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
            "break" | "continue" => self.state.flow = Flow::LeftRound,
            "source" | "." => self.source(arguments),
            "eval" => self.evaluate(&arguments.join(" ")),
            "cd" | "pushd" => self.change_directory(
                arguments
                    .iter()
                    .rfind(|word| !matches!(word.as_str(), "-P" | "-L" | "--")),
            ),
            "popd" => {
                self.state.directory = self
                    .state
                    .get("OLDPWD")
                    .filter(|path| is_known(path))
                    .map(FilePath::from)
            }
            "unset" | "unsetenv" if first != Some("-f") => {
                arguments.iter().for_each(|name| self.state.unset(name))
            }
            "unset" => {}
            "setenv" => self.state.set_exported(
                first.unwrap_or_default(),
                arguments.get(1).cloned().unwrap_or_default(),
            ),
            "set" => self.set(arguments),
            "shift" => self.state.arguments = None,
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

    fn assign(&mut self, word: &Word, exported: bool) {
        let Some((name, value, appends)) = word.assignment() else {
            return;
        };
        let old = self.state.get(name).filter(|_| appends).unwrap_or_default();
        let is_array = value
            .0
            .iter()
            .any(|(piece, _)| matches!(piece, Piece::Array(_)));
        let new = self.state.value(&value);
        self.state.set(
            name,
            old + &if is_array {
                new
            } else {
                new.replace(NEXT_ELEMENT, " ")
            },
        );
        if exported {
            self.state.export(name);
        }
    }

    /// `: ${NAME:=value}`.
    fn assign_defaults(&mut self, words: &[Word]) {
        for (piece, _) in words.iter().flat_map(|word| &word.0) {
            if let Piece::Variable(text) = piece
                && let Some((name, _)) = text
                    .split_once(":=")
                    .filter(|(name, _)| is_variable_name(name))
            {
                self.state
                    .set(name, self.state.value(&Word(vec![(piece.clone(), true)])));
            }
        }
    }

    fn declare(&mut self, keyword: &str, words: &[Word]) -> Status {
        let has_flag = |flag| {
            words
                .iter()
                .filter_map(Word::plain)
                .any(|word| word.starts_with('-') && word.contains(flag))
        };
        let exported = self.exports_all
            || has_flag('x')
            || keyword == "export" && !has_flag('f') && !has_flag('n');
        for word in words {
            if word.assignment().is_some() {
                self.assign(word, exported);
                continue;
            }
            for field in self
                .state
                .fields(std::slice::from_ref(word))
                .iter()
                .filter(|_| exported)
            {
                match field.split_once('=').unwrap_or((field, "")) {
                    (name, _) if !is_known(name) => self.obscure(&format!("{keyword} {field}")),
                    (name, value) if name != field => self.state.set_exported(name, value),
                    (name, _) => self.state.export(name),
                }
            }
        }
        Status::Success
    }

    /// The shell's options, its arguments, or csh's `set name = value`.
    fn set(&mut self, arguments: &[String]) {
        let joined = arguments.join(" ");
        match (
            arguments.first().map(String::as_str),
            joined.split_once('='),
        ) {
            (Some("--"), _) => self.state.arguments = Some(arguments[1..].to_vec()),
            (Some("-o" | "+o"), _) if joined.ends_with("allexport") => {
                self.exports_all = joined.starts_with('-')
            }
            (Some(flags), _) if flags.starts_with(['-', '+']) && flags.contains('a') => {
                self.exports_all = flags.starts_with('-')
            }
            (_, Some((name, value))) if is_variable_name(name.trim()) => {
                self.state.set(name.trim(), value.trim().into())
            }
            _ => {}
        }
    }

    fn forget_values<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        names
            .filter(|name| is_variable_name(name))
            .for_each(|name| self.state.set(name, unknown(&format!("${name}"))));
    }

    fn change_directory(&mut self, target: Option<&String>) {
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

    fn call(&mut self, name: &str, arguments: &[String]) -> Status {
        let Some((file, body)) = self.functions.get(name).cloned() else {
            return Status::Unknown;
        };
        let outer = self.state.arguments.replace(arguments.to_vec());
        let status = self.within(file, |reader| reader.run(&body));
        self.state.arguments = outer;
        if status == Status::Success {
            Status::Expected
        } else {
            Status::Unknown
        }
    }

    /// Runs commands of another file, or of a function, up to their `return`.
    fn within(&mut self, file: String, run: impl FnOnce(&mut Self) -> Status) -> Status {
        let outer = (std::mem::replace(&mut self.file, file), self.line);
        let status = run(self);
        (self.file, self.line) = outer;
        if self.state.flow == Flow::Returned {
            self.state.flow = Flow::Runs;
        }
        status
    }

    /// Reads a sourced file as part of the script.
    fn source(&mut self, arguments: &[String]) {
        let Some(name) = arguments.first() else {
            return;
        };
        let path = self.state.surroundings().path_of(name);
        if self.starts_modules(&path) {
            return;
        }
        let prefix = path.folder().folder();
        if path.name().starts_with("activate") && prefix.child("pyvenv.cfg").is_file() {
            let search = format!(
                "{}:{}",
                path.folder(),
                self.state.get("PATH").unwrap_or_default()
            );
            self.state.set_exported("VIRTUAL_ENV", prefix.to_string());
            self.state.set_exported("PATH", search);
            return self.state.unset("PYTHONHOME");
        }
        match read_text(&path)
            .filter(|_| is_known(name))
            .map(|text| parse(&text))
        {
            Some((block, None)) => {
                let outer = (self.state.get("BASH_SOURCE"), self.state.arguments.clone());
                self.state.set("BASH_SOURCE", path.to_string());
                if arguments.len() > 1 {
                    self.state.arguments = Some(arguments[1..].to_vec());
                }
                self.within(name.clone(), |reader| reader.run_block(&block));
                self.state.set("BASH_SOURCE", outer.0.unwrap_or_default());
                self.state.arguments = outer.1;
            }
            _ => self.obscure(&format!("source {name}")),
        }
    }

    /// Follows shell text that was made at this line, which stays the place of all that it does.
    pub(super) fn evaluate(&mut self, text: &str) {
        match parse(text) {
            (block, None) if is_known(text) => {
                let outer = self.fixed_place.replace(self.place());
                self.run_block(&block);
                self.fixed_place = outer;
            }
            _ if self.launch(
                &text
                    .split_whitespace()
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
            ) => {}
            _ => self.obscure(&format!("eval {text}")),
        }
    }

    pub(super) fn obscure(&mut self, command: &str) {
        let command: String = shown(command).chars().take(80).collect();
        self.note(&format!(
            "`{command}` was not run, and may change any variable"
        ));
        self.state.obscure(self.place());
    }

    fn test(&self, fields: &[String], written: &[Word]) -> Status {
        let closed = matches!(fields.last().map(String::as_str), Some("]" | "]]"));
        let words: Vec<&str> = fields[..fields.len() - usize::from(closed)]
            .iter()
            .skip(1)
            .map(String::as_str)
            .collect();
        // `[ -z "$X" ]` asks whether X is set, and an unset one is taken to stay so.
        let is_unset = |word: &Word| {
            word.0.iter().any(|(piece, _)| matches!(piece, Piece::Variable(name) if is_variable_name(name) && self.state.get(name).is_none()))
        };
        match (&words[..], written) {
            ([flag @ ("-z" | "-n"), _], [_, _, operand, ..])
                if is_unset(operand) && operand.0.len() <= 3 =>
            {
                (*flag == "-z").into()
            }
            (["!", rest @ ..], _) => {
                decide(&self.state, rest).map_or(Status::Unknown, |holds| (!holds).into())
            }
            _ => decide(&self.state, &words).map_or(Status::Unknown, Status::from),
        }
    }
}

fn decide(state: &State, words: &[&str]) -> Option<bool> {
    let numbers =
        |left: &str, right: &str| Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    Some(match *words {
        _ if !words.iter().all(|word| is_known(word)) => return None,
        ["-z", text] => text.is_empty(),
        ["-n", text] | [text] => !text.is_empty(),
        [flag @ ("-e" | "-f" | "-d" | "-r" | "-x" | "-s"), name]
            if !state.files_may_differ && (name.starts_with('/') || state.directory.is_some()) =>
        {
            let path = state.surroundings().path_of(name);
            if flag == "-d" {
                path.is_dir()
            } else {
                path.exists()
            }
        }
        [left, sign @ ("=" | "==" | "!="), right] if !right.contains(['*', '?', '[']) => {
            (left == right) == (sign != "!=")
        }
        [left, "-eq", right] => numbers(left, right)?.is_eq(),
        [left, "-ne", right] => numbers(left, right)?.is_ne(),
        [left, "-gt", right] => numbers(left, right)?.is_gt(),
        [left, "-ge", right] => numbers(left, right)?.is_ge(),
        [left, "-lt", right] => numbers(left, right)?.is_lt(),
        [left, "-le", right] => numbers(left, right)?.is_le(),
        _ => return None,
    })
}
