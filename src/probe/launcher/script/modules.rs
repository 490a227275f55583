//! `module` lines: the one thing in a script that is run, through the site's own Lmod or Environment Modules.

use std::time::Duration;

use super::Reader;
use super::flow::Status;
use super::state::{is_known, shown};
use crate::facts::FilePath;
use crate::facts::launch::ScriptFault;
use crate::facts::live::End;
use crate::probe::launcher::wrappers::is_among;
use crate::probe::{child, system};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_MODULE_LINES: usize = 100;

/// The others only print, or write to the user's files as `save` does.
const CHANGING: &str = "load add try-load try-add load-any unload rm del remove swap switch sw purge use unuse reset restore
                        update refresh reload";
const PRINTING: &str = "list li avail av spider show display whatis help keyword overview save savelist describe is-loaded is-avail";

impl Reader<'_> {
    pub(super) fn module(&mut self, name: &str, arguments: &[String]) -> Status {
        let written = format!("{name} {}", arguments.join(" "));
        let verb = arguments
            .iter()
            .find(|word| !word.starts_with('-'))
            .map_or("", String::as_str);
        let steps: Vec<Vec<String>> = if is_among(verb, CHANGING) {
            vec![arguments.to_vec()]
        } else if name == "ml" && !is_among(verb, PRINTING) {
            // `ml -old new` unloads and loads.
            let step = |word: &String| match word.strip_prefix('-') {
                Some(old) => vec!["unload".into(), old.into()],
                None => vec!["load".into(), word.clone()],
            };
            arguments
                .iter()
                .filter(|word| !word.starts_with("--") && *word != "-q")
                .map(step)
                .collect()
        } else if is_known(verb) {
            return Status::Unknown;
        } else {
            vec![arguments.to_vec()]
        };
        for step in steps {
            match self.run_module(&step) {
                Ok(None) => {}
                Ok(Some(message)) if self.may_fail => {
                    self.note(&format!("`{written}` fails here: {message}"));
                    return Status::Failure;
                }
                Ok(Some(message)) if !self.is_undecided && self.has_modules => {
                    self.notes.faults.push(ScriptFault::ModuleFailed {
                        place: self.place(),
                        command: written,
                        message,
                    });
                    return Status::Failure;
                }
                Ok(Some(why)) | Err(why) => {
                    self.note(&format!("`{}` was not applied: {why}", shown(&written)));
                    self.state.obscure(self.place());
                    return Status::Expected;
                }
            }
        }
        Status::Success
    }

    /// Applies one module command. Gives its complaint if it fails, and an error if it cannot be asked.
    fn run_module(&mut self, arguments: &[String]) -> Result<Option<String>, String> {
        let depends_on_unknown = self
            .state
            .unknown_exports()
            .any(|name| name == "MODULEPATH");
        if self.files_only {
            return Err("--static runs nothing".into());
        } else if self.state.obscured_by.is_some()
            || depends_on_unknown
            || !arguments.iter().all(|word| is_known(word))
        {
            return Err("it depends on something unresolved".into());
        } else if self.module_lines >= MOST_MODULE_LINES {
            return Err(format!(
                "more than {MOST_MODULE_LINES} module commands come before it"
            ));
        }
        self.module_lines += 1;
        let program = self
            .module_program
            .clone()
            .ok_or("no module command is set up here (LMOD_CMD, MODULES_CMD, modulecmd)")?;
        let mut around = self.state.surroundings();
        // The command rewrites a variable from its old value, and so must be given the unknown ones too.
        for name in self.state.unknown_exports() {
            around
                .environment
                .set(name, self.state.get(name).unwrap_or_default());
        }
        let mut command = system::command(&program, &around.environment);
        command
            .arg("sh")
            .args(arguments.iter().map(|word| crate::text::to_os(word)));
        if let Some(directory) = &self.state.directory {
            command.current_dir(directory);
        }
        let output = child::output(&mut command, TIME_LIMIT)
            .map_err(|error| format!("{program}: {}", crate::error::describe(&error)))?;
        let says_false = output
            .stdout
            .lines()
            .any(|line| matches!(line.trim_end_matches(';'), "false" | "test 0 = 1"));
        match output.end {
            End::Exit(status) if status != 0 || says_false => Ok(Some(complaint(&output.stderr))),
            End::Exit(_) => {
                self.evaluate(&output.stdout);
                Ok(None)
            }
            _ => Err(format!("{program} did not finish")),
        }
    }

    /// Whether a sourced file is the one that defines `module`, which need not be followed.
    pub(super) fn starts_modules(&mut self, path: &FilePath) -> bool {
        let libexec = path.folder().folder().child("libexec");
        let beside = ["lmod", "modulecmd.tcl"]
            .map(|name| libexec.child(name))
            .into_iter()
            .find(|program| program.is_file());
        let beside = beside.filter(|_| path.folder().name() == "init");
        let name = path.name();
        let is_of_the_system = path.starts_with("/etc")
            && (name.contains("lmod")
                || name.contains("modules")
                || is_among(&name, "profile bashrc"));
        let is_start = beside.is_some() || is_of_the_system;
        self.module_program = self.module_program.take().or(beside);
        is_start
    }
}

/// The first paragraph of what the module command said, on one line.
fn complaint(stderr: &str) -> String {
    let paragraph = stderr
        .lines()
        .skip_while(|line| line.trim().is_empty())
        .take_while(|line| !line.trim().is_empty());
    paragraph
        .flat_map(str::split_whitespace)
        .take(60)
        .collect::<Vec<_>>()
        .join(" ")
}
