//! Turns `check -- LINE` and `check job.sbatch` into the programs to examine.

use crate::diagnosis::Diagnosis;
use crate::error::{Error, Result};
use crate::facts::launch::{LaunchLine, ScriptFault, WrapperKind};
use crate::probe::launcher::script::{has_directives, read_script};
use crate::probe::launcher::{
    LineError, Surroundings, opaque_wrapper, parse_line, prefix_of, starts_with_launcher,
};
use crate::probe::{Subject, system};
use crate::{rules, text};

/// Each is a whole examination, with a live test.
const MOST_SUBJECTS: usize = 8;
const LONGEST_SCRIPT: u64 = 4 << 20;

#[derive(Default)]
pub struct JobInput {
    /// There may be none, as when the program is in a container.
    pub subjects: Vec<Subject>,
    /// What is known before any of them is examined.
    pub diagnosis: Diagnosis,
}

/// Reads the words after `check`: a program with its arguments, a launch line or a batch script.
/// `program` is `--program`; `base` gives the environment, the folder and the request.
pub fn read(words: &[String], program: Option<&str>, base: &Subject) -> Result<JobInput> {
    let around = Surroundings::of(base);
    let (prefix, start, inner) = prefix_of(words, &around);
    let (first, arguments) = words[start..]
        .split_first()
        .ok_or_else(|| Error::new("name a program, a launch line or a batch script"))?;
    let mut input = JobInput::default();
    input.diagnosis.subject = first.clone();

    if !starts_with_launcher(&words[start..]) && input.add_script(first, program, base)? {
        return Ok(input);
    }
    match parse_line(words, program, &around) {
        Ok(line) => {
            let programs = line.programs.iter().map(|program| &program.program);
            input.diagnosis.subject = text::some_of(programs, 3);
            input.add_line(&line, &around, base);
        }
        Err(LineError::UnknownLauncher(_))
            if !starts_with_launcher(&words[start..])
                && !inner.seems_to_launch(first, arguments) =>
        {
            match prefix
                .iter()
                .find(|wrapper| wrapper.kind == WrapperKind::Container)
            {
                Some(container) => input.skip_container(first, &container.command),
                None => input.subjects.push(Subject {
                    program: first.clone(),
                    arguments: arguments.to_vec(),
                    environment: inner.environment,
                    ..base.clone()
                }),
            }
        }
        Err(error) => return Err(Error::new(error.to_string())),
    }
    input.diagnosis.incomplete = input.subjects.is_empty();
    Ok(input)
}

impl JobInput {
    /// Takes the file if it is a batch script: one with a scheduler's directives or with launch lines.
    fn add_script(&mut self, name: &str, program: Option<&str>, base: &Subject) -> Result<bool> {
        let around = Surroundings::of(base);
        let path = around.path_of(name);
        // Programs are the common case, and are told by their first bytes.
        if !system::read_start(&path, 8)
            .is_ok_and(|start| !start.contains(&0) && !start.starts_with(b"\x7fELF"))
        {
            return Ok(false);
        }
        let bytes =
            system::read_start(&path, LONGEST_SCRIPT).map_err(|error| Error::io(name, &error))?;
        let text = text::from_bytes(&bytes);
        let interpreter = text
            .lines()
            .next()
            .filter(|line| line.starts_with("#!"))
            .unwrap_or("sh");
        let is_shell = !name.ends_with(".py")
            && interpreter
                .split_whitespace()
                .any(|word| word.ends_with("sh"));
        let names_launcher = || {
            text.split(|c: char| c.is_whitespace() || "=\"'".contains(c))
                .any(|word| word == "flux" || starts_with_launcher(&[word.to_owned()]))
        };
        let is_job = has_directives(&text);
        if !is_shell || !is_job && !names_launcher() {
            return Ok(false);
        }
        let read = |around: &Surroundings| {
            read_script(name, &text, around, program, base.request.files_only)
        };
        let (mut launches, mut notes) = read(&around);
        // A script that is checked from elsewhere is most likely submitted from its own folder.
        let misses_program = |faults: &[ScriptFault]| {
            faults
                .iter()
                .any(|fault| matches!(fault, ScriptFault::ProgramMissing { .. }))
        };
        if misses_program(&notes.faults) && path.folder() != around.directory {
            let beside = read(&Surroundings {
                directory: path.folder(),
                ..around.clone()
            });
            if !misses_program(&beside.1.faults) {
                (launches, notes) = beside;
                self.diagnosis.skip(
                    name,
                    format!(
                        "judged as if submitted from {}: its program is not found from here",
                        path.folder()
                    ),
                );
            }
        }
        let has_launch_line = !launches.is_empty()
            || misses_program(&notes.faults)
            || notes
                .unresolved
                .iter()
                .any(|line| line.why.contains("launch line"));
        if !is_job && !has_launch_line {
            return Ok(false);
        }
        rules::launch::judge_script(&notes, &mut self.diagnosis);
        for launch in &launches {
            self.add_line(&launch.line, &launch.around, base);
        }
        if !has_launch_line {
            self.diagnosis
                .skip(name, "no launch line of an MPI program was found in it");
        }
        self.diagnosis.incomplete = self.subjects.is_empty();
        Ok(true)
    }

    fn add_line(&mut self, line: &LaunchLine, around: &Surroundings, base: &Subject) {
        for program in &line.programs {
            let is_repeat = line
                .program(&program.program)
                .is_some_and(|first| !std::ptr::eq(first, program));
            if let Some(container) = line.container_of(program) {
                self.skip_container(&program.program, &container);
            } else if self.subjects.len() >= MOST_SUBJECTS {
                self.diagnosis.skip(
                    text::shell_line(&line.words),
                    format!("only the first {MOST_SUBJECTS} programs are examined"),
                );
            } else if !is_repeat {
                let start = around.entered(line.working_directory_of(program));
                // Launchers look in the working directory too, which a shell does not.
                let is_only_here = start.find_on_path(&program.program).is_none()
                    && start.find_command(&program.program).is_some();
                let subject = Subject {
                    program: if is_only_here {
                        format!("./{}", program.program)
                    } else {
                        program.program.clone()
                    },
                    arguments: program.arguments.clone(),
                    environment: start.environment,
                    directory: start.directory,
                    request: base.request.clone(),
                    line: Some(line.clone()),
                };
                match opaque_wrapper(&subject) {
                    Some(wrapper) => self.diagnosis.skip(&program.program, format!("only running {wrapper} would tell which libraries it finds; `mpidoctor preflight` does")),
                    None => self.subjects.push(subject),
                }
            }
        }
    }

    fn skip_container(&mut self, program: &str, container: &str) {
        let why = format!(
            "it runs in a container ({container}), whose files are not this host's; run `mpidoctor check` inside it"
        );
        self.diagnosis.skip(program, why);
    }
}
