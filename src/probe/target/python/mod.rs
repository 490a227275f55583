//! The extension modules that a Python program would load, worked out from its files.

mod imports;
mod modules;
mod mpi4py;
mod search_path;

use crate::facts::FilePath;
use crate::facts::target::{Python, Target};
use crate::probe::Subject;
use modules::Importer;
use search_path::Installation;

/// What is examined when no script says what it imports.
const USUAL: [&str; 7] = [
    "mpi4py.MPI",
    "numpy",
    "h5py",
    "petsc4py.PETSc",
    "slepc4py.SLEPc",
    "netCDF4",
    "adios2",
];

/// `python`, `python3`, `python3.13t`.
pub fn is_interpreter(name: &str) -> bool {
    name.strip_prefix("python").is_some_and(|version| {
        version
            .chars()
            .all(|letter| letter.is_ascii_digit() || ".tdm".contains(letter))
    })
}

/// The script that a command runs, if its file's name is that of a Python.
pub fn python_script<'a>(name: &str, arguments: &'a [String]) -> Option<&'a str> {
    CommandLine::parse(arguments)
        .script
        .filter(|_| is_interpreter(name))
}

#[derive(Debug, Default, PartialEq)]
struct CommandLine<'a> {
    /// The single-letter switches, such as `I` and `s`.
    switches: String,
    modules: Vec<&'a str>,
    code: Option<&'a str>,
    script: Option<&'a str>,
}

impl<'a> CommandLine<'a> {
    fn parse(arguments: &'a [String]) -> Self {
        let mut line = Self::default();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let Some(letters) = word.strip_prefix('-') else {
                line.script = Some(word);
                break;
            };
            let at = letters
                .find(['c', 'm', 'W', 'X'])
                .filter(|_| !letters.starts_with('-'));
            line.switches
                .push_str(&letters[..at.unwrap_or(letters.len())]);
            let Some(at) = at else { continue };
            let value = Some(&letters[at + 1..])
                .filter(|joined| !joined.is_empty())
                .or_else(|| words.next());
            match &letters[at..=at] {
                "c" => line.code = value,
                "m" => line.modules.extend(value),
                _ => continue,
            }
            // These modules run the rest of the line.
            if !matches!(
                value,
                Some("mpi4py" | "mpi4py.run" | "mpi4py.futures" | "cProfile")
            ) {
                break;
            }
        }
        line
    }
}

/// `subject.arguments` are the interpreter's.
pub fn examine(
    interpreter: &FilePath,
    subject: &Subject,
    target: &mut Target,
) -> crate::error::Result<()> {
    let line = CommandLine::parse(&subject.arguments);
    let script = line.script.map(|name| subject.directory.child(name));
    let script = script
        .map(|path| {
            path.canonicalize()
                .map(FilePath::from)
                .map_err(|error| crate::error::Error::io(&path, &error))
        })
        .transpose()?;
    let first_folder = script
        .as_ref()
        .map_or_else(|| subject.directory.clone(), FilePath::folder);
    let installation = Installation::find(interpreter, subject, &first_folder, &line.switches);

    let mut importer = Importer::new(&installation, subject);
    line.modules
        .iter()
        .for_each(|module| importer.run_module(module));
    line.code
        .iter()
        .for_each(|code| importer.run_code(code, &first_folder));
    script.iter().for_each(|script| importer.run_script(script));
    let runs = line
        .script
        .or(line.modules.last().copied())
        .or(line.code.map(|_| "-c"));
    let imports_mpi4py = importer.was_asked_for("mpi4py");
    if runs.is_none() {
        USUAL.iter().for_each(|module| importer.import(module));
        importer.add_loose_mpi_modules();
    } else if imports_mpi4py || importer.extensions.is_empty() {
        importer.import(USUAL[0]);
    }

    let lacks_mpi4py = imports_mpi4py
        && !importer.packages.iter().any(|name| name == "mpi4py")
        && importer.mpi_choice.is_none();
    target.python = Some(Python {
        version: installation.version.clone(),
        runs: runs.map(Into::into),
        lacks_mpi4py_in: lacks_mpi4py.then(|| installation.folders.clone()),
        packages: importer.packages,
        mpi_choice: importer.mpi_choice,
        is_truncated: importer.is_truncated,
    });
    target.extensions = importer.extensions;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::CommandLine;

    #[test]
    fn the_script_is_found_among_options() {
        let words = |line: &str| line.split(' ').map(String::from).collect::<Vec<_>>();
        let through_mpi4py = words("-Is -W error -Xdev -m mpi4py run.py -m x");
        let expected = CommandLine {
            switches: "Is".into(),
            modules: vec!["mpi4py"],
            code: None,
            script: Some("run.py"),
        };
        assert_eq!(CommandLine::parse(&through_mpi4py), expected);
        let module = words("-umsolver input.txt");
        let expected = CommandLine {
            switches: "u".into(),
            modules: vec!["solver"],
            ..CommandLine::default()
        };
        assert_eq!(CommandLine::parse(&module), expected);
    }
}
