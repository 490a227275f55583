//! Commands that run more shell text: functions, `source` and `eval`.

use super::Reader;
use super::flow::Status;
use super::state::{Flow, is_known};
use super::syntax::parse;
use crate::probe::system::read_text;

impl Reader<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: &[String]) -> Status {
        let Some((file, body)) = self.functions.get(name).cloned() else {
            return Status::Unknown;
        };
        let (before, outer_locals) = (self.state.clone(), self.locals.replace(Vec::new()));
        self.state.arguments = Some(arguments.to_vec());
        let status = self.within(file, |reader| reader.run(&body));
        for name in std::mem::replace(&mut self.locals, outer_locals).unwrap_or_default() {
            self.state.restore(&name, &before);
        }
        self.state.arguments = before.arguments;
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
    pub(super) fn source(&mut self, arguments: &[String]) {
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
}
