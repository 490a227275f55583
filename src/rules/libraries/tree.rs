//! The libraries as a tree: each under the one that asked for it first.

use crate::diagnosis::TreeRow;
use crate::facts::libraries::{Libraries, LibraryId, PROGRAM};

pub fn rows(libraries: &Libraries) -> Vec<TreeRow> {
    let row = |(id, depth): (LibraryId, usize)| {
        let library = &libraries[id];
        let rule = libraries.describe(library.found_by);
        let note = match &library.problem {
            _ if id == PROGRAM => library.shown(),
            Some(problem) => format!("{} {problem}", library.shown()),
            None if library.is_loaded() => format!("{} ({rule})", library.shown()),
            None => rule,
        };
        TreeRow {
            depth,
            label: libraries.short_name(id),
            note,
            is_fault: !library.is_loaded() && !library.is_plugin_stage(),
        }
    };
    depth_first(libraries).into_iter().map(row).collect()
}

/// Each library with its depth.
pub fn depth_first(libraries: &Libraries) -> Vec<(LibraryId, usize)> {
    let mut children = vec![Vec::new(); libraries.all.len()];
    for (id, library) in libraries.iter().skip(1) {
        children[library
            .needed_by
            .filter(|&parent| parent < id)
            .unwrap_or(PROGRAM)]
        .push(id);
    }
    let mut order = Vec::new();
    let mut waiting = Vec::from_iter((!children.is_empty()).then_some((PROGRAM, 0)));
    while let Some((id, depth)) = waiting.pop() {
        order.push((id, depth));
        waiting.extend(children[id].iter().rev().map(|&child| (child, depth + 1)));
    }
    order
}
