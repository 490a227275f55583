//! Puts a launch line together again, with other programs or other options.

use super::{
    LaunchLine, LaunchOption, LaunchedProgram, LauncherKind, OptionRole, Wrapper, WrapperKind,
    assignment,
};
use crate::facts::environment::EnvChange;

/// Variables that redirect a launcher's input or output as its options do.
pub const REDIRECTING_VARIABLES: &[&str] = &[
    "SLURM_STDINMODE",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
    "SRUN_INPUT",
    "SRUN_OUTPUT",
    "SRUN_ERROR",
    "OMPI_MCA_orte_output_filename",
    "OMPI_MCA_orte_xml_file",
    "OMPI_MCA_orte_xml_output",
    "OMPI_MCA_orte_xterm",
    "OMPI_MCA_iof_base_redirect_app_stderr_to_stdout",
    "PALS_PROCINFO_FILE",
];

/// A line that starts other programs than the user's, and writes to none of the user's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RebuiltLine {
    /// To be run without [`REDIRECTING_VARIABLES`].
    pub words: Vec<String>,
    /// For srun's `--multi-prog`: the text to write first to the scratch file that `words` names.
    pub program_file: Option<String>,
}

/// The program runs in a container, where a file of this host may not exist and an entry point may start the program.
#[derive(Debug, thiserror::Error)]
#[error("{program} runs in a container ({container})")]
pub struct InContainer {
    pub program: String,
    pub container: String,
}

impl LaunchLine {
    /// The line with `replace(index, program)` in the place of each program and its arguments.
    ///
    /// Wrappers stay. Redirections, profilers and debuggers go.
    pub fn with_programs(
        &self,
        scratch_file: &str,
        mut replace: impl FnMut(usize, &LaunchedProgram) -> Vec<String>,
    ) -> Result<RebuiltLine, InContainer> {
        let mut words = harmless_wrappers(&self.prefix);
        words.extend(self.launcher.iter().cloned());
        // `flux submit` returns at once and shows no output.
        if let (LauncherKind::Flux, Some(verb)) = (self.kind, words.last_mut()) {
            *verb = "run".into();
        }
        let mut program_file = None::<String>;
        for (index, program) in self.programs.iter().enumerate() {
            if let Some(container) = self.container_of(program) {
                return Err(InContainer {
                    program: program.program.clone(),
                    container,
                });
            }
            if index > 0 && program.task_ranks.is_none() {
                words.push(":".into());
            }
            words.extend(harmless_options(&program.options));
            let mut command = harmless_wrappers(&program.wrappers);
            command.extend(replace(index, program));
            match &program.task_ranks {
                None => words.extend(command),
                Some(ranks) => {
                    let quoted: Vec<String> =
                        command.iter().map(|word| multi_prog_word(word)).collect();
                    program_file
                        .get_or_insert_default()
                        .push_str(&format!("{ranks} {}\n", quoted.join(" ")));
                }
            }
        }
        if program_file.is_some() {
            words.extend(["--multi-prog".into(), scratch_file.into()]);
        }
        Ok(RebuiltLine {
            words,
            program_file,
        })
    }
}

/// srun expands `%t` and `%o` and splits at spaces, but not between single quotes.
fn multi_prog_word(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-=:,+".contains(c);
    if !word.is_empty() && word.chars().all(plain) || word.contains("%t") || word.contains("%o") {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

fn redirects(variable: &EnvChange) -> bool {
    REDIRECTING_VARIABLES.contains(&variable.name.as_str())
}

fn harmless_options(options: &[LaunchOption]) -> impl Iterator<Item = String> {
    options
        .iter()
        .filter(|option| {
            !matches!(
                option.role,
                OptionRole::Redirection | OptionRole::ProgramFile
            )
        })
        .filter(|option| {
            option.role == OptionRole::Export || !option.variables.iter().any(redirects)
        })
        .flat_map(|option| option.words.iter().cloned())
}

fn harmless_wrappers(wrappers: &[Wrapper]) -> Vec<String> {
    let mut words = Vec::new();
    // `time` is a word of the shell on hosts that have no such program, and has nothing to tell about a probe.
    for wrapper in wrappers
        .iter()
        .filter(|wrapper| wrapper.kind != WrapperKind::Tool && wrapper.command != "time")
    {
        let harmless =
            |word: &&String| !assignment(word).is_some_and(|variable| redirects(&variable));
        words.push(wrapper.command.clone());
        words.extend(harmless_options(&wrapper.options));
        words.extend(wrapper.operands.iter().filter(harmless).cloned());
    }
    words
}
