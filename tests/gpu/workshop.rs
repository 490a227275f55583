//! Builds programs with the shell helpers of the scenarios, and checks them.

use std::path::Path;

use crate::support::{Cmd, Mpi, Report, Scratch, bash, mpidoctor, repo, stacks};

pub struct Workshop {
    pub folder: Scratch,
    mpi: Option<Mpi>,
}

impl Workshop {
    /// Runs `script` as a scenario's build.sh would run.
    pub fn build(mpi: impl Into<Option<Mpi>>, script: &str) -> Self {
        let workshop = Self {
            folder: Scratch::new(),
            mpi: mpi.into(),
        };
        let helpers = r#"set -euo pipefail; source "$FIXTURES/faults/helpers.sh"; source "$FIXTURES/simulated-cuda/helpers.sh""#;
        let mut build = bash(format!("{helpers}\n{script}"))
            .env("FIXTURES", repo("fixtures"))
            .env("STACKS", stacks());
        if let Some(mpi) = workshop.mpi {
            build = build
                .env("STACK", "own")
                .env("MPI_INCLUDE_own", mpi.include_flags().join(" "))
                .env("MPI_LINK_own", mpi.link_flags().join(" "));
        }
        build.current_dir(workshop.path()).run().assert_success();
        workshop
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// `line` is as in a shell without quotes: variables, then mpidoctor's arguments.
    pub fn command(&self, line: &str) -> Cmd {
        let mut command = mpidoctor().current_dir(self.path());
        if let Some(mpi) = self.mpi {
            command = command.mpi(mpi);
        }
        let mut words = line.split_whitespace().peekable();
        while let Some((name, value)) = words.peek().and_then(|word| word.split_once('=')) {
            command = command.env(name, value);
            words.next();
        }
        command.args(words)
    }

    pub fn report(&self, line: &str) -> Report {
        self.command(line).report()
    }

    /// Asserts each line's one GPU finding, given as `severity id`, or that it has none.
    pub fn expect(&self, ids: &[&str], cases: &[(&str, &str)]) {
        for (line, expected) in cases {
            let report = self.report(line);
            let found = report
                .findings
                .iter()
                .filter(|finding| ids.contains(&finding.id.as_str()));
            let found: Vec<_> = found
                .map(|finding| format!("{} {}", finding.severity, finding.id))
                .collect();
            assert_eq!(found.join(", "), *expected, "{line}\n{report}");
        }
    }
}
