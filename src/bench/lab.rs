//! Launches under a budget, and the two steps of every experiment: screening, then confirming in fresh launches.

use std::time::{Duration, Instant};

use super::{Job, Progress};
use crate::facts::bench::{Case, Change, Experiment, Knob, Rejected, Trial, Verdict};
use crate::interrupt;
use crate::live::bench::Plan;
use crate::rules::bench::{candidates, weigh};

/// A launch counts as hung after this many times the time that the same cases took without the change.
const PATIENCE: f64 = 4.0;
const EXTRA_SECONDS: f64 = 2.0;
/// A later candidate, which changes more, must be this much better than an earlier one.
const PREFERENCE: f64 = 1.15;

/// A job with a change.
pub(super) type Arm<'a> = (&'a Job, &'a Change);

pub(super) struct Lab<'a> {
    pub job: &'a Job,
    pub progress: &'a Progress,
    /// The confirmed changes so far.
    pub best: Change,
    pub rejected: Vec<Rejected>,
    pub launches: usize,
    /// The seconds of the last reference launch.
    pub pace: f64,
    deadline: Instant,
    timeout: f64,
}

impl<'a> Lab<'a> {
    pub fn new(job: &'a Job, budget: f64, timeout: f64, progress: &'a Progress) -> Self {
        let deadline = Instant::now() + Duration::from_secs_f64(budget);
        Self {
            job,
            progress,
            best: Change::default(),
            rejected: Vec::new(),
            launches: 0,
            pace: 0.0,
            deadline,
            timeout,
        }
    }

    pub fn seconds_left(&self) -> f64 {
        self.deadline
            .saturating_duration_since(Instant::now())
            .as_secs_f64()
    }

    pub fn has_time_for(&self, launches: usize) -> bool {
        !interrupt::requested() && self.seconds_left() > self.pace * launches as f64
    }

    pub fn reject(&mut self, setting: impl ToString, why: impl ToString) {
        self.rejected.push(Rejected {
            setting: setting.to_string(),
            why: why.to_string(),
        });
    }

    /// A launch with the best settings so far, which sets the pace for those that follow.
    pub fn reference(&mut self, plan: &Plan) -> Trial {
        let limit = if self.launches == 0 {
            self.timeout
        } else {
            self.timeout.min(self.seconds_left() + EXTRA_SECONDS)
        };
        let trial = self.launch_within((self.job, &self.best.clone()), plan, limit);
        self.pace = trial.run.seconds;
        trial
    }

    pub fn launch(&mut self, arm: Arm, plan: &Plan) -> Trial {
        let limit = (self.pace * PATIENCE).min(self.seconds_left()) + EXTRA_SECONDS;
        self.launch_within(arm, plan, limit)
    }

    fn launch_within(&mut self, (job, change): Arm, plan: &Plan, seconds: f64) -> Trial {
        self.launches += 1;
        job.launch(
            change,
            &Plan {
                seconds: seconds * 0.6,
                ..plan.clone()
            },
            seconds,
            self.progress,
        )
    }

    /// Launches each candidate once. Gives those that `suit` and look faster than `base`, the most promising first.
    pub fn screen(
        &mut self,
        changes: Vec<Change>,
        plan: &Plan,
        base: &Trial,
        suits: impl Fn(&Trial) -> bool,
    ) -> Vec<(Change, Vec<Case>)> {
        let mut promising = Vec::new();
        for (index, change) in changes.into_iter().enumerate() {
            if !self.has_time_for(1)
                || !promising.is_empty() && !self.has_time_for(2 * weigh::FEWEST_ROUNDS + 1)
            {
                self.reject(&change.what, "no time was left to try it");
                continue;
            }
            self.progress.step(&change.what);
            let trial = self.launch((self.job, &self.best.and(&change)), plan);
            let (gain, cures) = (
                weigh::gain(base, &trial, &weigh::cases_of(base)),
                weigh::cures_fault(base, &trial),
            );
            let mut focus = weigh::focus(base, &trial);
            if cures && focus.is_empty() {
                // One launch can be unlucky, and the fault was seen to go.
                focus = weigh::cases_of(base);
            }
            match self.objection(base, &trial) {
                Some(why) => self.reject(&change.what, why),
                None if !suits(&trial) => {}
                None if focus.is_empty() || gain <= 1.0 && !cures => {
                    self.reject(&change.what, "no faster")
                }
                None => promising.push((
                    cures,
                    gain / PREFERENCE.powi(index.min(1) as i32),
                    change,
                    focus,
                )),
            }
        }
        promising.sort_by(|one, other| other.0.cmp(&one.0).then(other.1.total_cmp(&one.1)));
        promising
            .into_iter()
            .map(|(.., change, focus)| (change, focus))
            .collect()
    }

    /// Why a change cannot be offered, however fast it is.
    fn objection(&self, base: &Trial, trial: &Trial) -> Option<String> {
        let loads = |trial: &Trial| {
            let mut loads: Vec<_> = trial.seats_by_host().values().map(Vec::len).collect();
            loads.sort_unstable();
            loads
        };
        if let Some(stop) = &trial.stop {
            Some(stop.to_string())
        } else if loads(base) != loads(trial) {
            Some("it changes how many ranks a node has".into())
        } else if trial.fewest_cpus() < candidates::threads(&self.job.facts).min(base.fewest_cpus())
        {
            Some("it leaves a rank fewer CPUs than it has threads".into())
        } else {
            None
        }
    }

    /// Launches the arms in turns, in an order that flips each round, until `is_decided` or the time is up.
    pub fn alternate(
        &mut self,
        arms: &[Arm],
        plan: &Plan,
        is_decided: impl Fn(&[Vec<Trial>]) -> bool,
    ) -> Vec<Vec<Trial>> {
        let mut trials = vec![Vec::new(); arms.len()];
        let mut order: Vec<_> = (0..arms.len()).collect();
        let mut round_seconds = 0.0;
        while self.has_time_for(0) && self.seconds_left() >= round_seconds && !is_decided(&trials) {
            let started = Instant::now();
            for &index in &order {
                let trial = self.launch(arms[index], plan);
                if interrupt::requested() {
                    return trials;
                }
                trials[index].push(trial);
            }
            order.reverse();
            round_seconds = started.elapsed().as_secs_f64();
        }
        trials
    }

    /// Tries a change against the best settings so far and the untouched job, and returns a verdict for each
    /// group of cases. `beside` is launched in the same rounds.
    pub fn confirm(
        &mut self,
        knob: Knob,
        change: &Change,
        groups: &[Vec<Case>],
        plan: &Plan,
        beside: Option<Arm>,
    ) -> Confirmation {
        self.progress.step(&format!("confirming: {}", change.what));
        let (best, untouched) = (self.best.clone(), Change::default());
        let changed = best.and(change);
        let mut arms = vec![(self.job, &best), (self.job, &changed)];
        arms.extend((!best.is_empty()).then_some((self.job, &untouched)));
        let rivals: Vec<_> = (0..arms.len()).filter(|&index| index != 1).collect();
        arms.extend(beside);

        let verdict = |trials: &[Vec<Trial>], focus: &[Case]| {
            if let Some(stop) = trials
                .iter()
                .flatten()
                .find_map(|trial| trial.stop.as_ref())
            {
                return Some(Verdict::Failed(format!("a launch failed: {stop}")));
            }
            for &rival in &rivals {
                if !weigh::is_faster(&trials[rival], &trials[1], focus)? {
                    return Some(Verdict::WithinNoise);
                }
            }
            let is_cure = weigh::cures_fault(&trials[0][0], &trials[1][0]);
            let slowed = weigh::slowed_case(&trials[0], &trials[1]).filter(|_| !is_cure);
            Some(slowed.map_or(Verdict::Faster, Verdict::SlowerAt))
        };
        let mut trials = self.alternate(&arms, plan, |trials| {
            groups.iter().all(|focus| verdict(trials, focus).is_some())
        });
        let verdicts: Vec<_> = groups
            .iter()
            .map(|focus| verdict(&trials, focus).unwrap_or(Verdict::OutOfTime))
            .collect();
        let experiment = Experiment {
            knob,
            change: change.clone(),
            focus: groups.concat(),
            without: std::mem::take(&mut trials[0]),
            with: std::mem::take(&mut trials[1]),
            verdict: verdicts
                .iter()
                .find(|verdict| **verdict != Verdict::Faster)
                .cloned()
                .unwrap_or(Verdict::Faster),
            line: self
                .job
                .line_with(&changed)
                .filter(|_| changed.edits_line())
                .map(|line| line.words),
            launch_args: if change.edits_line() {
                self.job.launch_args(&changed)
            } else {
                Vec::new()
            },
        };
        if experiment.verdict == Verdict::Faster {
            self.best = changed.clone();
        }
        Confirmation {
            experiment,
            verdicts,
            beside: beside.and_then(|_| trials.pop()).unwrap_or_default(),
        }
    }
}

pub(super) struct Confirmation {
    /// Its verdict is `Faster` only if every group's is.
    pub experiment: Experiment,
    pub verdicts: Vec<Verdict>,
    pub beside: Vec<Trial>,
}
