//! Building test programs with a few lines of shell.

use super::{Cmd, Mpi, bash, repo, stacks};

/// Runs `script` with the functions of fixtures/faults/helpers.sh, which compile against `mpi`.
pub fn build_script(mpi: Option<Mpi>, script: &str) -> Cmd {
    let prelude = r#"set -euo pipefail; umask 022; source "$FIXTURES/faults/helpers.sh""#;
    let mut command = bash(format!("{prelude}\n{script}"))
        .env("FIXTURES", repo("fixtures"))
        .env("STACKS", stacks());
    for mpi in Mpi::ALL {
        let key = mpi.name().replace(['-', '.'], "_");
        command = command
            .env(format!("MPI_INCLUDE_{key}"), mpi.include_flags().join(" "))
            .env(format!("MPI_LINK_{key}"), mpi.link_flags().join(" "));
    }
    match mpi {
        Some(mpi) => command.mpi(mpi).envs(mpi.shell_variables()),
        None => command,
    }
}
