//! `bench` for one job, and its baseline file.

use std::path::Path;

use super::{Job, Progress};
use crate::error::{Error, Result};
use crate::facts::bench::{Baseline, Case, Change, Memory, Test, Trial};
use crate::interrupt;
use crate::live::bench::Plan;
use crate::probe::system;
use crate::rules::bench::baseline;

/// The two figures that people quote get this many times the time of the others.
const HEADLINE_WEIGHT: f64 = 10.0;
/// Where two ranks are so slow that the cases take longer than planned, they are cut off here.
const TWO_RANKS_SECONDS: f64 = 10.0;
const RERUNS: usize = 2;
const LONGEST_BASELINE: u64 = 16 << 20;

/// What the user asked to measure.
#[derive(Debug, Clone)]
pub struct Choice {
    pub tests: Vec<Test>,
    /// Empty for the usual ones.
    pub sizes: Vec<usize>,
    /// For each measurement.
    pub seconds: f64,
    pub memory: Memory,
    /// For each launch.
    pub timeout: f64,
}

impl Choice {
    /// With the sizes given, or else these for pairs and for collectives. The figures wanted most come first.
    pub(super) fn plan(&self, pair_sizes: &[usize], collective_sizes: &[usize]) -> Plan {
        let cases_of = |test: &Test| match (&self.sizes[..], test.is_collective()) {
            ([], false) => test.cases(pair_sizes),
            ([], true) => test.cases(collective_sizes),
            (sizes, _) => test.cases(sizes),
        };
        let mut cases: Vec<_> = self.tests.iter().flat_map(cases_of).collect();
        cases.sort_by_key(|&case| (!case.is_headline(), case));
        cases.dedup();
        let timed = |case: Case| {
            (
                case,
                self.seconds
                    * if case.is_headline() {
                        HEADLINE_WEIGHT
                    } else {
                        1.0
                    },
            )
        };
        Plan {
            cases: cases.into_iter().map(timed).collect(),
            seconds: self.timeout * 0.75,
            memory: self.memory,
            ..Plan::default()
        }
    }
}

pub fn measure(job: &Job, choice: &Choice, saved: Option<&Baseline>, progress: &Progress) -> Trial {
    let pair_sizes: Vec<_> = (0..=22).map(|bits| 1 << bits).collect();
    let collective_sizes: Vec<_> = (3..20)
        .step_by(2)
        .chain([20])
        .map(|bits| 1 << bits)
        .collect();
    let mut plan = Plan {
        maps_nodes: true,
        ..choice.plan(&pair_sizes, &collective_sizes)
    };
    if job.ranks() == Some(2) {
        let planned: f64 = plan.cases.iter().map(|(_, seconds)| seconds).sum();
        plan.seconds = plan.seconds.min(TWO_RANKS_SECONDS.max(planned * 1.5));
    }
    progress.step("measuring");
    let mut trial = job.launch(&Change::default(), &plan, choice.timeout, progress);

    // What looks slower than the baseline gets further launches, and counts by its best.
    for _ in 0..RERUNS {
        let slower = saved
            .map(|saved| baseline::slower_cases(saved, &trial))
            .unwrap_or_default();
        if slower.is_empty() || trial.stop.is_some() || interrupt::requested() {
            break;
        }
        plan.cases.retain(|(case, _)| slower.contains(case));
        plan.maps_nodes = false;
        progress.step("repeating what looks slower");
        trial.keep_faster(&job.launch(&Change::default(), &plan, choice.timeout, progress));
    }
    trial
}

pub fn read_baseline(path: impl AsRef<Path>, memory: Memory) -> Result<Baseline> {
    let bytes =
        system::read_start(&path, LONGEST_BASELINE).map_err(|error| Error::io(&path, &error))?;
    match Baseline::parse(&bytes) {
        Ok(baseline) if baseline.memory == memory => Ok(baseline),
        Ok(_) => Err(Error::at(
            path,
            "this baseline was measured with another --memory",
        )),
        Err(problem) => Err(Error::at(path, problem)),
    }
}
