//! Launchers and launch lines.

use super::Subject;
use super::loader::Files;
use crate::facts::Facts;
use crate::facts::launch::Launch;

pub fn gather(_subject: &Subject, _facts: &Facts, _files: &Files) -> Launch {
    Launch::default()
}
