//! Follows a script's branches, loops and functions. Where a condition cannot be decided, it follows every branch.

use super::state::{Flow, State, is_known, unknown};
use super::syntax::{Block, Command};
use super::tokens::Word;
use super::{Reader, ScriptLaunch};

const MOST_ROUNDS: usize = 16;
const DEEPEST_CALL: usize = 100;

/// How a command would end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success,
    Failure,
    /// It is meant to succeed, as `make` in `make && srun`; an `if` still asks.
    Expected,
    Unknown,
}

impl From<bool> for Status {
    fn from(success: bool) -> Self {
        if success {
            Self::Success
        } else {
            Self::Failure
        }
    }
}

impl Reader<'_> {
    pub(super) fn run_block(&mut self, block: &[Command]) -> Status {
        block.iter().fold(Status::Success, |status, command| {
            if self.state.flow == Flow::Runs {
                self.run(command)
            } else {
                status
            }
        })
    }

    pub(super) fn run(&mut self, command: &Command) -> Status {
        if self.steps_left == 0 || self.depth > DEEPEST_CALL {
            self.steps_left = 0;
            return Status::Unknown;
        }
        self.steps_left -= 1;
        self.depth += 1;
        let status = match command {
            Command::Simple { line, words } => self.simple(*line, words),
            Command::Chain(first, rest) => self.chain(first, rest),
            Command::Not(command) => match self.run(command) {
                Status::Success => Status::Failure,
                Status::Failure => Status::Success,
                _ => Status::Unknown,
            },
            Command::Group(block) => self.run_block(block),
            Command::Subshell(block) => {
                let outer = self.state.clone();
                let status = self.run_block(block);
                let inner = std::mem::replace(&mut self.state, outer);
                self.state.files_may_differ = inner.files_may_differ;
                status
            }
            Command::If(branches, otherwise) => self.if_command(branches, otherwise),
            Command::Case(subject, arms) => self.case_command(subject, arms),
            Command::For {
                variable,
                values,
                body,
            } => self.for_command(variable, values, body),
            Command::While(body) => self.uncounted_loop(body),
            Command::Function(name, body) => {
                self.functions
                    .insert(name.clone(), (self.file.clone(), body.clone()));
                Status::Success
            }
        };
        self.depth -= 1;
        status
    }

    fn chain(&mut self, first: &Command, rest: &[(bool, Command)]) -> Status {
        // `module load a || module load b` expects that a line may fail.
        let may_fail = rest.iter().any(|(is_and, _)| !is_and);
        let mut status = self.tolerantly(may_fail, |reader| reader.run(first));
        for (is_and, command) in rest {
            status = match (status, is_and) {
                _ if self.state.flow != Flow::Runs => status,
                (Status::Success | Status::Expected, true) | (Status::Failure, false) => {
                    self.run(command)
                }
                (Status::Unknown, _) => self.any_of(&[std::slice::from_ref(command), &[]]),
                _ => status,
            };
        }
        status
    }

    fn tolerantly(&mut self, may_fail: bool, run: impl FnOnce(&mut Self) -> Status) -> Status {
        let outer = self.may_fail;
        self.may_fail |= may_fail;
        let status = run(self);
        self.may_fail = outer;
        status
    }

    fn if_command(&mut self, branches: &[(Block, Block)], otherwise: &[Command]) -> Status {
        let (mut possible, mut last): (Vec<&[Command]>, _) = (Vec::new(), otherwise);
        for (condition, body) in branches {
            match self.tolerantly(true, |reader| reader.run_block(condition)) {
                Status::Failure => {}
                Status::Success => {
                    last = body;
                    break;
                }
                _ => possible.push(body),
            }
        }
        possible.push(last);
        self.any_of(&possible)
    }

    fn case_command(&mut self, subject: &Word, arms: &[(Vec<Word>, Block)]) -> Status {
        let subject = self.state.value(subject);
        let (mut possible, mut last): (Vec<&[Command]>, &[Command]) = (Vec::new(), &[]);
        for (patterns, body) in arms {
            let patterns: Vec<String> = patterns
                .iter()
                .map(|pattern| self.state.value(pattern))
                .collect();
            let matches = |pattern: &String| {
                glob::Pattern::new(pattern).is_ok_and(|glob| glob.matches(&subject))
            };
            if patterns
                .iter()
                .any(|pattern| pattern == "*" || is_known(&subject) && matches(pattern))
            {
                last = body;
                break;
            } else if !is_known(&subject) || !patterns.iter().all(|pattern| is_known(pattern)) {
                possible.push(body);
            }
        }
        possible.push(last);
        self.any_of(&possible)
    }

    /// Follows blocks of which one will run. A launch counts only if each block that goes on has one like it.
    fn any_of(&mut self, blocks: &[&[Command]]) -> Status {
        if let [only] = blocks {
            return self.run_block(only);
        }
        let (before, earlier) = (self.state.clone(), std::mem::take(&mut self.launches));
        let was_undecided = std::mem::replace(&mut self.is_undecided, true);
        let mut ends: Vec<(State, Vec<ScriptLaunch>)> = Vec::new();
        for block in blocks {
            self.run_block(block);
            ends.push((
                std::mem::replace(&mut self.state, before.clone()),
                std::mem::take(&mut self.launches),
            ));
        }
        (self.launches, self.is_undecided) = (earlier, was_undecided);
        for launch in ends.iter().flat_map(|(_, launches)| launches) {
            let has_its_like = |(state, launches): &(State, Vec<ScriptLaunch>)| {
                launches.iter().any(|other| other.is_like(launch))
                    || launches.is_empty() && state.flow == Flow::Exited
            };
            if ends.iter().all(has_its_like) {
                self.keep(launch.clone());
            } else {
                self.notes.has_unjudged_launch = true;
                self.note_at(launch.place(), "whether this launch line runs depends on a condition that only the job can decide");
            }
        }
        self.state = ends
            .into_iter()
            .map(|(state, _)| state)
            .reduce(State::either)
            .unwrap_or(before);
        Status::Unknown
    }

    fn for_command(&mut self, variable: &str, words: &[Word], body: &[Command]) -> Status {
        let values = self.state.fields(words);
        let is_listed = |value: &String| is_known(value) && !value.contains(['*', '?', '{', '[']);
        if values.len() > MOST_ROUNDS || !values.iter().all(is_listed) {
            self.state.set(variable, unknown(&format!("${variable}")));
            return self.uncounted_loop(body);
        }
        for value in values {
            self.state.set(variable, value);
            if !self.round(body) {
                break;
            }
        }
        Status::Expected
    }

    /// A loop is there to be run, so its launches count; what it changes is unknown afterwards.
    fn uncounted_loop(&mut self, body: &[Command]) -> Status {
        let before = self.state.clone();
        self.round(body);
        self.state = before.either(self.state.clone());
        Status::Expected
    }

    /// False if the loop ends with it.
    fn round(&mut self, body: &[Command]) -> bool {
        self.run_block(body);
        let goes_on = matches!(self.state.flow, Flow::Runs | Flow::LeftRound);
        if matches!(self.state.flow, Flow::LeftRound | Flow::LeftLoop) {
            self.state.flow = Flow::Runs;
        }
        goes_on
    }
}
