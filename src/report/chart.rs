//! Charts as compact text.

use super::Style;
use crate::diagnosis::Body;

/// Curves or a heat map.
pub fn lines(_body: &Body, _style: Style) -> Vec<String> {
    Vec::new()
}
