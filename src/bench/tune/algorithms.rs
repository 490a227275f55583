//! The search for collective algorithms. One launch forces one algorithm of every collective.

use std::collections::{BTreeMap, VecDeque};

use super::Tuner;
use crate::bench::Job;
use crate::error::Result;
use crate::facts::bench::{Case, Change, Knob, Pick, Test, Trial, Verdict};
use crate::facts::environment::EnvOp;
use crate::live::bench::Plan;
use crate::output::Output;
use crate::rules::bench::algorithms::{self, Algorithm, Dialect};
use crate::rules::bench::weigh;

const WHAT: &str = "collective algorithms";
/// Large enough for algorithms that split the message among the ranks.
const PORTABILITY_BYTES: usize = 4096;
/// The part of the time left that the search may use; the rest is for confirming.
const SEARCH_SHARE: f64 = 0.55;

impl Tuner<'_> {
    pub(super) fn search_algorithms(&mut self, rules_file: Option<Output>) -> Result<()> {
        if !self.lab.has_time_for(2 * weigh::USUAL_ROUNDS) {
            self.skip_for_time(WHAT);
            return Ok(());
        }
        let mut default = self.collective_base();
        self.lab.pace = default.run.seconds;
        let dialect = match &default.stop {
            Some(stop) => Err(format!("the job as it is failed: {stop}")),
            None if !default.crowds().is_empty() => {
                Err("the ranks share CPUs, which would decide the result".into())
            }
            None => Dialect::of(&self.lab.job.facts, &default),
        };
        let dialect = match dialect {
            Ok(dialect) => dialect,
            Err(why) => {
                self.skip(WHAT, &why);
                return Ok(());
            }
        };
        let mut timed = self.time_algorithms(&dialect, &default);
        // The best of many launches would beat one launch of the default by luck alone.
        if self.lab.has_time_for(1) {
            default.keep_faster(
                &self
                    .lab
                    .launch((self.lab.job, &self.lab.best.clone()), &self.collectives),
            );
        }
        let mut portable = Vec::new();
        let mut picks = loop {
            let picks = choose(
                &self.tuning.collectives,
                &default,
                &timed,
                rules_file.is_some(),
            );
            let unproven: Vec<_> = algorithms_of(&picks)
                .into_iter()
                .filter(|algorithm| !portable.contains(algorithm))
                .collect();
            if unproven.is_empty() {
                break picks;
            }
            // One that fails gives way to the next best.
            portable.extend(self.portable(&dialect, unproven.clone(), default.shape().ranks));
            timed.retain(|(algorithm, _)| {
                !unproven.contains(algorithm) || portable.contains(algorithm)
            });
        };
        self.tuning.picks = algorithms::best_by_size(&default, &timed);

        // A part of the picks is a new setting, and must be confirmed as such.
        while !picks.is_empty() {
            let change = match &rules_file {
                Some(file) => {
                    file.write(algorithms::rules_file(
                        &picks,
                        &weigh::cases_of(&default),
                        default.shape().ranks,
                    ))?;
                    dialect.with_rules_file(&file.draft())
                }
                None => dialect.forcing(&algorithms_of(&picks)),
            };
            if self.confirm_picks(&change, &mut picks, &dialect) {
                if let Some((file, winner)) = rules_file.zip(self.tuning.experiments.last_mut()) {
                    winner.change = dialect.with_rules_file(&file.target());
                    file.keep()?;
                }
                return Ok(());
            }
        }
        if rules_file.is_some() {
            self.skip(
                "the rules file",
                "no algorithm beat the built-in choice, so none was written",
            );
        }
        Ok(())
    }

    /// True if all the picks won. Otherwise those of the collectives that did not are taken out.
    fn confirm_picks(&mut self, change: &Change, picks: &mut Vec<Pick>, dialect: &Dialect) -> bool {
        let mut groups = BTreeMap::<Test, Vec<Case>>::new();
        for pick in picks.iter() {
            groups.entry(pick.case.test).or_default().push(pick.case);
        }
        let mut plan = self.collectives.clone();
        // Leaving out a component changes every collective.
        if !matches!(dialect, Dialect::OpenMpi { rivals } if !rivals.is_empty()) {
            plan.cases
                .retain(|(case, _)| groups.contains_key(&case.test));
        }
        let outcome = self.lab.confirm(
            Knob::Collectives,
            change,
            &groups.values().cloned().collect::<Vec<_>>(),
            &plan,
            None,
        );
        if outcome.experiment.verdict == Verdict::Faster {
            self.tuning.experiments.push(outcome.experiment);
            return true;
        }
        for (&test, verdict) in groups.keys().zip(&outcome.verdicts) {
            let is_anothers_fault = matches!(verdict, Verdict::SlowerAt(case) if case.test != test && groups.contains_key(&case.test));
            if *verdict != Verdict::Faster && !is_anothers_fault {
                let lost: Vec<_> = picks
                    .extract_if(.., |pick| pick.case.test == test)
                    .collect();
                algorithms_of(&lost)
                    .iter()
                    .for_each(|algorithm| self.lab.reject(algorithm, verdict));
            }
        }
        if outcome.verdicts.contains(&Verdict::OutOfTime) {
            self.skip_for_time("confirming the algorithms");
        }
        false
    }

    fn time_algorithms(&mut self, dialect: &Dialect, default: &Trial) -> Vec<(Algorithm, Trial)> {
        let mut untried = Vec::new();
        for &test in &self.tuning.collectives {
            for (algorithm, objection) in dialect.algorithms(test, &self.lab.job.facts, default) {
                match objection {
                    Some(why) => self.lab.reject(algorithm, why),
                    None => untried.push(algorithm),
                }
            }
        }
        let (job, plan) = (self.lab.job, self.collectives.clone());
        let kept = self.lab.seconds_left() * (1.0 - SEARCH_SHARE);
        let (timed, left) = self.try_each(job, dialect, untried, &plan, kept, "");
        if !left.is_empty() {
            self.skip_for_time(&crate::text::some_of(&left, 2));
        }
        timed
    }

    /// Those that also work at another rank count, and one that is no power of two.
    fn portable(
        &mut self,
        dialect: &Dialect,
        algorithms: Vec<Algorithm>,
        ranks: usize,
    ) -> Vec<Algorithm> {
        let other = if ranks == 3 { 6 } else { 3 };
        let Some(job) = self.lab.job.on_this_host(other) else {
            self.skip(
                WHAT,
                "without a launcher of this MPI's own, they cannot be tried at another rank count",
            );
            return Vec::new();
        };
        let cases = algorithms
            .iter()
            .flat_map(|algorithm| algorithm.test.cases(&[PORTABILITY_BYTES]));
        let mut plan = Plan {
            cases: cases.map(|case| (case, 0.0)).collect(),
            ..Plan::default()
        };
        plan.cases.dedup();
        let (passed, left) = self.try_each(
            &job,
            dialect,
            algorithms,
            &plan,
            0.0,
            &format!("with {other} ranks, "),
        );
        if !left.is_empty() {
            self.skip_for_time("confirming the algorithms");
        }
        passed.into_iter().map(|(algorithm, _)| algorithm).collect()
    }

    /// Launches until each algorithm has run or failed, or only `kept` seconds are left. Gives those that ran and
    /// took effect, and those that were not reached.
    fn try_each(
        &mut self,
        job: &Job,
        dialect: &Dialect,
        algorithms: Vec<Algorithm>,
        plan: &Plan,
        kept: f64,
        context: &str,
    ) -> (Vec<(Algorithm, Trial)>, Vec<Algorithm>) {
        let (mut batches, mut timed) = (batches_of(algorithms), Vec::new());
        // A binding may not suit another rank count, so another job keeps only what was dropped.
        let mut base = self.lab.best.clone();
        if !std::ptr::eq(job, self.lab.job) {
            base.env.retain(|variable| variable.op == EnvOp::Unset);
        }
        while self.lab.has_time_for(1) && self.lab.seconds_left() > kept {
            let Some(mut batch) = batches.pop_front() else {
                break;
            };
            let change = base.and(&dialect.insisting(&batch));
            self.lab.progress.step(&change.what);
            let mut plan = Plan {
                reads_controls: true,
                ..plan.clone()
            };
            plan.cases
                .retain(|(case, _)| batch.iter().any(|algorithm| algorithm.test == case.test));
            let trial = self.lab.launch((job, &change), &plan);

            if let Some(stop) = &trial.stop {
                let running = batch.iter().position(|algorithm| {
                    stop.case.is_some_and(|case| case.test == algorithm.test)
                });
                match running.or((batch.len() == 1).then_some(0)) {
                    _ if crate::interrupt::requested() => {}
                    Some(index) => self
                        .lab
                        .reject(batch.remove(index), format!("{context}{stop}")),
                    // It failed before the first case, so any of them may be the cause.
                    None => batches.push_front(batch.split_off(batch.len() / 2)),
                }
                batches.extend((!batch.is_empty()).then_some(batch));
                continue;
            }
            for algorithm in batch {
                let is_own = |case: &Case| case.test == algorithm.test;
                let measured = weigh::cases_of(&trial)
                    .iter()
                    .filter(|case| is_own(case))
                    .count();
                let refused = trial
                    .refused
                    .iter()
                    .filter(|(case, _)| is_own(case))
                    .count();
                if !dialect.took_effect(&algorithm, &trial) {
                    self.lab
                        .reject(algorithm, "the setting did not take effect");
                } else if refused >= measured.max(1) {
                    self.lab.reject(
                        algorithm,
                        format!("{context}the MPI says that it does not apply"),
                    );
                } else if measured == 0
                    && trial.left_out > 0
                    && !plan.cases.first().is_some_and(|(case, _)| is_own(case))
                {
                    // A slow algorithm before it used up the launch.
                    batches.push_back(vec![algorithm]);
                } else {
                    timed.push((algorithm, trial.clone()));
                }
            }
        }
        (timed, batches.into_iter().flatten().collect())
    }
}

/// Only a rules file can choose by size.
fn choose(
    tests: &[Test],
    default: &Trial,
    timed: &[(Algorithm, Trial)],
    has_rules_file: bool,
) -> Vec<Pick> {
    let by_size = algorithms::best_by_size(default, timed);
    let picks_of = |&test: &Test| {
        if has_rules_file && algorithms::has_rules_by_size(test) {
            by_size
                .iter()
                .filter(|pick| pick.case.test == test)
                .cloned()
                .collect()
        } else {
            algorithms::best_for_all_sizes(test, default, timed)
        }
    };
    tests.iter().flat_map(picks_of).collect()
}

/// As few batches as there can be, none with two algorithms of one collective.
fn batches_of(algorithms: Vec<Algorithm>) -> VecDeque<Vec<Algorithm>> {
    let mut batches = VecDeque::<Vec<Algorithm>>::new();
    for algorithm in algorithms {
        match batches
            .iter_mut()
            .find(|batch| batch.iter().all(|other| other.test != algorithm.test))
        {
            Some(batch) => batch.push(algorithm),
            None => batches.push_back(vec![algorithm]),
        }
    }
    batches
}

fn algorithms_of(picks: &[Pick]) -> Vec<Algorithm> {
    let mut algorithms = Vec::new();
    for pick in picks {
        let algorithm = Algorithm {
            test: pick.case.test,
            name: pick.algorithm.clone(),
            number: pick.number,
        };
        if !algorithms.contains(&algorithm) {
            algorithms.push(algorithm);
        }
    }
    algorithms
}
