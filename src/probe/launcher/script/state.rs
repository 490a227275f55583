//! What is known of a shell at one point of a script.

use std::collections::{BTreeMap, BTreeSet};

use crate::facts::launch::is_variable_name;
use crate::facts::{Environment, FilePath};
use crate::probe::launcher::Surroundings;

/// Stands in a value before a part that only running the script would tell, which follows as it was written.
pub const UNKNOWN: char = '\u{1}';
/// Stands between the elements of an array.
pub const NEXT_ELEMENT: char = '\u{2}';

/// A script that keeps doubling a variable must not fill the memory.
const LONGEST_VALUE: usize = 1 << 17;

/// Variables that a scheduler or the shell sets in the job, whatever they are here.
const SET_IN_THE_JOB: [&str; 8] = [
    "SLURM_", "SLURMD_", "PBS_", "LSB_", "FLUX_", "SGE_", "HOSTNAME", "BASH_",
];

pub fn unknown(written: &str) -> String {
    format!("{UNKNOWN}{written}")
}

pub fn is_known(value: &str) -> bool {
    !value.contains(UNKNOWN)
}

pub fn shown(value: &str) -> String {
    value.replace(UNKNOWN, "").replace(NEXT_ELEMENT, " ")
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Runs,
    /// `continue`.
    LeftRound,
    /// `break`.
    LeftLoop,
    Returned,
    Exited,
}

#[derive(Debug, Clone)]
pub struct State {
    /// None for a variable that the script has unset.
    values: BTreeMap<String, Option<String>>,
    exported: BTreeSet<String>,
    /// `$1` and the rest; None where they are the submitter's.
    pub arguments: Option<Vec<String>>,
    pub directory: Option<FilePath>,
    /// The folders that `popd` returns to.
    pub pushed: Vec<Option<FilePath>>,
    /// A line that may have changed any variable.
    pub obscured_by: Option<String>,
    /// A command has been passed over that may have made or removed files.
    pub files_may_differ: bool,
    pub limits: Vec<Vec<String>>,
    pub flow: Flow,
}

impl State {
    pub fn new(around: &Surroundings) -> Self {
        let variables = || around.environment.iter();
        Self {
            values: variables()
                .map(|(name, value)| (name.into(), Some(value.into())))
                .collect(),
            exported: variables().map(|(name, _)| name.into()).collect(),
            arguments: None,
            directory: Some(around.directory.clone()),
            pushed: Vec::new(),
            obscured_by: None,
            files_may_differ: false,
            limits: Vec::new(),
            flow: Flow::Runs,
        }
    }

    /// A variable's value; None if it is unset.
    pub fn get(&self, name: &str) -> Option<String> {
        let unknown = || Some(unknown(&format!("${name}")));
        match (name, self.values.get(name), &self.arguments) {
            ("PWD", ..) => self
                .directory
                .as_ref()
                .map(FilePath::to_string)
                .or_else(unknown),
            ("-", ..) => Some("hB".into()),
            (_, Some(value), _) => value.clone(),
            ("@" | "*", _, Some(arguments)) => Some(arguments.join(&NEXT_ELEMENT.to_string())),
            ("#", _, Some(arguments)) => Some(arguments.len().to_string()),
            (_, _, Some(arguments)) if name.parse::<usize>().is_ok_and(|index| index > 0) => {
                arguments.get(name.parse::<usize>().ok()? - 1).cloned()
            }
            _ if !is_variable_name(name) || self.obscured_by.is_some() => unknown(),
            _ if SET_IN_THE_JOB.iter().any(|start| name.starts_with(start)) || name == "RANDOM" => {
                unknown()
            }
            _ => None,
        }
    }

    pub fn was_unset(&self, name: &str) -> bool {
        self.values.get(name) == Some(&None)
    }

    pub fn set(&mut self, name: &str, value: String) {
        let value = if value.len() > LONGEST_VALUE {
            unknown(&format!("${name}"))
        } else {
            value
        };
        self.values.insert(name.into(), Some(value));
    }

    pub fn export(&mut self, name: &str) {
        self.exported.insert(name.into());
    }

    pub fn set_exported(&mut self, name: &str, value: impl Into<String>) {
        self.set(name, value.into());
        self.export(name);
    }

    pub fn unset(&mut self, name: &str) {
        self.values.insert(name.into(), None);
        self.exported.remove(name);
    }

    /// Gives a variable back what it had in an `earlier` state.
    pub fn restore(&mut self, name: &str, earlier: &Self) {
        self.forget(|other| other == name);
        self.values.extend(
            earlier
                .values
                .get(name)
                .map(|value| (name.into(), value.clone())),
        );
        self.exported.extend(earlier.exported.get(name).cloned());
    }

    /// Forgets variables, as if they had never been set.
    pub fn forget(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.values.retain(|name, _| !is_unwanted(name));
        self.exported.retain(|name| !is_unwanted(name));
    }

    pub fn obscure(&mut self, by: String) {
        self.obscured_by.get_or_insert(by);
    }

    fn exported_values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.exported
            .iter()
            .filter_map(|name| Some((name.as_str(), self.values.get(name)?.as_deref()?)))
    }

    pub fn unknown_exports(&self) -> impl Iterator<Item = &str> {
        self.exported_values()
            .filter(|(_, value)| !is_known(value))
            .map(|(name, _)| name)
    }

    /// What a command would start with, as far as it is known.
    pub fn surroundings(&self) -> Surroundings {
        let environment: Environment = self
            .exported_values()
            .filter(|(_, value)| is_known(value))
            .collect();
        // In no known folder, no relative name is found.
        Surroundings {
            environment,
            directory: self.directory.clone().unwrap_or_else(|| "/dev/null".into()),
        }
    }

    /// What holds whichever of two branches was taken.
    pub fn either(mut self, other: Self) -> Self {
        match (self.flow, other.flow) {
            (Flow::Exited, _) => return other,
            (_, Flow::Exited) => return self,
            (_, Flow::Runs) => self.flow = Flow::Runs,
            (Flow::LeftLoop, Flow::LeftRound) => self.flow = Flow::LeftRound,
            _ => {}
        }
        if self.pushed != other.pushed {
            self.pushed.clear();
        }
        let names: BTreeSet<String> = self
            .values
            .keys()
            .chain(other.values.keys())
            .cloned()
            .collect();
        for name in names {
            if self.values.get(&name).cloned().flatten()
                != other.values.get(&name).cloned().flatten()
            {
                self.set(&name, unknown(&format!("${name}")));
            }
        }
        // A limit that one branch sets is taken as set, which raises no alarm.
        let added: Vec<_> = other
            .limits
            .into_iter()
            .filter(|limit| !self.limits.contains(limit))
            .collect();
        self.limits.extend(added);
        self.exported.extend(other.exported);
        self.directory = self
            .directory
            .filter(|directory| other.directory.as_ref() == Some(directory));
        self.arguments = self
            .arguments
            .filter(|arguments| other.arguments.as_ref() == Some(arguments));
        self.obscured_by = self.obscured_by.or(other.obscured_by);
        self.files_may_differ |= other.files_may_differ;
        self
    }
}
