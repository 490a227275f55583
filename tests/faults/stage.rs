//! The place where a scenario is built and run: a scratch copy of its folder, and perhaps a Slurm lab.

use std::path::Path;

use crate::scenario::{Case, Scenario};
use crate::support::{Cmd, MPIDOCTOR, Scratch, SlurmLab, bash, build_script, repo, stacks};

pub struct Stage {
    // Dropped first, so that no job outlives its files.
    lab: Option<SlurmLab>,
    pub folder: Scratch,
}

impl Stage {
    /// Copies the scenario's folder and runs its `build.sh` there; without one, `./app` is the hello program.
    pub fn build(source: &Path, scenario: &Scenario) -> Self {
        let folder = Scratch::new();
        let script =
            r#"cp -R "$1"/. .; if [[ -f build.sh ]]; then source ./build.sh; else hello app; fi"#;
        let build = build_script(scenario.fault.mpi(), script).arg(source);
        build
            .env("MPIDOCTOR", MPIDOCTOR)
            .current_dir(&folder)
            .run()
            .assert_success();
        Self {
            lab: scenario.slurm.map(SlurmLab::up),
            folder,
        }
    }

    /// Runs the case's `setup` and then `line`, in one shell.
    pub fn command(&self, case: &Case, line: &str) -> Cmd {
        let mut command = bash(format!(
            "set -e; ulimit -c 0\n{}\nset +e\n{line}",
            case.setup()
        ))
        .current_dir(&self.folder)
        .env("MPIDOCTOR", MPIDOCTOR)
        .env("FIXTURES", repo("fixtures"))
        .env("STACKS", stacks());
        if let Some(mpi) = case.mpi() {
            command = command.mpi(mpi).envs(mpi.shell_variables());
        }
        match &self.lab {
            Some(lab) => lab.on(case.host(), command),
            None => command,
        }
    }
}
