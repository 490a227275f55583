//! Runs every planted fault in fixtures/faults as one test. The README there describes the format.

mod scenario;
mod stage;
mod steps;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};
use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};

use scenario::Scenario;
use stage::Stage;

fn main() -> ExitCode {
    // A failed assertion is shown once, under its test's name.
    set_hook(Box::new(|_| {}));
    let entries = fs::read_dir(support::repo("fixtures/faults")).expect("list fixtures/faults");
    let mut trials: Vec<_> = entries
        .map(|entry| entry.expect("list fixtures/faults"))
        .filter(|entry| entry.path().is_dir())
        .map(|entry| {
            Trial::test(entry.file_name().to_string_lossy(), move || {
                run(&entry.path())
            })
        })
        .collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    let mut arguments = Arguments::from_args();
    if let Some(list) = arguments.filter.take_if(|filter| filter.contains(',')) {
        trials.retain(|trial| list.split(',').any(|part| trial.name().contains(part)));
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Runs all the chosen steps, so that one run shows everything that is wrong.
fn run(folder: &Path) -> Result<(), Failed> {
    let scenario = Scenario::read(folder).map_err(|error| format!("scenario.toml: {error}"))?;
    let stage = Stage::build(folder, &scenario);
    let chosen = std::env::var("MPIDOCTOR_TEST_STEPS").ok();
    let mut failures = String::new();
    for (name, step) in steps::STEPS {
        if chosen
            .as_ref()
            .is_some_and(|list| !list.split(',').any(|word| word == name))
        {
            continue;
        }
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| step(&scenario, &stage))) {
            let message = panic
                .downcast_ref::<String>()
                .map_or("panicked", String::as_str);
            failures += &format!("\n=== step `{name}`: {message}\n");
        }
    }
    if failures.is_empty() {
        return Ok(());
    }
    Err(format!(
        "{} (in {})\n{failures}",
        scenario.about,
        stage.folder.display()
    )
    .into())
}
