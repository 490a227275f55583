//! Shell text as a tree of commands.

use std::rc::Rc;

use super::tokens::{Token, Word, tokens};

const DEEPEST_NESTING: usize = 40;

pub type Block = Vec<Command>;

#[derive(Debug, Clone)]
pub enum Command {
    Simple {
        line: usize,
        words: Vec<Word>,
    },
    /// A command and those that follow it after `&&` (true) or `||` (false).
    Chain(Box<Command>, Vec<(bool, Command)>),
    Not(Box<Command>),
    Group(Block),
    /// Its changes end with it: `( )`, a part of a pipeline, a command in the background.
    Subshell(Block),
    /// Conditions with their bodies, and the body of `else`.
    If(Vec<(Block, Block)>, Block),
    Case(Word, Vec<(Vec<Word>, Block)>),
    For {
        variable: String,
        values: Vec<Word>,
        body: Block,
    },
    /// A loop whose rounds cannot be counted.
    While(Block),
    Function(String, Rc<Command>),
}

/// The commands up to the first that cannot be read, and the line on which that one starts.
pub fn parse(text: &str) -> (Block, Option<usize>) {
    let mut parser = Parser {
        tokens: tokens(text),
        at: 0,
        depth: 0,
    };
    let mut block = Vec::new();
    loop {
        parser.skip_separators();
        let Some(&(line, _)) = parser.tokens.get(parser.at) else {
            return (block, None);
        };
        match parser.statement() {
            Some(command) => block.push(command),
            None => return (block, Some(line)),
        }
    }
}

struct Parser {
    tokens: Vec<(usize, Token)>,
    at: usize,
    depth: usize,
}

impl Parser {
    /// The next operator, or the next word if it could be a keyword.
    fn peek(&self) -> Option<&str> {
        match &self.tokens.get(self.at)?.1 {
            Token::Word(word) => word.plain(),
            Token::Operator(sign) => Some(sign),
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek() == Some(text);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    fn word(&mut self) -> Option<Word> {
        let (_, Token::Word(word)) = self.tokens.get(self.at)? else {
            return None;
        };
        self.at += 1;
        Some(word.clone())
    }

    fn words(&mut self) -> Vec<Word> {
        std::iter::from_fn(|| self.word()).collect()
    }

    fn skip_separators(&mut self) {
        while self.eat("\n") || self.eat(";") {}
    }

    /// Commands up to one of `ends`, which is left unread.
    fn block(&mut self, ends: &[&str]) -> Option<Block> {
        let mut block = Vec::new();
        loop {
            self.skip_separators();
            if self.peek().is_some_and(|next| ends.contains(&next)) {
                return Some(block);
            }
            block.push(self.statement()?);
        }
    }

    fn block_through(&mut self, end: &str) -> Option<Block> {
        let block = self.block(&[end])?;
        self.expect(end).map(|()| block)
    }

    fn statement(&mut self) -> Option<Command> {
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        while let Some(is_and) = self
            .eat("&&")
            .then_some(true)
            .or_else(|| self.eat("||").then_some(false))
        {
            self.skip_separators();
            rest.push((is_and, self.pipeline()?));
        }
        let chain = if rest.is_empty() {
            first
        } else {
            Command::Chain(first.into(), rest)
        };
        Some(if self.eat("&") {
            Command::Subshell(vec![chain])
        } else {
            chain
        })
    }

    fn pipeline(&mut self) -> Option<Command> {
        let is_negated = self.eat("!");
        let mut parts = vec![self.nested()?];
        while self.eat("|") || self.eat("|&") {
            self.skip_separators();
            parts.push(self.nested()?);
        }
        let command = match parts.len() {
            1 => parts.pop()?,
            _ => Command::Group(
                parts
                    .into_iter()
                    .map(|part| Command::Subshell(vec![part]))
                    .collect(),
            ),
        };
        Some(if is_negated {
            Command::Not(command.into())
        } else {
            command
        })
    }

    fn nested(&mut self) -> Option<Command> {
        self.depth += 1;
        let command = if self.depth > DEEPEST_NESTING {
            None
        } else {
            self.command()
        };
        self.depth -= 1;
        command
    }

    fn command(&mut self) -> Option<Command> {
        let line = self.tokens.get(self.at)?.0;
        if self.eat("time") && !matches!(self.peek(), Some("{" | "(" | "for" | "while")) {
            self.at -= 1;
        }
        if self.eat("{") {
            self.block_through("}").map(Command::Group)
        } else if self.eat("(") {
            self.block_through(")").map(Command::Subshell)
        } else if self.eat("if") {
            self.if_command()
        } else if self.eat("case") {
            self.case_command()
        } else if self.eat("for") {
            let variable = self.word()?.plain().unwrap_or_default().to_owned();
            let values = self.eat("in").then(|| self.words());
            self.skip_separators();
            self.expect("do")?;
            let body = self.block_through("done")?;
            Some(match values {
                Some(values) => Command::For {
                    variable,
                    values,
                    body,
                },
                None => Command::While(body),
            })
        } else if self.eat("while") || self.eat("until") {
            let mut body = self.block_through("do")?;
            body.extend(self.block_through("done")?);
            Some(Command::While(body))
        } else if self.eat("function") {
            let name = self.word()?;
            self.function(&name)
        } else if self.peek() == Some("[[") {
            self.double_brackets(line)
        } else if matches!(
            self.peek(),
            Some("then" | "else" | "elif" | "fi" | "do" | "done" | "esac" | "}")
        ) {
            None
        } else {
            let words = self.words();
            match (&words[..], self.peek()) {
                ([name], Some("(")) => self.function(name),
                // A line of redirections alone has no words, but then a separator follows.
                (_, Some("(" | "'")) | ([], _) => None,
                _ => Some(Command::Simple { line, words }),
            }
        }
    }

    fn function(&mut self, name: &Word) -> Option<Command> {
        if self.eat("(") {
            self.expect(")")?;
        }
        self.skip_separators();
        Some(Command::Function(
            name.plain()?.to_owned(),
            Rc::new(self.nested()?),
        ))
    }

    /// `[[ ... ]]`, in which operators are words. One with operators is kept as a test that cannot be decided.
    fn double_brackets(&mut self, line: usize) -> Option<Command> {
        let (mut words, mut has_operators) = (Vec::new(), false);
        while words.last().and_then(Word::plain) != Some("]]") {
            self.tokens.get(self.at)?;
            match self.word() {
                Some(word) => words.push(word),
                None => (self.at, has_operators) = (self.at + 1, true),
            }
        }
        words.truncate(if has_operators { 1 } else { words.len() });
        Some(Command::Simple { line, words })
    }

    fn if_command(&mut self) -> Option<Command> {
        let mut branches = Vec::new();
        loop {
            branches.push((
                self.block_through("then")?,
                self.block(&["elif", "else", "fi"])?,
            ));
            if !self.eat("elif") {
                let otherwise = if self.eat("else") {
                    self.block(&["fi"])?
                } else {
                    Vec::new()
                };
                return self.expect("fi").map(|()| Command::If(branches, otherwise));
            }
        }
    }

    fn case_command(&mut self) -> Option<Command> {
        let subject = self.word()?;
        self.skip_separators();
        self.expect("in")?;
        let mut arms = Vec::new();
        loop {
            self.skip_separators();
            if self.eat("esac") {
                return Some(Command::Case(subject, arms));
            }
            self.eat("(");
            let mut patterns = vec![self.word()?];
            while self.eat("|") {
                patterns.push(self.word()?);
            }
            self.expect(")")?;
            arms.push((patterns, self.block(&[";;", ";&", ";;&", "esac"])?));
            let _ = self.eat(";;") || self.eat(";&") || self.eat(";;&");
        }
    }
}
