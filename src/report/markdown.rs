//! Not built yet.

use crate::diagnosis::Diagnosis;

pub fn render(_diagnosis: &Diagnosis) -> String {
    String::new()
}
