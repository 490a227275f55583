//! How a setting is changed, which depends on where it comes from.

use crate::diagnosis::Fix;
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::launch::LaunchLine;
use crate::facts::settings::{Reader, Setting, Source};
use crate::text::{shell_word, some_of};

pub fn is_on_line(facts: &Facts, setting: &Setting) -> bool {
    let sets_it = |line: &LaunchLine| {
        line.programs
            .iter()
            .flat_map(|program| line.variables_of(program))
            .any(|change| change.name == setting.variable)
    };
    setting.source == Source::Environment && facts.launch.line.as_ref().is_some_and(sets_it)
}

/// The fix that gives a setting another value, or with None its default, wherever it comes from.
pub fn change(facts: &Facts, setting: &Setting, value: Option<&str>) -> Fix {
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
