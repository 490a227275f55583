//! From the name that the user gave to the ELF file to judge.

use super::{Subject, system};
use crate::error::{Error, Result};
use crate::facts::target::Target;

pub fn resolve(subject: &Subject) -> Result<Target> {
    let name = &subject.program;
    let here = subject.directory.child(name);
    let executable =
        match system::on_path(name, &subject.environment).filter(|_| !name.contains('/')) {
            Some(found) => found,
            None if name.contains('/') || here.exists() => here,
            None => return Err(Error::new(format!("{name}: no such file here or on PATH"))),
        };
    Ok(Target {
        executable,
        ..Target::default()
    })
}
