//! The ELF file that would run.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FilePath, Version};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Program {
    /// As the user wrote it.
    pub given: String,
    pub path: FilePath,
    pub kind: ProgramKind,
    pub machine: Machine,
    /// The architecture of the host that read it.
    pub host_machine: Machine,
    pub interpreter: Option<Interpreter>,
    /// Compilers that left their name in it, such as `GCC 12.2.0`.
    pub compilers: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramKind {
    Dynamic,
    Static,
    SharedLibrary,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Machine {
    X86_64,
    Aarch64,
    Ppc64le,
    Other(u16),
}

/// The dynamic loader that the program names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Interpreter {
    pub path: FilePath,
    /// Why it cannot be run.
    pub problem: Option<String>,
    /// None for another C library.
    pub glibc: Option<Version>,
}

impl Program {
    pub fn is_foreign(&self) -> bool {
        self.machine != self.host_machine
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::X86_64 => out.pad("x86-64"),
            Self::Aarch64 => out.pad("aarch64"),
            Self::Ppc64le => out.pad("ppc64le"),
            Self::Other(code) => out.pad(goblin::elf::header::machine_to_str(*code)),
        }
    }
}
