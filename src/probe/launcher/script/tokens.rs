//! Divides shell text into words and operators. Redirections, comments and here-documents are left out.

/// A part of a word.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(String),
    /// What stands in `${...}`, or the name after `$`.
    Variable(String),
    Command(String),
    Arithmetic(String),
    /// The list of `NAME=(...)`.
    Array(String),
}

/// Each piece, and whether it is quoted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Word(pub Vec<(Piece, bool)>);

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Word(Word),
    /// `;`, `&&`, `(`, a line break and so on.
    Operator(&'static str),
}

const OPERATORS: [&str; 11] = [";;&", "&&", "||", ";;", ";&", "|&", ";", "&", "|", "(", ")"];
const REDIRECTIONS: [&str; 12] = [
    "<<<", "<<-", "&>>", "<<", ">>", "&>", ">&", "<&", ">|", "<>", "<", ">",
];

impl Word {
    /// Its text, if it has no quotes and no expansions, as a keyword must.
    pub fn plain(&self) -> Option<&str> {
        match &self.0[..] {
            [(Piece::Text(text), false)] => Some(text),
            _ => None,
        }
    }

    /// The name and value of `NAME=value`, and whether it is `+=`.
    pub fn assignment(&self) -> Option<(&str, Word, bool)> {
        let (Piece::Text(text), false) = self.0.first()? else {
            return None;
        };
        let (name, start) = text.split_once('=')?;
        let bare = name.strip_suffix('+').unwrap_or(name);
        let value =
            std::iter::once((Piece::Text(start.into()), false)).chain(self.0[1..].iter().cloned());
        crate::facts::launch::is_variable_name(bare)
            .then(|| (bare, Word(value.collect()), bare != name))
    }

    fn push(&mut self, letter: char, quoted: bool) {
        match self.0.last_mut() {
            Some((Piece::Text(text), was_quoted)) if *was_quoted == quoted => text.push(letter),
            _ => self.0.push((Piece::Text(letter.into()), quoted)),
        }
    }
}

/// Each token with the number of its line. A quote that is never closed ends the list with the operator `'`.
pub fn tokens(text: &str) -> Vec<(usize, Token)> {
    scan(text, &mut Vec::new())
}

/// The targets of `>` and its kin.
pub fn outputs(text: &str) -> Vec<Word> {
    let mut outputs = Vec::new();
    scan(text, &mut outputs);
    outputs
}

fn scan(text: &str, outputs: &mut Vec<Word>) -> Vec<(usize, Token)> {
    let mut reader = Reader {
        rest: text,
        line: 1,
    };
    let mut tokens = Vec::new();
    let mut here_documents: Vec<String> = Vec::new();
    loop {
        while reader.eat(" ") || reader.eat("\t") || reader.eat("\\\n") {}
        let line = reader.line;
        let after_number = reader.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_substitution = after_number.starts_with("<(") || after_number.starts_with(">(");
        let token = if reader.rest.is_empty() {
            return tokens;
        } else if reader.rest.starts_with('#') {
            reader.rest = &reader.rest[reader.rest.find('\n').unwrap_or(reader.rest.len())..];
            continue;
        } else if reader.eat("\n") {
            here_documents
                .drain(..)
                .for_each(|end| reader.skip_lines_until(&end));
            Some(Token::Operator("\n"))
        } else if let Some(sign) = REDIRECTIONS
            .iter()
            .find(|sign| after_number.starts_with(**sign) && !is_substitution)
        {
            reader.rest = after_number[sign.len()..].trim_start_matches([' ', '\t']);
            match reader.word(false) {
                Some(target) if matches!(*sign, "<<" | "<<-") => {
                    here_documents.push(text_of(&target))
                }
                Some(target) if sign.contains('>') => outputs.push(target),
                Some(_) => {}
                None => break,
            }
            continue;
        } else if reader.rest.starts_with("((") {
            reader.eat("(");
            reader
                .enclosed('(', ')')
                .map(|inner| Token::Word(Word(vec![(Piece::Arithmetic(inner), false)])))
        } else if let Some(sign) = OPERATORS.iter().find(|sign| reader.eat(sign)) {
            Some(Token::Operator(sign))
        } else {
            reader.word(false).map(Token::Word)
        };
        match token {
            Some(token) => tokens.push((line, token)),
            None => {
                reader.line = line;
                break;
            }
        }
    }
    tokens.push((reader.line, Token::Operator("'")));
    tokens
}

/// All of `text` as one word, as after the `:-` of `${NAME:-text}`.
pub fn whole_word(text: &str) -> Option<Word> {
    Reader {
        rest: text,
        line: 1,
    }
    .word(true)
}

fn text_of(word: &Word) -> String {
    word.0
        .iter()
        .map(|(piece, _)| {
            if let Piece::Text(text) = piece {
                text.as_str()
            } else {
                ""
            }
        })
        .collect()
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl Reader<'_> {
    fn eat(&mut self, start: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(start) else {
            return false;
        };
        self.line += start.matches('\n').count();
        self.rest = rest;
        true
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        self.line += usize::from(letter == '\n');
        Some(letter)
    }

    fn skip_lines_until(&mut self, end: &str) {
        while !self.rest.is_empty() {
            let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            (self.rest, self.line) = (rest, self.line + 1);
            if line.trim_start_matches('\t') == end {
                return;
            }
        }
    }

    fn until(&mut self, end: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.next()? {
                letter if letter == end => return Some(text),
                letter => text.push(letter),
            }
        }
    }

    /// The text up to the bracket that closes one just read.
    fn enclosed(&mut self, open: char, close: char) -> Option<String> {
        let (start, mut depth, mut in_quotes) = (self.rest, 1, false);
        loop {
            match self.next()? {
                '\\' => drop(self.next()),
                '"' => in_quotes = !in_quotes,
                _ if in_quotes => {}
                '\'' => drop(self.until('\'')?),
                letter if letter == open => depth += 1,
                letter if letter == close && depth == 1 => {
                    return Some(start[..start.len() - self.rest.len() - 1].into());
                }
                letter if letter == close => depth -= 1,
                _ => {}
            }
        }
    }

    fn word(&mut self, to_the_end: bool) -> Option<Word> {
        let (mut word, mut quoted) = (Word::default(), false);
        loop {
            if !quoted && (self.eat("<(") || self.eat(">(")) {
                word.0.push((
                    Piece::Command(format!("<{}", self.enclosed('(', ')')?)),
                    true,
                ));
            } else if !quoted
                && word.plain().is_some_and(|text| text.ends_with('='))
                && self.eat("(")
            {
                word.0.push((Piece::Array(self.enclosed('(', ')')?), false));
            }
            let ends = |letter: char| !to_the_end && " \t\n;&|()<>".contains(letter);
            if !quoted && self.rest.chars().next().is_none_or(ends) {
                return Some(word);
            }
            match self.next()? {
                '"' => {
                    quoted = !quoted;
                    word.0.push((Piece::Text(String::new()), true));
                }
                '\'' if !quoted => word.0.push((Piece::Text(self.until('\'')?), true)),
                '\\' => match self.next() {
                    None | Some('\n') => {}
                    Some(letter) if quoted && !"$`\"\\".contains(letter) => {
                        ['\\', letter].into_iter().for_each(|c| word.push(c, true))
                    }
                    Some(letter) => word.push(letter, true),
                },
                '`' => word.0.push((Piece::Command(self.until('`')?), quoted)),
                '$' => word.0.push((self.expansion()?, quoted)),
                letter => word.push(letter, quoted),
            }
        }
    }

    /// What follows a `$`.
    fn expansion(&mut self) -> Option<Piece> {
        if self.rest.starts_with("((") && self.eat("(") {
            return self.enclosed('(', ')').map(Piece::Arithmetic);
        } else if self.eat("(") {
            return self.enclosed('(', ')').map(Piece::Command);
        } else if self.eat("{") {
            return self.enclosed('{', '}').map(Piece::Variable);
        }
        let length = match self.rest.chars().next() {
            Some(letter) if letter.is_ascii_digit() || "@*#?$!-".contains(letter) => 1,
            _ => self
                .rest
                .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(self.rest.len()),
        };
        let (name, rest) = self.rest.split_at(length);
        self.rest = rest;
        Some(if name.is_empty() {
            Piece::Text("$".into())
        } else {
            Piece::Variable(name.into())
        })
    }
}
