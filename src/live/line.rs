//! A user's launch line as a command, with other words in the place of each program.

use std::io::Write;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::facts::Environment;
use crate::facts::launch::{LaunchLine, LaunchedProgram, LauncherKind, REDIRECTING_VARIABLES};
use crate::probe::system;
use crate::text;

/// The file, which stands in for srun's `--multi-prog`, must outlive the launch.
pub fn command(
    line: &LaunchLine,
    mut environment: Environment,
    replace: impl Fn(&LaunchedProgram) -> Vec<String>,
) -> Result<(Command, Option<NamedTempFile>)> {
    let has_program_file = line
        .programs
        .iter()
        .any(|program| program.task_ranks.is_some());
    let file = has_program_file.then(NamedTempFile::new).transpose();
    let mut file = file.map_err(|error| Error::io(std::env::temp_dir(), &error))?;
    let name = file
        .as_ref()
        .map(|file| text::from_os(file.path()))
        .unwrap_or_default();
    let rebuilt = line
        .with_programs(&name, |_, program| replace(program))
        .map_err(|error| Error::new(error.to_string()))?;
    if let Some((file, lines)) = file.as_mut().zip(rebuilt.program_file) {
        file.write_all(&text::to_bytes(&lines))
            .map_err(|error| Error::io(&name, &error))?;
    }

    environment.retain(|name, _| !REDIRECTING_VARIABLES.contains(&name));
    if line.kind == LauncherKind::OpenMpi {
        super::local::keep_reporting(&mut environment);
    }
    let mut command = system::command(text::to_os(&rebuilt.words[0]), &environment);
    command.args(rebuilt.words[1..].iter().map(|word| text::to_os(word)));
    Ok((command, file))
}
