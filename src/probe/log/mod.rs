//! Reading logs.

use crate::facts::Facts;
use crate::rules::Catalogue;

/// Matches what the ranks printed in `facts.live`, and adds that to `facts.logs`.
pub fn scan_live_output(_facts: &mut Facts, _catalogue: &Catalogue) {}
