//! A change of settings, and what came of trying it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Case, Test, Trial};
use crate::facts::environment::EnvChange;

/// A kind of setting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Knob {
    Binding,
    Mapping,
    Transport,
    Collectives,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Change {
    /// An order, such as `Bind each rank to a core`.
    pub what: String,
    pub env: Vec<EnvChange>,
    /// For the launcher.
    pub options: Vec<String>,
    /// Runs of words to take out of the launch line.
    pub removed: Vec<Vec<String>>,
    /// The settings in force that it ends, as they were written.
    pub undone: Vec<String>,
    pub cost: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Faster,
    WithinNoise,
    /// Faster where it was meant to be, and slower here.
    SlowerAt(Case),
    Failed(String),
    OutOfTime,
}

/// Fresh launches with and without a change, in turns.
#[derive(Debug, Clone)]
pub struct Experiment {
    pub knob: Knob,
    pub change: Change,
    /// The cases in which it was expected to gain, chosen before these launches.
    pub focus: Vec<Case>,
    pub without: Vec<Trial>,
    pub with: Vec<Trial>,
    pub verdict: Verdict,
    /// The launch line with this change and those before it, where there is a line and it is changed.
    pub line: Option<Vec<String>>,
    /// What a fix's `launch_args` must be to make that line.
    pub launch_args: Vec<String>,
}

/// The fastest algorithm for one case in the search, not yet confirmed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pick {
    #[serde(flatten)]
    pub case: Case,
    pub algorithm: String,
    /// The MPI's number for it.
    #[serde(skip)]
    pub number: i32,
    pub gain: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Rejected {
    pub setting: String,
    pub why: String,
}

/// All that `tune` saw.
#[derive(Debug, Clone, Default)]
pub struct Tuning {
    /// The job as it was given.
    pub untouched: Trial,
    pub collectives: Vec<Test>,
    /// Each builds on the faster ones before it.
    pub experiments: Vec<Experiment>,
    pub picks: Vec<Pick>,
    pub rejected: Vec<Rejected>,
    /// What was not searched, and why.
    pub skipped: Vec<(String, String)>,
    pub launches: usize,
    pub seconds: f64,
}

impl Change {
    /// This change and then the other, under the other's name.
    pub fn and(&self, other: &Self) -> Self {
        let mut env = self.env.clone();
        env.retain(|old| other.env.iter().all(|new| new.name != old.name));
        Self {
            what: other.what.clone(),
            env: [env, other.env.clone()].concat(),
            options: [&self.options[..], &other.options].concat(),
            removed: [&self.removed[..], &other.removed].concat(),
            undone: [&self.undone[..], &other.undone].concat(),
            cost: other.cost.clone().or_else(|| self.cost.clone()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.env.is_empty() && !self.edits_line()
    }

    pub fn edits_line(&self) -> bool {
        !self.options.is_empty() || !self.removed.is_empty()
    }
}

impl Tuning {
    pub fn winners(&self) -> impl Iterator<Item = &Experiment> {
        self.experiments
            .iter()
            .filter(|experiment| experiment.verdict == Verdict::Faster)
    }
}

impl fmt::Display for Knob {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Binding => "binding",
            Self::Mapping => "rank order",
            Self::Transport => "transport",
            Self::Collectives => "collective settings",
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Faster => out.pad("faster"),
            Self::WithinNoise => out.pad("no gain beyond the noise in fresh runs"),
            Self::SlowerAt(case) => write!(out, "it slows {case}"),
            Self::Failed(why) => out.pad(why),
            Self::OutOfTime => out.pad("no time was left to confirm it"),
        }
    }
}
