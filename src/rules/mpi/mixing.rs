//! Two MPIs in one process, and code that was compiled for another MPI than the one it gets.

use crate::diagnosis::{Diagnosis, Finding, Fix};
use crate::facts::Facts;
use crate::facts::libraries::{LoadStage, PROGRAM};
use crate::facts::mpi::{Mpi, MpiCaller};
use crate::rules::ids;
use crate::rules::libraries::wrong_copy;

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let Some(mpi) = facts.mpi() else { return };
    if facts.stack.mpis.len() > 1 {
        return out.add(two_mpis(facts, mpi));
    }
    let is_foreign = |caller: &&MpiCaller| {
        caller
            .built_for
            .zip(mpi.abi)
            .is_some_and(|(built, loaded)| built != loaded)
    };
    for caller in facts.stack.callers.iter().filter(is_foreign).take(10) {
        out.add(built_for_other(facts, mpi, caller));
        // Its own MPI is missing, and finding that would only make two.
        let its_mpi = |finding: &&mut Finding| {
            finding.id == ids::LIBRARY_MISSING && finding.about.starts_with("libmpi")
        };
        out.findings
            .iter_mut()
            .filter(its_mpi)
            .for_each(|finding| finding.caused_by = Some(ids::LIBRARY_FOR_OTHER_MPI));
    }
}

fn two_mpis(facts: &Facts, first: &Mpi) -> Finding {
    let (libraries, mpis) = (&facts.libraries, &facts.stack.mpis);
    let names: Vec<_> = mpis.iter().map(ToString::to_string).collect();
    let outcome = if libraries[first.library].stage == LoadStage::StartUp {
        format!("All calls go to {first}, with handles that were compiled for either.")
    } else {
        "One MPI is initialised and the other is called.".into()
    };
    // The MPI that the program itself is linked to is the one to keep.
    let is_direct =
        |mpi: &&Mpi| libraries[PROGRAM].needs.contains(&mpi.library) || mpi.library == PROGRAM;
    let kept = mpis.iter().find(is_direct).unwrap_or(first);
    let mut finding = Finding::new(ids::TWO_MPIS)
        .title(format!(
            "Two MPIs are in one process: {}",
            names.join(" and ")
        ))
        .more_evidence(
            mpis.iter()
                .map(|mpi| format!("{mpi}: {}", libraries.origin(mpi.library))),
        )
        .evidence(outcome);
    for other in mpis.iter().filter(|mpi| mpi.library != kept.library) {
        let is_binding = |&id: &usize| id != PROGRAM && libraries[id].stem().starts_with("libmpi");
        let Some(carrier) = libraries.ancestry(other.library).find(|id| !is_binding(id)) else {
            finding = finding.fixes(wrong_copy::withdrawal(facts, other.library));
            continue;
        };
        let name = libraries.short_name(carrier);
        let advice = format!(
            "Rebuild {name} with the mpicc of {kept} ({}), so that the whole process uses the same MPI",
            kept.prefix
        );
        finding.wants.extend(
            (carrier != PROGRAM && libraries[carrier].stage == LoadStage::StartUp).then_some(name),
        );
        finding = finding
            .fixes(wrong_copy::withdrawal(facts, carrier))
            .fix(Fix::rebuild(advice));
    }
    finding
}

fn built_for_other(facts: &Facts, mpi: &Mpi, caller: &MpiCaller) -> Finding {
    let libraries = &facts.libraries;
    let name = libraries.short_name(caller.library);
    let built = caller
        .built_for
        .map(|abi| abi.to_string())
        .unwrap_or_default();
    let witness = caller.witness.as_deref().unwrap_or_default();
    // Either the caller is the wrong build, or another MPI stands in under the right name.
    let suspect = if caller.library == PROGRAM {
        mpi.library
    } else {
        caller.library
    };
    Finding::new(ids::LIBRARY_FOR_OTHER_MPI)
        .title(format!("{name} was built for another MPI than {mpi}"))
        .about(&name)
        .evidence(format!(
            "{} needs {witness}, which belongs to the {built}.",
            libraries.chain(caller.library)
        ))
        .evidence(format!(
            "The MPI in the process is {mpi}: {}",
            libraries.origin(mpi.library)
        ))
        .more_evidence(wrong_copy::chosen_by(facts, suspect))
        .wants([libraries.short_name(suspect)])
        .fixes(wrong_copy::withdrawal(facts, suspect))
        .fix(Fix::rebuild(format!(
            "Rebuild {name} with the mpicc of {mpi}, or load the build of it that uses the same MPI"
        )))
}
