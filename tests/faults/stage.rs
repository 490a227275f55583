//! The place where a scenario is built and run: a scratch copy of its folder, and perhaps a Slurm lab.

use std::path::Path;

use crate::scenario::{Case, Scenario};
use crate::support::{Cmd, MPIDOCTOR, Mpi, Scratch, SlurmLab, bash, repo, stacks};

pub struct Stage {
    // Dropped first, so that no job outlives its files.
    lab: Option<SlurmLab>,
    pub folder: Scratch,
}

impl Stage {
    /// Copies the scenario's folder and runs its `build.sh` there; without one, `./app` is the hello program.
    pub fn build(source: &Path, scenario: &Scenario) -> Self {
        let stage = Self {
            lab: scenario.slurm.map(SlurmLab::up),
            folder: Scratch::new(),
        };
        let script = r#"set -euo pipefail; umask 022; cp -R "$1"/. .; source "$FIXTURES/faults/helpers.sh"
            if [[ -f build.sh ]]; then source ./build.sh; else hello app; fi"#;
        let mut build = stage.shell(&scenario.fault, script).arg(source);
        for mpi in Mpi::ALL {
            let key = mpi.name().replace(['-', '.'], "_");
            build = build
                .env(format!("MPI_INCLUDE_{key}"), mpi.include_flags().join(" "))
                .env(format!("MPI_LINK_{key}"), mpi.link_flags().join(" "));
        }
        build.run().assert_success();
        stage
    }

    /// Runs the case's `setup` and then `line`, in one shell.
    pub fn command(&self, case: &Case, line: &str) -> Cmd {
        let command = self.shell(
            case,
            &format!("set -e; ulimit -c 0\n{}\nset +e\n{line}", case.setup()),
        );
        match &self.lab {
            Some(lab) => lab.on(case.host(), command),
            None => command,
        }
    }

    fn shell(&self, case: &Case, script: &str) -> Cmd {
        let command = bash(script)
            .current_dir(&self.folder)
            .env("MPIDOCTOR", MPIDOCTOR)
            .env("FIXTURES", repo("fixtures"))
            .env("STACKS", stacks());
        match case.mpi() {
            // Not MPI_PREFIX and the like: mpidoctor would take those for settings of the MPI.
            Some(mpi) => command
                .mpi(mpi)
                .env("STACK", mpi.name())
                .env("PREFIX", mpi.prefix())
                .env("MPIRUN", mpi.launch_words().join(" ")),
            None => command,
        }
    }
}
