//! `test`, `[` and `[[`, where the values and the files are known.

use super::Reader;
use super::flow::Status;
use super::state::is_known;
use super::tokens::{Piece, Word};
use crate::facts::launch::is_variable_name;

impl Reader<'_> {
    pub(super) fn test(&self, fields: &[String], written: &[Word]) -> Status {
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
            (["!", rest @ ..], _) => self
                .decide(rest)
                .map_or(Status::Unknown, |holds| (!holds).into()),
            _ => self.decide(&words).map_or(Status::Unknown, Status::from),
        }
    }

    fn decide(&self, words: &[&str]) -> Option<bool> {
        let numbers =
            |left: &str, right: &str| Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
        Some(match *words {
            _ if !words.iter().all(|word| is_known(word)) => return None,
            ["-z", text] => text.is_empty(),
            ["-n", text] | [text] => !text.is_empty(),
            [flag @ ("-e" | "-f" | "-d" | "-r" | "-x" | "-s"), name]
                if !self.may_differ(name)
                    && (name.starts_with('/') || self.state.directory.is_some()) =>
            {
                let path = self.state.surroundings().path_of(name);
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
}
