//! Settings that name what is not there, or that nothing reads.

mod binding;
mod components;
mod interfaces;
pub mod layers;
mod libfabric;
mod open_mpi_paths;
mod prefix;
mod spelling;
mod ucx;

use crate::diagnosis::{Body, Diagnosis, Exhibit, Finding, Fix, Prominence, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::settings::{Reader, Setting, Source};
use crate::text::{count, shell_word, some_of};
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
    show(facts, out);
}

/// The summary line, and the table of all settings with those that they override.
fn show(facts: &Facts, out: &mut Diagnosis) {
    let is_read = |setting: &&Setting| {
        facts.mpi().is_some_and(|mpi| {
            Reader::of(&setting.variable).is_none_or(|reader| spelling::reads(mpi, reader))
        })
    };
    let in_force: Vec<_> = facts.settings.in_force().filter(is_read).collect();
    let from_files = in_force
        .iter()
        .filter(|setting| setting.source != Source::Environment)
        .count();
    out.area(
        "settings",
        match (in_force.len(), from_files) {
            (0, _) => "none is set".into(),
            (all, 0) => format!("{} in force", count(all, "variable")),
            (all, _) => format!("{all} in force, {from_files} of them from parameter files"),
        },
    );

    let mut all: Vec<_> = facts.settings.all.iter().filter(is_read).collect();
    all.sort_by_key(|setting| &setting.variable);
    let row = |setting: &&Setting| {
        let source = if is_on_line(facts, setting) {
            "launch line".into()
        } else {
            setting.source.to_string()
        };
        let state = if in_force.contains(setting) {
            "in force"
        } else {
            "overridden"
        };
        vec![
            setting.variable.clone(),
            setting.value.clone(),
            source,
            state.into(),
        ]
    };
    let rows: Vec<Vec<String>> = all.iter().map(row).collect();
    let header = ["name", "value", "source", "state"]
        .map(String::from)
        .to_vec();
    let entries = rows.iter().map(|row| {
        header
            .iter()
            .zip(row)
            .collect::<std::collections::BTreeMap<_, _>>()
    });
    out.field("settings", entries.collect::<Vec<_>>());
    if !rows.is_empty() {
        out.exhibits.push(Exhibit::new(
            "Settings",
            Prominence::Verbose,
            Body::Table { header, rows },
        ));
    }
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

fn is_on_line(facts: &Facts, setting: &Setting) -> bool {
    let sets_it = |line: &crate::facts::launch::LaunchLine| {
        line.programs
            .iter()
            .flat_map(|program| line.variables_of(program))
            .any(|change| change.name == setting.variable)
    };
    setting.source == Source::Environment && facts.launch.line.as_ref().is_some_and(sets_it)
}

/// The fix that gives a setting another value, or with None its default, wherever it comes from.
fn change(facts: &Facts, setting: &Setting, value: Option<&str>) -> Fix {
    let Setting {
        variable, source, ..
    } = setting;
    let edit = value.map_or_else(
        || format!("Remove {}", setting.parameter()),
        |value| format!("Change {} to {}", setting.parameter(), shell_word(value)),
    );
    match (source, value) {
        (Source::OverrideFile { .. }, _) => Fix::administrator(format!(
            "{edit} in {source}; no variable overrides that file"
        )),
        _ if facts
            .target
            .environment
            .iter()
            .any(|change| change.name == *variable) =>
        {
            Fix::environment(
                format!(
                    "{edit} in the wrapper script {}",
                    some_of(facts.target.wrappers.iter().map(|script| script.tidy()), 2)
                ),
                [],
            )
        }
        _ if is_on_line(facts, setting) => {
            Fix::launch(format!("{edit} on the launch line"), None::<String>)
        }
        (Source::Environment, None) => Fix::environment(
            format!("Unset {variable}, so that MPI chooses"),
            [EnvChange::unset(variable)],
        ),
        (Source::Environment, Some(value)) => Fix::environment(
            format!("Set {variable}={}", shell_word(value)),
            [EnvChange::set(variable, value)],
        ),
        (Source::File { .. }, _) => {
            let default = if Reader::of(variable) == Some(Reader::Ucx) {
                "all"
            } else {
                ""
            };
            Fix::environment(
                format!("{edit} in {source}, or override it with {variable}"),
                [EnvChange::set(variable, value.unwrap_or(default))],
            )
        }
    }
}
