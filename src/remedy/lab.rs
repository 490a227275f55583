//! Runs trials, within their limits of time and number.

use std::time::{Duration, Instant};

use super::Trials;
use crate::diagnosis::{Basis, Diagnosis, Finding, Severity};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::facts::live::End;
use crate::probe::Subject;
use crate::rules::Catalogue;

const MOST_LIVE_TRIALS: usize = 24;
const MOST_MODEL_TRIALS: usize = 120;
/// What a live trial gets beyond three times the first test, and all that it gets if that one hung.
const LEAST_LIVE_LIMIT: Duration = Duration::from_secs(5);

/// A subject and what was found in it.
#[derive(Clone)]
pub struct State {
    pub subject: Subject,
    pub facts: Facts,
    pub diagnosis: Diagnosis,
}

impl State {
    pub fn find(&self, fault: &Finding) -> Option<&Finding> {
        self.diagnosis
            .findings
            .iter()
            .find(|finding| finding.is_same_fault(fault))
    }

    /// An error that has become a note is cured; one that has become a warning is not.
    pub fn is_free_of(&self, fault: &Finding) -> bool {
        let least = fault.severity.min(Severity::Warning);
        !self
            .diagnosis
            .findings
            .iter()
            .any(|finding| finding.is_same_fault(fault) && finding.severity >= least)
    }

    pub fn passes_live(&self) -> bool {
        let is_live_error =
            |finding: &Finding| finding.basis == Basis::Live && finding.severity == Severity::Error;
        self.facts.live.run().is_some_and(|run| run.passed())
            && !self.diagnosis.findings.iter().any(is_live_error)
    }
}

pub struct Lab<'a> {
    trials: Trials<'a>,
    catalogue: &'a Catalogue,
    live_limit: Duration,
    live: usize,
    model: usize,
    ran_out: bool,
}

impl<'a> Lab<'a> {
    pub fn new(trials: Trials<'a>, catalogue: &'a Catalogue, first: &Facts) -> Self {
        let ended = first.live.run().filter(|run| {
            run.end != Some(End::Deadline)
                && run.ranks.iter().all(|rank| rank.end != Some(End::Deadline))
        });
        let live_limit =
            LEAST_LIVE_LIMIT + Duration::from_secs_f64(3.0 * ended.map_or(0.0, |run| run.seconds));
        Self {
            trials,
            catalogue,
            live_limit,
            live: 0,
            model: 0,
            ran_out: false,
        }
    }

    /// From the files alone. None once the limits are reached, or if the change leaves nothing to examine.
    pub fn model(&mut self, subject: &Subject) -> Result<Option<State>> {
        if self.model >= MOST_MODEL_TRIALS || Instant::now() >= self.trials.deadline {
            self.ran_out = true;
            return Ok(None);
        }
        self.model += 1;
        self.examine(subject, None)
    }

    pub fn live(&mut self, subject: &Subject, what: &str) -> Result<Option<State>> {
        let left = self
            .trials
            .deadline
            .saturating_duration_since(Instant::now());
        if self.live >= MOST_LIVE_TRIALS || left < Duration::from_secs(1) {
            self.ran_out = true;
            return Ok(None);
        }
        self.live += 1;
        (self.trials.progress)(&format!(
            "trial {} of at most {MOST_LIVE_TRIALS}: {what}",
            self.live
        ));
        let state = self.examine(subject, Some(self.live_limit.min(left)))?;
        // A trial that was cut short by the overall deadline shows nothing.
        let is_cut = left < self.live_limit && Instant::now() >= self.trials.deadline;
        self.ran_out |= is_cut;
        Ok(state.filter(|_| !is_cut))
    }

    fn examine(&mut self, subject: &Subject, limit: Option<Duration>) -> Result<Option<State>> {
        match (self.trials.examine)(subject, limit) {
            Ok(found) => Ok(Some(State {
                subject: subject.clone(),
                facts: found.facts,
                diagnosis: found.diagnosis,
            })),
            Err(Error::Refused(_)) => Ok(None),
            Err(Error::Interrupted) => Err(Error::Interrupted),
        }
    }

    /// It says that the live test failed, but not why.
    pub fn is_symptom(&self, finding: &Finding) -> bool {
        finding.basis == Basis::Live
            && self
                .catalogue
                .page(&finding.id)
                .is_some_and(|page| page.symptom)
    }

    /// Puts the number of trials in the report, and whether they sufficed.
    pub fn account(&self, diagnosis: &mut Diagnosis) {
        diagnosis.field(
            "trials",
            serde_json::json!({ "live": self.live, "model": self.model }),
        );
        if self.ran_out {
            diagnosis.skip("some fixes", format!("the trials ran out of time (--timeout) or reached their limit of {MOST_LIVE_TRIALS} live runs"));
        }
    }
}
