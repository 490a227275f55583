//! `preflight -- LAUNCH LINE`: one launch, and further ones to try the fixes.

use std::time::{Duration, Instant};

use super::Preflight;
use crate::cli::examining::Spinner;
use crate::cli::note;
use crate::diagnosis::{Severity, Verification};
use crate::error::{Error, Result};
use crate::examine::{Examination, first_live_limit};
use crate::facts::launch::LaunchLine;
use crate::preflight::driver::Driver;
use crate::probe::Subject;
use crate::{interrupt, remedy};

/// Each trial is a launch of the whole job.
const MOST_NODES_FOR_TRIALS: usize = 2;

impl Preflight<'_> {
    pub(super) fn drive(
        &self,
        line: &LaunchLine,
        subjects: &[Subject],
        shell: &Subject,
    ) -> Result<u8> {
        let limit = first_live_limit(Instant::now() + self.common.timeout, self.args.trials);
        let driver = Driver::new(line, subjects, shell, limit.as_secs_f64())?;
        if let Some(command) = driver
            .queuing_command()
            .filter(|_| driver.has_work() && !self.common.quiet)
        {
            note(&format!(
                "this is outside an allocation, so {command} will queue; the deadline starts with the job"
            ));
        }
        let spinner = Spinner::new(self.common);
        spinner.say("waiting for the ranks");
        let mut first = self.examine(driver)?;
        if self.args.trials {
            self.try_fixes(subjects, &mut first, &spinner)?;
        }
        drop(spinner);
        self.conclude(first)
    }

    fn examine(&self, driver: Driver) -> Result<Examination> {
        let facts = driver.run()?;
        if interrupt::requested() {
            return Err(Error::Interrupted);
        }
        Ok(self.judge(facts))
    }

    fn try_fixes(
        &self,
        subjects: &[Subject],
        first: &mut Examination,
        spinner: &Spinner,
    ) -> Result<()> {
        let nodes = first
            .facts
            .job
            .as_ref()
            .map_or(0, |job| job.nodes.len().max(job.planned_hosts.len()));
        let ([subject], ..=MOST_NODES_FOR_TRIALS) = (subjects, nodes) else {
            first.diagnosis.skip(
                "the fixes",
                "--trials is for one program on at most two nodes",
            );
            return Ok(());
        };
        let spent = Duration::from_secs_f64(first.facts.live.run().map_or(0.0, |run| run.seconds));
        let deadline = Instant::now()
            + self
                .common
                .timeout
                .saturating_sub(spent)
                .max(self.common.timeout / 2);
        // This host's files say nothing of the nodes', so every trial is a launch.
        let mut again = |subject: &Subject, limit: Option<Duration>| {
            let line = subject
                .line
                .as_ref()
                .ok_or_else(|| Error::new("the fix leaves no launch line"))?;
            let seconds = limit
                .unwrap_or_else(|| first_live_limit(deadline, true))
                .as_secs_f64();
            self.examine(Driver::new(
                line,
                std::slice::from_ref(subject),
                subject,
                seconds,
            )?)
        };
        let trials = remedy::Trials {
            examine: &mut again,
            deadline,
            progress: &|step| spinner.say(step),
        };
        let cure = remedy::try_fixes(subject, first, &self.catalogue, trials)?;
        if !cure.remaining.incomplete && !cure.remaining.fails_at(Severity::Error) {
            let fixes = first
                .diagnosis
                .findings
                .iter_mut()
                .flat_map(|finding| &mut finding.fixes);
            for fix in fixes.filter(|fix| cure.steps.iter().any(|step| step.fix == **fix)) {
                fix.verification = Verification::Live;
            }
        }
        Ok(())
    }
}
