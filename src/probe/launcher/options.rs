//! Reads a command's options from a table of them, to find where they end.

use crate::facts::environment::EnvChange;
use crate::facts::launch::{LaunchOption, OptionRole, assignment};

/// How a command spells its options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// `-n4`, `-ln 4`, `--ntasks=4`, and any unique start of a long name.
    Getopt,
    /// Whole names after one dash or two: `-np 4`, `--np 4`.
    Words,
}

/// A command's options.
///
/// Each list holds names divided by spaces. `name=` takes a value and `name==` two; a bare name takes none, or only
/// one that is attached to it.
pub struct OptionTable {
    pub spelling: Spelling,
    pub options: &'static [(OptionRole, &'static str)],
    /// The variables that an option sets.
    pub variables: fn(&LaunchOption) -> Vec<EnvChange>,
}

#[derive(Clone, Copy)]
struct Entry {
    role: OptionRole,
    name: &'static str,
    values: usize,
}

/// The options at the start of some words.
#[derive(Default)]
pub struct ReadOptions {
    pub options: Vec<LaunchOption>,
    /// How many words they take up.
    pub length: usize,
    /// How many of them the table lacks.
    pub unknown: usize,
}

pub fn no_variables(_: &LaunchOption) -> Vec<EnvChange> {
    Vec::new()
}

impl OptionTable {
    fn entries(&self) -> impl Iterator<Item = Entry> {
        self.options.iter().flat_map(|&(role, names)| {
            names.split_whitespace().map(move |entry| {
                let name = entry.trim_end_matches('=');
                Entry {
                    role,
                    name,
                    values: entry.len() - name.len(),
                }
            })
        })
    }

    fn exact(&self, name: &str) -> Option<Entry> {
        self.entries().find(|entry| entry.name == name)
    }

    fn long(&self, name: &str) -> Option<Entry> {
        self.exact(name).or_else(|| {
            let mut longer = self.entries().filter(|entry| entry.name.starts_with(name));
            let first = longer
                .next()
                .filter(|_| self.spelling == Spelling::Getopt)?;
            longer
                .all(|other| (other.role, other.values) == (first.role, first.values))
                .then_some(first)
        })
    }

    /// Reads options until the first word that is none.
    ///
    /// Sites and new releases add options. One that the table lacks is taken to have a value unless `is_command` says
    /// that the next word can be run.
    pub fn read(&self, words: &[String], is_command: &dyn Fn(&str) -> bool) -> ReadOptions {
        let mut read = ReadOptions::default();
        while let Some(word) = words
            .get(read.length)
            .filter(|word| word.len() > 1 && word.starts_with('-'))
        {
            read.length += 1;
            if word == "--" {
                read.options.push(self.option(
                    OptionRole::Other,
                    "",
                    vec![word.clone()],
                    Vec::new(),
                ));
                break;
            }
            for (written, entry, attached) in self.split(word) {
                let rest = &words[read.length..];
                let wanted = match entry {
                    // PALS writes `--env NAME=value` where Hydra has two words.
                    Some(entry)
                        if entry.values == 2
                            && attached
                                .or(rest.first().map(String::as_str))
                                .is_some_and(|v| v.contains('=')) =>
                    {
                        1
                    }
                    Some(entry) => entry.values,
                    None => {
                        read.unknown += 1;
                        usize::from(
                            rest.len() > 1 && !rest[0].starts_with('-') && !is_command(&rest[0]),
                        )
                    }
                };
                let following = &rest[..wanted
                    .saturating_sub(usize::from(attached.is_some()))
                    .min(rest.len())];
                read.length += following.len();
                let values = attached
                    .map(str::to_owned)
                    .into_iter()
                    .chain(following.iter().cloned())
                    .collect();
                let unknown_name = written
                    .trim_start_matches('-')
                    .split('=')
                    .next()
                    .unwrap_or_default()
                    .to_owned();
                let (role, name) = entry
                    .map_or((OptionRole::Other, unknown_name.as_str()), |entry| {
                        (entry.role, entry.name)
                    });
                let words = std::iter::once(written)
                    .chain(following.iter().cloned())
                    .collect();
                read.options.push(self.option(role, name, words, values));
            }
        }
        read
    }

    fn option(
        &self,
        role: OptionRole,
        name: &str,
        words: Vec<String>,
        values: Vec<String>,
    ) -> LaunchOption {
        let mut option = LaunchOption {
            role,
            name: name.to_owned(),
            values,
            words,
            variables: Vec::new(),
        };
        option.variables = (self.variables)(&option);
        option
    }

    /// The options in one word, each as written, with its entry and the value attached to it.
    fn split<'w>(&self, word: &'w str) -> Vec<(String, Option<Entry>, Option<&'w str>)> {
        let body = word.trim_start_matches('-');
        let (name, attached) = body
            .split_once('=')
            .map_or((body, None), |(name, value)| (name, Some(value)));
        let whole = |entry| vec![(word.to_owned(), entry, attached)];
        if word.starts_with("--") {
            return whole(self.long(name));
        }
        let is_letter_and_count =
            body.len() > 1 && body.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        if self.spelling == Spelling::Words && !is_letter_and_count {
            return whole(self.exact(name));
        }
        let mut cluster = Vec::new();
        for (at, letter) in body.char_indices() {
            let (written, rest) = (&body[at..], &body[at + letter.len_utf8()..]);
            let entry = self.exact(&body[at..at + letter.len_utf8()]);
            let takes_rest = entry.is_none_or(|entry| entry.values > 0)
                || rest.starts_with(|c: char| c.is_ascii_digit());
            if takes_rest {
                cluster.push((
                    format!("-{written}"),
                    entry,
                    Some(rest).filter(|rest| !rest.is_empty()),
                ));
                break;
            }
            cluster.push((format!("-{letter}"), entry, None));
        }
        cluster
    }
}

/// The variable of `-x NAME=value` or `-env NAME value`. A bare name only passes a variable on.
pub fn assigned_variable(option: &LaunchOption) -> Vec<EnvChange> {
    match (option.role, &option.values[..]) {
        (OptionRole::Variable | OptionRole::LocalVariable, [name, value]) => {
            vec![EnvChange::set(name, value)]
        }
        (OptionRole::Variable | OptionRole::LocalVariable, [word]) => {
            assignment(word).into_iter().collect()
        }
        _ => Vec::new(),
    }
}
