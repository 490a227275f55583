//! The MPI's Fortran modules.

use super::loader::Files;
use crate::facts::Facts;
use crate::facts::fortran::Fortran;

pub fn gather(_facts: &Facts, _files: &Files) -> Fortran {
    Fortran::default()
}
