//! Causes read from logs.

use super::Catalogue;
use crate::diagnosis::Diagnosis;
use crate::facts::Facts;

pub fn judge(_facts: &Facts, _catalogue: &Catalogue, _out: &mut Diagnosis) {}
