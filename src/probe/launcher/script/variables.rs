//! Assignments, and the shell's commands that set variables.

use super::Reader;
use super::flow::Status;
use super::state::{NEXT_ELEMENT, is_known, unknown};
use super::tokens::{Piece, Word};
use crate::facts::launch::is_variable_name;

impl Reader<'_> {
    pub(super) fn assign(&mut self, word: &Word, exported: bool) {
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
    pub(super) fn assign_defaults(&mut self, words: &[Word]) {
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

    pub(super) fn declare(&mut self, keyword: &str, words: &[Word]) -> Status {
        let has_flag = |flag| {
            words
                .iter()
                .filter_map(Word::plain)
                .any(|word| word.starts_with('-') && word.contains(flag))
        };
        let exported = self.exports_all
            || has_flag('x')
            || keyword == "export" && !has_flag('f') && !has_flag('n');
        let is_local = matches!(keyword, "local" | "declare" | "typeset") && !has_flag('g');
        if let Some(locals) = self.locals.as_mut().filter(|_| is_local) {
            let names = words
                .iter()
                .filter_map(|word| word.assignment().map(|(name, ..)| name).or(word.plain()));
            locals.extend(names.map(str::to_owned));
        }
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
    pub(super) fn set(&mut self, arguments: &[String]) {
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

    pub(super) fn forget_values<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        names
            .filter(|name| is_variable_name(name))
            .for_each(|name| self.state.set(name, unknown(&format!("${name}"))));
    }
}
