//! One launch of the benchmark, with its ranks' records put together.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{Case, Control, Measurement, Record, Route, Seat, Span};
use crate::facts::live::{End, Failure, Run};

/// Ranks that wait for a CPU for more than this share of the time are not measuring the MPI.
const MOST_WAITING: f64 = 0.1;

#[derive(Debug, Clone, Default)]
pub struct Trial {
    /// Sorted by case.
    pub measurements: Vec<Measurement>,
    pub refused: Vec<(Case, String)>,
    /// In the order of MPI_COMM_WORLD.
    pub seats: Vec<Seat>,
    pub routes: Vec<Route>,
    pub node_pairs: Vec<([usize; 2], f64)>,
    pub controls: Vec<Control>,
    pub start_up: Option<StartUp>,
    /// Cases that did not fit in the time.
    pub left_out: usize,
    /// Why it did not reach the end of its cases.
    pub stop: Option<Stop>,
    pub run: Run,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct StartUp {
    /// From the launcher's start until the last rank had left MPI_Init.
    pub seconds: f64,
    /// The longest MPI_Init.
    pub init_seconds: f64,
}

#[derive(Debug, Clone)]
pub struct Stop {
    /// The case that was being timed.
    pub case: Option<Case>,
    pub how: String,
}

impl Trial {
    pub fn of(run: Run, start_up: Option<StartUp>) -> Self {
        let mut trial = Self {
            start_up,
            ..Self::default()
        };
        let mut ranks: Vec<_> = run.ranks.iter().collect();
        ranks.sort_by_key(|rank| rank.world.map(|world| world.rank));
        let (mut current, mut is_finished) = (None, false);
        for rank in ranks {
            for record in rank.bench.iter().cloned() {
                match record {
                    Record::Seat { cpus, host_cpus } => {
                        trial.seats.push(Seat {
                            host: rank.host.clone(),
                            cpus,
                            host_cpus,
                        });
                    }
                    Record::Planned(_) => {}
                    Record::Route(route) => trial.routes.push(route),
                    Record::Began(case) => current = Some(case),
                    Record::Measured(measurement) => trial.measurements.push(measurement),
                    Record::Refused { case, message } => trial.refused.push((case, message)),
                    Record::NodePair {
                        ranks,
                        microseconds,
                    } => trial.node_pairs.push((ranks, microseconds)),
                    Record::Finished { left_out } => {
                        (trial.left_out, is_finished) = (left_out, true)
                    }
                    Record::Controls(controls) => trial.controls = controls,
                }
            }
        }
        trial
            .measurements
            .sort_by_key(|measurement| measurement.case);
        trial.routes.sort_by_key(|route| route.span);
        trial.stop = (!is_finished).then(|| Stop {
            case: current,
            how: how_it_ended(&run),
        });
        Self { run, ..trial }
    }

    /// Several launches of one job as one: the median of their medians, between the lowest and the highest.
    pub fn merged(trials: &[Self]) -> Self {
        let mut by_case = BTreeMap::<_, Vec<Measurement>>::new();
        for measurement in trials.iter().flat_map(|trial| &trial.measurements) {
            by_case
                .entry(measurement.case)
                .or_default()
                .push(*measurement);
        }
        let merge = |all: Vec<Measurement>| {
            let values = || all.iter().map(|one| one.value);
            match all[..] {
                [only] => only,
                _ => Measurement {
                    case: all[0].case,
                    value: median(values()),
                    low: values().fold(f64::INFINITY, f64::min),
                    high: values().fold(0.0, f64::max),
                    samples: all.iter().map(|one| one.samples).sum(),
                    waited: median(all.iter().map(|one| one.waited)),
                },
            }
        };
        Self {
            measurements: by_case.into_values().map(merge).collect(),
            ..trials
                .iter()
                .find(|trial| trial.stop.is_some())
                .or(trials.first())
                .cloned()
                .unwrap_or_default()
        }
    }

    /// Takes each of the other's measurements that is faster than its own.
    pub fn keep_faster(&mut self, other: &Self) {
        for own in &mut self.measurements {
            if let Some(faster) = other.get(own.case).filter(|new| new.cost() < own.cost()) {
                *own = *faster;
            }
        }
    }

    pub fn get(&self, case: Case) -> Option<&Measurement> {
        self.measurements.iter().find(|found| found.case == case)
    }

    pub fn route(&self, span: Span) -> Option<&Route> {
        self.routes.iter().find(|route| route.span == span)
    }

    pub fn uses_tcp(&self, span: Span) -> bool {
        self.route(span).is_some_and(|route| route.is_tcp)
    }

    pub fn control(&self, name: &str) -> Option<&Control> {
        self.controls.iter().find(|control| control.name == name)
    }

    /// The mean share of the time that a rank waited for a CPU.
    pub fn waited(&self) -> f64 {
        self.measurements.iter().map(|one| one.waited).sum::<f64>()
            / self.measurements.len().max(1) as f64
    }

    /// Something other than its own ranks took their CPUs.
    pub fn is_disturbed(&self) -> bool {
        self.waited() > MOST_WAITING && self.crowds().is_empty()
    }

    /// Open MPI's components that outrank `tuned`, and so keep its algorithms from running.
    pub fn rivals_of_tuned(&self) -> Vec<&str> {
        /// These serve other communicators, or pass the call on.
        const BYSTANDERS: [&str; 7] = [
            "self",
            "inter",
            "cuda",
            "accelerator",
            "sync",
            "monitoring",
            "ftagree",
        ];
        let tuned = self
            .control("coll_tuned_priority")
            .map_or(0, |control| control.value);
        let is_off = |name: &str| {
            self.control(&format!("coll_{name}_enable"))
                .is_some_and(|switch| switch.value == 0)
                || name == "han" && self.shape().nodes == 1
        };
        let mut ranked: Vec<_> = self
            .controls
            .iter()
            .filter(|control| control.value > tuned)
            .collect();
        ranked.sort_by_key(|control| -control.value);
        ranked
            .iter()
            .filter_map(|control| {
                control
                    .name
                    .strip_prefix("coll_")?
                    .strip_suffix("_priority")
            })
            .filter(|name| !name.contains('_') && !BYSTANDERS.contains(name) && !is_off(name))
            .collect()
    }
}

fn how_it_ended(run: &Run) -> String {
    let ends = || run.ranks.iter().filter_map(|rank| rank.end).chain(run.end);
    if let Some(failure) = run.ranks.iter().find_map(|rank| rank.failure.as_ref()) {
        match failure {
            Failure::Call { function, message } => {
                format!(
                    "{function} failed: {}",
                    message.lines().next().unwrap_or_default()
                )
            }
            Failure::WrongData(what) => format!("wrong data: {what}"),
            Failure::Worker(why) => why.clone(),
        }
    } else if let Some(signal) = run
        .ranks
        .iter()
        .filter_map(|rank| rank.end)
        .find(|end| matches!(end, End::Signal(_)))
    {
        format!("a rank crashed ({signal})")
    } else if ends().any(|end| end == End::Deadline) {
        "it hung".into()
    } else {
        let end = ends()
            .find(|&end| end != End::Cancelled)
            .unwrap_or(End::Cancelled);
        match run
            .printed()
            .find(|line| line.contains(char::is_alphabetic))
        {
            Some(line) if end != End::Cancelled => format!("{end}: {}", line.trim()),
            _ => end.to_string(),
        }
    }
}

/// NaN for no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.case {
            Some(case) => write!(out, "in {case}, {}", self.how),
            None => out.pad(&self.how),
        }
    }
}
