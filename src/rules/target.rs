//! Wrappers and Python programs.

use super::ids;
use crate::diagnosis::{Diagnosis, Finding, Fix};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::target::{MpiChoice, Python, Unfollowed};
use crate::text::{count, shell_word, some_of};

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let target = &facts.target;
    let mut summary = Vec::new();
    if !target.wrappers.is_empty() {
        let scripts: Vec<_> = target.wrappers.iter().map(|script| script.name()).collect();
        let variables: std::collections::BTreeSet<_> = target
            .environment
            .iter()
            .map(|change| &change.name)
            .collect();
        let with = if variables.is_empty() {
            String::new()
        } else {
            format!(", setting {}", some_of(variables, 3))
        };
        summary.push(format!(
            "{} starts {}{with}",
            scripts.join(" -> "),
            target.executable.tidy()
        ));
    }
    if let Some(python) = &target.python {
        out.headline.extend(
            python
                .version
                .as_ref()
                .map(|version| format!("Python {version}")),
        );
        summary.push(judge_python(facts, python, out));
    }
    match &target.unfollowed {
        Some(unfollowed) => not_followed(facts, unfollowed, out),
        None if !summary.is_empty() => out.area("target", summary.join("; ")),
        None => {}
    }
}

fn not_followed(facts: &Facts, unfollowed: &Unfollowed, out: &mut Diagnosis) {
    let Unfollowed {
        script,
        why,
        candidates,
        is_stand_in_checked,
    } = unfollowed;
    let name = script.name();
    let mut finding = Finding::new(ids::WRAPPER_NOT_FOLLOWED)
        .title(format!(
            "{name} is a wrapper script that decides at run time what it starts"
        ))
        .evidence(why)
        .more_evidence(
            candidates
                .iter()
                .take(8)
                .map(|candidate| format!("candidate: {}", candidate.tidy())),
        )
        .field("candidates", candidates);
    if *is_stand_in_checked {
        let checked = facts.target.executable.tidy();
        finding = finding.evidence(format!(
            "It chooses a build by CPU; {checked} was checked in their stead."
        ));
        out.area(
            "target",
            format!(
                "{name} chooses among {}; one was checked",
                count(candidates.len(), "build")
            ),
        );
    } else {
        out.incomplete = true;
        let named = if candidates.is_empty() {
            String::new()
        } else {
            format!(
                "; it may start {}",
                some_of(candidates.iter().map(|path| path.tidy()), 4)
            )
        };
        out.skip_area(
            "target",
            format!("the wrapper script {name} was not followed{named}"),
        );
    }
    let example = candidates
        .first()
        .map(|path| format!(": mpidoctor check {}", shell_word(&path.tidy().to_string())))
        .unwrap_or_default();
    out.add(finding.fix(Fix::launch(
        format!("Check the real program, in the environment that the script sets up{example}"),
        None::<String>,
    )));
}

fn judge_python(facts: &Facts, python: &Python, out: &mut Diagnosis) -> String {
    if python.version.is_none() {
        out.skip(
            "Python packages",
            "this interpreter's installation was not found",
        );
    }
    if python.is_truncated {
        out.skip(
            "some Python modules",
            "the program imports more files than are followed",
        );
    }
    if let Some(folders) = python
        .lacks_mpi4py_in
        .as_ref()
        .filter(|_| python.version.is_some())
    {
        // Import hooks can find what no folder shows, so this is not called a fault.
        out.incomplete |= facts.mpi().is_none();
        out.skip(
            "mpi4py",
            format!(
                "it is imported, but no build for this Python is in {}",
                some_of(folders, 4)
            ),
        );
    }
    let undo = |variable: &str| {
        facts
            .environment
            .non_empty(variable)
            .map(|_| Fix::environment(format!("Unset {variable}"), [EnvChange::unset(variable)]))
    };
    let unusable = || {
        Finding::new(ids::MPI4PY_WITHOUT_MPI).fixes(
            ["MPI4PY_LIBMPI", "MPI4PY_MPIABI"]
                .into_iter()
                .filter_map(undo),
        )
    };
    match &python.mpi_choice {
        Some(MpiChoice::NoLibrary { tried }) => {
            let by = if undo("MPI4PY_LIBMPI").is_some() {
                ", which MPI4PY_LIBMPI names"
            } else {
                ""
            };
            out.add(unusable().evidence(format!(
                "This mpi4py chooses its MPI at import, and no libmpi is at {}{by}",
                tried.join(", ")
            )));
        }
        Some(MpiChoice::NoModule { abi }) => out.add(unusable().evidence(format!(
            "This mpi4py has no extension module for the ABI \"{abi}\""
        ))),
        Some(MpiChoice::Library(_)) | None => {}
    }
    let chosen = match &python.mpi_choice {
        Some(MpiChoice::Library(path)) => format!("; mpi4py chooses {}", path.tidy()),
        _ => String::new(),
    };
    match &python.packages[..] {
        [] => "no extension module is imported".into(),
        packages => format!("extension modules of {}{chosen}", some_of(packages, 5)),
    }
}
