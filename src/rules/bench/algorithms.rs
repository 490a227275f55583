//! Collective algorithms: which an MPI has, how one is forced, and which to choose from their timings.

use std::fmt::Write;

use super::tables::TUNING;
use super::weigh::{self, LEAST_GAIN};
use crate::facts::Facts;
use crate::facts::bench::{Case, Change, Pick, Test, Trial};
use crate::facts::environment::EnvChange;
use crate::facts::mpi::Family;

const DYNAMIC_RULES: &str = "coll_tuned_use_dynamic_rules";
/// MPIR_CVAR_DEVICE_COLLECTIVES=all, under which the device keeps every collective.
const ALL_BY_DEVICE: i32 = 0;

#[derive(Debug, Clone, PartialEq)]
pub struct Algorithm {
    pub test: Test,
    pub name: String,
    pub number: i32,
}

/// The way in which an MPI is told its algorithms.
#[derive(Debug, Clone, PartialEq)]
pub enum Dialect {
    /// With the components that must step aside for `tuned`.
    OpenMpi {
        rivals: Vec<String>,
    },
    Mpich,
}

impl Dialect {
    /// From a trial that read the MPI's control variables.
    pub fn of(facts: &Facts, trial: &Trial) -> Result<Self, String> {
        match facts.mpi().map_or(Family::Unknown, |mpi| mpi.family) {
            Family::OpenMpi | Family::Spectrum if trial.control(DYNAMIC_RULES).is_some() => {
                Ok(Self::OpenMpi {
                    rivals: trial
                        .rivals_of_tuned()
                        .into_iter()
                        .map(String::from)
                        .collect(),
                })
            }
            Family::OpenMpi | Family::Spectrum => {
                Err("Open MPI's tuned component is not in use".into())
            }
            Family::Mpich | Family::Mvapich if !trial.controls.is_empty() => Ok(Self::Mpich),
            family => Err(format!(
                "{family} does not list its algorithms through MPI_T"
            )),
        }
    }

    fn variable(&self, test: Test) -> String {
        match self {
            Self::OpenMpi { .. } => format!("coll_tuned_{test}_algorithm"),
            Self::Mpich => format!("MPIR_CVAR_{test}_INTRA_ALGORITHM").to_uppercase(),
        }
    }

    /// Those that the installed MPI lists, and for each why it must not be tried.
    pub fn algorithms(
        &self,
        test: Test,
        facts: &Facts,
        trial: &Trial,
    ) -> Vec<(Algorithm, Option<&'static str>)> {
        let table = &TUNING.algorithms;
        let choices = trial
            .control(&self.variable(test))
            .map_or(&[][..], |control| &control.choices);
        let is_glued =
            *self == Self::Mpich && choices.first().is_some_and(|(_, name)| name != "auto");
        let needs_order =
            *self != Self::Mpich && test.is_reduction() && facts.stack.calls("op_create");
        let algorithm = |(number, listed): &(i32, String)| {
            let known = table
                .mpich_names
                .iter()
                .filter(|name| listed.ends_with(*name));
            let name = if is_glued {
                known.max_by_key(|name| name.len())?
            } else {
                listed
            };
            let objection = if table.r#unsafe.contains(name) {
                Some("it fails at other rank counts or on other buffers")
            } else if needs_order && !table.keep_order.contains(name) {
                Some("the program defines its own operations, which may not commute")
            } else {
                None
            };
            Some((
                Algorithm {
                    test,
                    name: name.clone(),
                    number: *number,
                },
                objection,
            ))
        };
        choices
            .iter()
            .filter(|(number, _)| *number > 0)
            .filter_map(algorithm)
            .collect()
    }

    pub fn forcing(&self, algorithms: &[Algorithm]) -> Change {
        let mut env = self.switches();
        for Algorithm { test, name, .. } in algorithms {
            match self {
                Self::OpenMpi { .. } => env.push(EnvChange::set(
                    format!("OMPI_MCA_{}", self.variable(*test)),
                    name,
                )),
                Self::Mpich => env.extend([
                    EnvChange::set(device_switch(*test), 0),
                    EnvChange::set(self.variable(*test), name),
                ]),
            }
        }
        let names: Vec<_> = algorithms.iter().map(ToString::to_string).collect();
        Change {
            what: format!("Use {}", names.join(", ")),
            env,
            ..Change::default()
        }
    }

    /// Like [`Self::forcing`], but where an algorithm does not apply the call fails, and no other stands in.
    pub fn insisting(&self, algorithms: &[Algorithm]) -> Change {
        let mut change = self.forcing(algorithms);
        if *self == Self::Mpich {
            change
                .env
                .push(EnvChange::set("MPIR_CVAR_COLLECTIVE_FALLBACK", "error"));
        }
        change
    }

    pub fn with_rules_file(&self, path: &str) -> Change {
        let mut env = self.switches();
        env.push(EnvChange::set(
            "OMPI_MCA_coll_tuned_dynamic_rules_filename",
            path,
        ));
        Change {
            what: "Choose the algorithms by message size with the rules file".into(),
            env,
            ..Change::default()
        }
    }

    fn switches(&self) -> Vec<EnvChange> {
        let Self::OpenMpi { rivals } = self else {
            return Vec::new();
        };
        let without_rivals = (!rivals.is_empty())
            .then(|| EnvChange::set("OMPI_MCA_coll", format!("^{}", rivals.join(","))));
        without_rivals
            .into_iter()
            .chain([EnvChange::set(format!("OMPI_MCA_{DYNAMIC_RULES}"), 1)])
            .collect()
    }

    /// Whether the MPI of this trial says that the algorithm was in force.
    pub fn took_effect(&self, algorithm: &Algorithm, trial: &Trial) -> bool {
        let value = |name: &str| trial.control(name).map(|control| control.value);
        value(&self.variable(algorithm.test)) == Some(algorithm.number)
            && match self {
                Self::OpenMpi { .. } => {
                    value(DYNAMIC_RULES) == Some(1) && trial.rivals_of_tuned().is_empty()
                }
                Self::Mpich => {
                    value(&device_switch(algorithm.test)).unwrap_or(0) == 0
                        && value("MPIR_CVAR_DEVICE_COLLECTIVES") != Some(ALL_BY_DEVICE)
                }
            }
    }
}

fn device_switch(test: Test) -> String {
    format!("MPIR_CVAR_{test}_DEVICE_COLLECTIVE").to_uppercase()
}

impl std::fmt::Display for Algorithm {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} for {}", self.name, self.test)
    }
}

/// For each case, the algorithm that beat the default by most, if one did so by enough.
pub fn best_by_size(default: &Trial, timed: &[(Algorithm, Trial)]) -> Vec<Pick> {
    let best = |case: Case| {
        let picks = timed
            .iter()
            .filter(|(algorithm, _)| algorithm.test == case.test);
        picks
            .map(|(algorithm, trial)| pick(case, algorithm, default, trial))
            .max_by(|one, other| one.gain.total_cmp(&other.gain))
    };
    weigh::cases_of(default)
        .into_iter()
        .filter_map(best)
        .filter(|pick| pick.gain >= LEAST_GAIN)
        .collect()
}

/// The best algorithm among those that lose at no size, at the sizes where it gains.
pub fn best_for_all_sizes(test: Test, default: &Trial, timed: &[(Algorithm, Trial)]) -> Vec<Pick> {
    let picks_of = |(algorithm, trial): &(Algorithm, Trial)| -> Vec<Pick> {
        let cases = weigh::cases_of(trial)
            .into_iter()
            .filter(|case| case.test == test && default.get(*case).is_some());
        cases
            .map(|case| pick(case, algorithm, default, trial))
            .collect()
    };
    let total = |picks: &Vec<Pick>| picks.iter().map(|pick| pick.gain.ln()).sum::<f64>();
    let all = timed
        .iter()
        .filter(|(algorithm, _)| algorithm.test == test)
        .map(picks_of);
    let harmless = all.filter(|picks| {
        total(picks) > 0.0 && picks.iter().all(|pick| pick.gain > LEAST_GAIN.recip())
    });
    let mut best = harmless
        .max_by(|one, other| total(one).total_cmp(&total(other)))
        .unwrap_or_default();
    best.retain(|pick| pick.gain >= LEAST_GAIN);
    best
}

fn pick(case: Case, algorithm: &Algorithm, default: &Trial, trial: &Trial) -> Pick {
    Pick {
        case,
        algorithm: algorithm.name.clone(),
        number: algorithm.number,
        gain: weigh::gain(default, trial, &[case]),
    }
}

/// Open MPI's number for a collective, and whether all its releases choose by the same message size.
fn rule_key(test: Test) -> (u32, bool) {
    match test {
        Test::Allgather => (0, true),
        Test::Allgatherv => (1, false),
        Test::Allreduce => (2, true),
        Test::Alltoall => (3, true),
        Test::Alltoallv => (4, false),
        Test::Barrier => (6, false),
        Test::Bcast => (7, true),
        Test::Gather => (9, false),
        Test::Reduce => (11, true),
        Test::ReduceScatter => (12, true),
        Test::Scan => (14, false),
        Test::Scatter => (15, false),
        Test::Latency | Test::Bandwidth => unreachable!("not a collective"),
    }
}

pub fn has_rules_by_size(test: Test) -> bool {
    rule_key(test).1
}

/// Open MPI's rules file for communicators of exactly `ranks`. `measured` are the cases of the search.
pub fn rules_file(picks: &[Pick], measured: &[Case], ranks: usize) -> String {
    /// What Open MPI gives a forced algorithm, and so what was timed.
    const FAN_OUT: u32 = 4;
    const BUILT_IN: &str = "1\n0 0 0 0";
    let mut tests: Vec<_> = picks.iter().map(|pick| pick.case.test).collect();
    tests.sort_by_key(|&test| rule_key(test));
    tests.dedup();
    let mut file = format!("{} # collectives\n", tests.len());
    for test in tests {
        let (id, is_by_size) = rule_key(test);
        let scale = if test.has_shares() { ranks } else { 1 };
        let mut rules: Vec<(usize, Option<&Pick>)> = Vec::new();
        let mut below = 0;
        for case in measured.iter().filter(|case| case.test == test) {
            let pick = picks
                .iter()
                .find(|pick| pick.case == *case || !is_by_size && pick.case.test == test);
            if rules.last().is_none_or(|(_, last)| {
                last.map(|last| last.number) != pick.map(|pick| pick.number)
            }) {
                // A rule starts halfway, on a logarithmic scale, from the size before it.
                rules.push(((below * case.bytes).isqrt() * scale, pick));
            }
            below = case.bytes;
        }
        let _ = writeln!(
            file,
            "{id} # {test}\n3 # communicator sizes\n1\n{BUILT_IN}\n{ranks} # ranks\n{} # rules",
            rules.len()
        );
        for (from, pick) in rules {
            let (number, name) = pick.map_or((0, "built-in choice"), |pick| {
                (pick.number, &pick.algorithm)
            });
            let _ = writeln!(file, "{from} {number} {FAN_OUT} 0 # {name}");
        }
        let _ = writeln!(file, "{}\n{BUILT_IN}", ranks + 1);
    }
    file
}
