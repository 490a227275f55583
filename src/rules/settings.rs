//! Faulty settings.

use crate::diagnosis::Diagnosis;
use crate::facts::Facts;

pub fn judge(_facts: &Facts, _out: &mut Diagnosis) {}
