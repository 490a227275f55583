//! A site's changes to the catalogue.

use crate::diagnosis::Finding;

#[derive(Debug, Clone, Default)]
pub struct Overrides {}

impl Overrides {
    /// Gives a finding the site's severity and advice.
    pub fn apply(&self, _finding: &mut Finding) {}
}
