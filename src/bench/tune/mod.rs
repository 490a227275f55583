//! `tune`: first the settings in force and the faults in sight, then the table's candidates, then the algorithms.

mod algorithms;

use std::time::Instant;

use clap::ValueEnum;

use super::lab::Lab;
use super::{Job, Progress};
use crate::error::Result;
use crate::facts::Facts;
use crate::facts::bench::{Change, Knob, Memory, Test, Trial, Tuning, Verdict};
use crate::live::bench::Plan;
use crate::output::Output;
use crate::rules::bench::{candidates, weigh};

const PROBE_SECONDS: f64 = 0.03;
const COLLECTIVE_SIZES: [usize; 6] = [8, 128, 2 << 10, 16 << 10, 128 << 10, 1 << 20];
const COLLECTIVE_SECONDS: f64 = 0.008;
/// The part of the budget that is kept from binding and transport, for the algorithms.
const ALGORITHM_SHARE: f64 = 0.5;

pub struct Search {
    /// Empty for those that the program imports.
    pub collectives: Vec<Test>,
    /// Empty for the usual ones.
    pub sizes: Vec<usize>,
    pub knobs: Vec<Knob>,
    pub memory: Memory,
    pub budget: f64,
    /// For each launch.
    pub timeout: f64,
    pub rules_file: Option<Output>,
}

struct Tuner<'a> {
    lab: Lab<'a>,
    tuning: Tuning,
    /// Messages and a reduction, for binding, mapping and transport.
    probe: Plan,
    /// The probe with the best settings so far.
    base: Trial,
    collectives: Plan,
    /// The collectives with the best settings so far, once measured.
    collective_base: Option<Trial>,
}

pub fn tune(job: &Job, search: Search, progress: &Progress) -> Result<Tuning> {
    let (started, facts) = (Instant::now(), &job.facts);
    let collectives = if search.collectives.is_empty() {
        imported(facts)
    } else {
        search.collectives.clone()
    };
    let plan = |cases: Vec<_>, seconds| Plan {
        cases: cases.into_iter().map(|case| (case, seconds)).collect(),
        memory: search.memory,
        by_slowest_rank: true,
        ..Plan::default()
    };
    let probe = [
        Test::Latency.cases(&[8, 16 << 10]),
        Test::Bandwidth.cases(&[256 << 10]),
        Test::Allreduce.cases(&[8]),
    ];
    let probe = plan(probe.concat(), PROBE_SECONDS);
    let sizes = if search.sizes.is_empty() {
        &COLLECTIVE_SIZES[..]
    } else {
        &search.sizes
    };
    let collective_plan = plan(
        collectives
            .iter()
            .flat_map(|test| test.cases(sizes))
            .collect(),
        COLLECTIVE_SECONDS,
    );

    let mut lab = Lab::new(job, search.budget, search.timeout, progress);
    progress.step("the job as it is");
    let untouched = lab.reference(&probe);
    let tuning = Tuning {
        untouched: untouched.clone(),
        collectives,
        ..Tuning::default()
    };
    let mut tuner = Tuner {
        lab,
        tuning,
        probe,
        base: untouched,
        collectives: collective_plan,
        collective_base: None,
    };
    if tuner.base.stop.is_none() {
        tuner.search(search)?;
    }
    let Tuner { lab, tuning, .. } = tuner;
    Ok(Tuning {
        rejected: lab.rejected,
        launches: lab.launches,
        seconds: started.elapsed().as_secs_f64(),
        ..tuning
    })
}

/// The collectives that the program calls; the usual ones where only an MPI library was named.
fn imported(facts: &Facts) -> Vec<Test> {
    let is_known = facts
        .stack
        .callers
        .iter()
        .any(|caller| !caller.functions.is_empty());
    let is_called = |test: &Test| {
        if is_known {
            facts.stack.calls(&test.to_string())
        } else {
            Test::USUAL.contains(test)
        }
    };
    Test::value_variants()
        .iter()
        .copied()
        .filter(|test| test.is_collective() && is_called(test))
        .collect()
}

impl Tuner<'_> {
    fn search(&mut self, search: Search) -> Result<()> {
        let facts = &self.lab.job.facts;
        let mut knobs = vec![
            Knob::Binding,
            Knob::Transport,
            Knob::Mapping,
            Knob::Collectives,
        ];
        knobs.retain(|knob| search.knobs.is_empty() || search.knobs.contains(knob));
        if self.tuning.collectives.is_empty()
            && knobs.pop_if(|knob| *knob == Knob::Collectives).is_some()
        {
            self.skip(
                "collective algorithms",
                "the program calls no collective that can be tuned; name some with --collectives",
            );
        }
        let has_algorithms = knobs.contains(&Knob::Collectives);

        let mut unexplored = Vec::new();
        for &knob in &knobs {
            let is_cured = self.improve(knob, candidates::undoing(knob, facts, &self.base));
            if candidates::shows_fault(knob, &self.base) {
                self.improve(knob, candidates::from_table(knob, facts, &self.base));
            } else if !is_cured && knob != Knob::Collectives {
                unexplored.push(knob);
            }
        }
        let kept = if has_algorithms {
            search.budget * ALGORITHM_SHARE
        } else {
            0.0
        };
        for knob in unexplored {
            let changes = candidates::from_table(knob, facts, &self.base);
            if self.lab.seconds_left() > kept
                && self
                    .lab
                    .has_time_for(changes.len() + 2 * weigh::USUAL_ROUNDS)
            {
                self.improve(knob, changes);
            } else if !changes.is_empty() {
                self.skip_for_time(&format!("other choices of {knob}"));
            }
        }
        if has_algorithms {
            self.search_algorithms(search.rules_file)?;
        }
        Ok(())
    }

    /// Screens the changes and confirms the most promising. True if it won.
    fn improve(&mut self, knob: Knob, changes: Vec<Change>) -> bool {
        if changes.is_empty() {
            return false;
        }
        if !self.lab.has_time_for(1) {
            self.skip_for_time(&knob.to_string());
            return false;
        }
        let (plan, base) = match knob {
            Knob::Collectives => (self.collectives.clone(), self.collective_base()),
            _ => (self.probe.clone(), self.base.clone()),
        };
        self.lab.pace = base.run.seconds;
        // A binding or mapping that leaves every rank where it was has not taken effect.
        let took_effect = |trial: &Trial| {
            !matches!(knob, Knob::Binding | Knob::Mapping) || trial.seats != base.seats
        };
        let Some((change, focus)) = self
            .lab
            .screen(changes, &plan, &base, took_effect)
            .into_iter()
            .next()
        else {
            return false;
        };
        let mut plan = plan;
        if knob == Knob::Collectives {
            plan.cases
                .retain(|(case, _)| focus.iter().any(|won| won.test == case.test));
        }
        let experiment = self
            .lab
            .confirm(knob, &change, &[focus], &plan, None)
            .experiment;
        let has_won = experiment.verdict == Verdict::Faster;
        if has_won {
            self.collective_base = None;
            if knob != Knob::Collectives {
                self.base = Trial::merged(&experiment.with);
            }
        } else if experiment.verdict == Verdict::OutOfTime {
            self.skip_for_time(&change.what);
        }
        self.lab.pace = self.base.run.seconds;
        self.tuning.experiments.push(experiment);
        has_won
    }

    fn collective_base(&mut self) -> Trial {
        let measure = || {
            self.lab.progress.step("the collectives as they are");
            self.lab.reference(&Plan {
                reads_controls: true,
                ..self.collectives.clone()
            })
        };
        self.collective_base.get_or_insert_with(measure).clone()
    }

    fn skip(&mut self, what: &str, why: &str) {
        self.tuning.skipped.push((what.into(), why.into()));
    }

    fn skip_for_time(&mut self, what: &str) {
        let why = if crate::interrupt::requested() {
            "interrupted"
        } else {
            "the time ran out; raise --budget"
        };
        self.skip(what, why);
    }
}
