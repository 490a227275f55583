//! Why a launch of the benchmark did not finish.

use crate::diagnosis::{Diagnosis, Severity};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::facts::bench::Trial;
use crate::facts::live::{Failure, Live};
use crate::probe;
use crate::rules::{self, Catalogue};

/// A launch that failed is diagnosed as `check` would diagnose it.
pub fn explain_stop(
    facts: &Facts,
    trial: &Trial,
    catalogue: &Catalogue,
    out: &mut Diagnosis,
) -> Result<()> {
    let mut facts = Facts {
        live: Live::Ran(Box::new(trial.run.clone())),
        ..facts.clone()
    };
    probe::log::scan_live_output(&mut facts, catalogue);
    let mut causes = rules::diagnose(&facts, catalogue).findings;
    causes.retain(|finding| finding.severity == Severity::Error);
    let own_failure = trial.run.ranks.iter().find_map(|rank| match &rank.failure {
        Some(Failure::Worker(why)) => Some(why),
        _ => None,
    });
    if let Some(why) = own_failure.filter(|_| causes.is_empty() && trial.measurements.is_empty()) {
        return Err(Error::new(format!(
            "{} cannot be measured: {why}",
            rules::bench::mpi_name(&facts)
        )));
    }
    rules::bench::judge_stop(&facts, trial, causes, out);
    Ok(())
}
