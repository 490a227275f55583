//! Settings in variables and parameter files.

use super::loader::Files;
use crate::facts::Facts;
use crate::facts::settings::Settings;

pub fn gather(_facts: &Facts, _files: &Files) -> Settings {
    Settings::default()
}

/// Runs once the plugins, which `gather` helps to find, are in `facts` and `files`.
pub fn complete(_facts: &mut Facts, _files: &Files) {}
