//! Settings that name what is not there, or that nothing reads.

mod binding;
mod change;
mod components;
mod interfaces;
pub mod layers;
mod libfabric;
mod open_mpi_paths;
mod overview;
mod prefix;
mod spelling;
mod ucx;

use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::facts::Facts;
pub use ucx::uses_posix_memory;

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let Some(mpi) = facts.mpi() else {
        return;
    };
    let mut failures = Vec::new();
    if let Some(finding) = prefix::judge(facts) {
        // With the wrong folders every component looks missing.
        failures.push(finding);
    } else {
        components::judge(facts, &mut failures);
        if failures
            .iter()
            .all(|finding| finding.severity < Severity::Error)
        {
            open_mpi_paths::judge(facts, &mut failures);
        }
    }
    ucx::judge(facts, &mut failures);
    libfabric::judge(facts, &mut failures);
    interfaces::judge(facts, &mut failures);
    out.findings.extend(
        failures
            .into_iter()
            .map(|finding| unless_disproved(facts, finding)),
    );
    out.findings.extend(binding::judge(facts));
    spelling::judge(facts, mpi, out);
    overview::describe(facts, out);
}

/// A live test on this host overrules a prediction that every job on this host fails.
pub fn unless_disproved(facts: &Facts, finding: Finding) -> Finding {
    let has_passed = facts
        .live
        .run()
        .is_some_and(|run| run.passed() && run.ranks.len() > 1);
    // The live test keeps its launcher on this host, and drops the settings that could take it elsewhere.
    let was_tested = !["HYDRA_", "I_MPI_HYDRA_", "OMPI_MCA_plm", "OMPI_MCA_ras"]
        .iter()
        .any(|start| finding.about.starts_with(start));
    if finding.severity == Severity::Error
        && has_passed
        && was_tested
        && !super::host::Plan::of(facts).spans_nodes()
    {
        return finding.severity(Severity::Warning).evidence("The live test passed all the same, so it depends on what the program does or how it is started.");
    }
    finding
}
