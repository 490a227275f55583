//! Expands words as the shell would, marking what only running the script would tell.

use super::state::{NEXT_ELEMENT, State, is_known, shown, unknown};
use super::tokens::{Piece, Token, Word, tokens, whole_word};
use crate::facts::FilePath;
use crate::probe::launcher::surroundings::file_name;

/// Longer expansions are not followed, which also bounds their nesting.
const LONGEST_EXPANSION: usize = 400;

impl State {
    /// The arguments that words become.
    pub fn fields(&self, words: &[Word]) -> Vec<String> {
        let mut fields = Vec::new();
        for word in words {
            let mut current: Option<String> = None;
            for (index, (piece, quoted)) in word.0.iter().enumerate() {
                let value = self.piece(piece, index == 0 && !quoted);
                let is_text = matches!(piece, Piece::Text(_));
                let splits = |letter: char| {
                    letter == NEXT_ELEMENT || !quoted && !is_text && letter.is_ascii_whitespace()
                };
                // An unknown value stays one word, so that it can be shown.
                let whole =
                    !is_known(&value) && matches!(piece, Piece::Command(_) | Piece::Arithmetic(_));
                for (index, part) in value.split(|letter| !whole && splits(letter)).enumerate() {
                    if index > 0 {
                        fields.extend(current.take());
                    }
                    if *quoted || !part.is_empty() {
                        current.get_or_insert_default().push_str(part);
                    }
                }
            }
            let is_list = word
                .0
                .iter()
                .any(|(piece, _)| matches!(piece, Piece::Variable(name) if name.contains('@')));
            fields.extend(current.filter(|field| !(is_list && field.is_empty())));
        }
        fields
    }

    /// A word as one value, as on the right of an assignment.
    pub fn value(&self, word: &Word) -> String {
        let piece =
            |(index, (piece, quoted)): (usize, &(Piece, bool))| match (piece, self.get("HOME")) {
                (Piece::Text(_), Some(home)) if !quoted => self
                    .piece(piece, index == 0)
                    .replace(":~/", &format!(":{home}/")),
                _ => self.piece(piece, false),
            };
        word.0.iter().enumerate().map(piece).collect()
    }

    fn piece(&self, piece: &Piece, may_be_home: bool) -> String {
        let short = |text: &&String| text.len() <= LONGEST_EXPANSION;
        match piece {
            Piece::Text(text) => match text.strip_prefix('~').filter(|_| may_be_home) {
                Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                    self.variable("HOME").unwrap_or_else(|| unknown("~")) + rest
                }
                Some(_) => unknown(text),
                None => text.clone(),
            },
            Piece::Variable(text) => Some(text)
                .filter(short)
                .and_then(|text| self.variable(text))
                .unwrap_or_else(|| unknown(&format!("${{{text}}}"))),
            Piece::Command(text) => Some(text)
                .filter(short)
                .and_then(|text| self.substitution(text))
                .unwrap_or_else(|| unknown(&format!("$({})", first_word(text)))),
            Piece::Arithmetic(text) => Some(text)
                .filter(short)
                .and_then(|text| self.arithmetic(text))
                .map_or_else(|| unknown("$((...))"), |n| n.to_string()),
            Piece::Array(text) if text.len() > 10 * LONGEST_EXPANSION => unknown("(...)"),
            Piece::Array(text) => {
                let words: Vec<Word> = tokens(text)
                    .into_iter()
                    .filter_map(|(_, token)| word_of(token))
                    .collect();
                self.fields(&words)
                    .iter()
                    .map(|field| format!("{NEXT_ELEMENT}{field}"))
                    .collect::<String>()
            }
        }
    }

    /// The value of `${expression}`.
    fn variable(&self, expression: &str) -> Option<String> {
        let length = expression
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(expression.len());
        let (name, operation) = expression.split_at_checked(length.max(1))?;
        let value = self.get(name);
        if operation.is_empty()
            || operation == "[@]"
            || operation == "[*]"
            || (name, operation) == ("BASH_SOURCE", "[0]")
        {
            // A search path often starts unset. Another variable may come from sbatch --export or the site's prolog.
            let starts_empty = ["PATH", "PRELOAD", "FLAGS"]
                .iter()
                .any(|end| name.ends_with(end));
            let is_empty = starts_empty || self.was_unset(name) || name.parse::<usize>().is_ok();
            let value = value.unwrap_or_else(|| {
                if is_empty {
                    String::new()
                } else {
                    unknown(&format!("${name}"))
                }
            });
            return Some(
                value
                    .strip_prefix(NEXT_ELEMENT)
                    .map_or(value.clone(), str::to_owned),
            );
        }
        if value.as_deref().is_some_and(|value| !is_known(value)) {
            return None;
        }
        let (value, operation) = match operation.strip_prefix(':') {
            Some(rest) => (value.filter(|value| !value.is_empty()), rest),
            None => (value, operation),
        };
        let (sign, operand) = operation.split_at_checked(1)?;
        let operand = || Some(self.value(&whole_word(operand)?));
        match (sign, value) {
            ("-" | "=" | "?", Some(value)) => Some(value),
            ("-" | "=", None) | ("+", Some(_)) => operand(),
            ("+", None) => Some(String::new()),
            ("%", Some(value)) if operation == "%/*" => Some(
                value
                    .rsplit_once('/')
                    .map_or(value.as_str(), |(folder, _)| folder)
                    .into(),
            ),
            ("#", Some(value)) if operation == "##*/" => Some(file_name(&value).into()),
            _ => None,
        }
    }

    /// The output of the few commands that can be answered without running them.
    fn substitution(&self, text: &str) -> Option<String> {
        let tokens: Vec<Token> = tokens(text).into_iter().map(|(_, token)| token).collect();
        let commands = tokens.split(|token| matches!(token, Token::Operator("&&" | ";")));
        let words: Vec<Word> = commands
            .flatten()
            .cloned()
            .map(word_of)
            .collect::<Option<_>>()?;
        let mut words = self.fields(&words);
        words.retain(|word| word != "--" && word != "-P");
        let around = || self.surroundings();
        match words
            .iter()
            .map(|word| is_known(word).then_some(word.as_str()))
            .collect::<Option<Vec<_>>>()?[..]
        {
            ["pwd"] => self.get("PWD"),
            ["cd", folder, "pwd"] => Some(around().path_of(folder).tidy().to_string()),
            ["which", name] | ["command", "-v", name] if self.obscured_by.is_none() => {
                Some(around().find_on_path(name)?.to_string())
            }
            ["dirname", path] if path.contains('/') => {
                Some(FilePath::from(path).folder().to_string())
            }
            ["basename", path] => Some(file_name(path.trim_end_matches('/')).into()),
            ["realpath", path] | ["readlink", "-f", path] => {
                Some(crate::probe::system::real_path(around().path_of(path))?.to_string())
            }
            _ => None,
        }
    }

    /// Sums and products of whole numbers and variables.
    fn arithmetic(&self, text: &str) -> Option<i64> {
        let text = self.value(&whole_word(text)?);
        let mut letters =
            shown(Some(&text).filter(|text| is_known(text) && text.len() <= LONGEST_EXPANSION)?);
        letters.retain(|letter| !letter.is_whitespace());
        let (value, rest) = self.operation(&letters, 0)?;
        rest.is_empty().then_some(value)
    }

    fn operation<'t>(&self, text: &'t str, level: usize) -> Option<(i64, &'t str)> {
        let Some(signs) = ["+-", "*/%"].get(level) else {
            if let Some(inner) = text.strip_prefix('(') {
                let (value, rest) = self.operation(inner, 0)?;
                return Some((value, rest.strip_prefix(')')?));
            }
            let (atom, rest) = text.split_at(
                text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .unwrap_or(text.len()),
            );
            return Some((
                atom.parse().ok().or_else(|| self.get(atom)?.parse().ok())?,
                rest,
            ));
        };
        let (mut value, mut rest) = self.operation(text, level + 1)?;
        while let Some(sign) = rest.chars().next().filter(|&sign| signs.contains(sign)) {
            let (operand, after) = self.operation(&rest[1..], level + 1)?;
            rest = after;
            value = match sign {
                '+' => value.checked_add(operand),
                '-' => value.checked_sub(operand),
                '*' => value.checked_mul(operand),
                '/' => value.checked_div(operand),
                _ => value.checked_rem(operand),
            }?;
        }
        Some((value, rest))
    }
}

fn word_of(token: Token) -> Option<Word> {
    if let Token::Word(word) = token {
        Some(word)
    } else {
        None
    }
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}
