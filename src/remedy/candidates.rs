//! Fixes made from the other copies of a library that can be found on this system.

use crate::diagnosis::{Finding, Fix};
use crate::facts::Facts;
use crate::facts::libraries::FoundBy;
use crate::probe::library_copies;
use crate::rules::libraries::wrong_copy;

pub fn other_copies(facts: &Facts, finding: &Finding) -> Vec<Fix> {
    if finding.wants.is_empty() {
        return Vec::new();
    }
    let libraries = &facts.libraries;
    let fix = |copy: library_copies::Copy| {
        let loaded = libraries
            .iter()
            .find(|&(id, _)| libraries.short_name(id) == copy.path.name())
            .map(|(_, library)| library);
        // LD_LIBRARY_PATH comes after an RPATH, and LD_PRELOAD before everything.
        let mut fix = match loaded.map(|library| library.found_by) {
            Some(FoundBy::Rpath(_) | FoundBy::Path) => {
                wrong_copy::preload(std::slice::from_ref(&copy.path))?
            }
            _ => wrong_copy::put_first(&copy.path),
        };
        if let Some(module) = copy.module {
            fix.text += &format!("; `module load {module}` does that too");
        }
        Some(fix)
    };
    library_copies::find(facts, &finding.wants)
        .into_iter()
        .filter_map(fix)
        .collect()
}
