//! The setting that chose a library, and the changes that would choose another.

use crate::diagnosis::Fix;
use crate::facts::environment::EnvChange;
use crate::facts::libraries::{FoundBy, LibraryId};
use crate::facts::{Facts, FilePath};

const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// A sentence that names the setting, unless the system's own search chose it.
pub fn chosen_by(facts: &Facts, id: LibraryId) -> Option<String> {
    let (libraries, library) = (&facts.libraries, &facts.libraries[id]);
    let folder = library.path.as_ref()?.folder().tidy();
    Some(match library.found_by {
        _ if library.is_preloaded() => "LD_PRELOAD loads it ahead of every other copy.".into(),
        FoundBy::LibraryPath if folder.as_os_str().is_empty() => {
            "An empty entry in LD_LIBRARY_PATH, which means the current folder, chose it.".into()
        }
        FoundBy::LibraryPath => format!("The entry {folder} in LD_LIBRARY_PATH chose it."),
        FoundBy::Rpath(owner) => format!(
            "The RPATH of {} chose it, and LD_LIBRARY_PATH cannot override an RPATH.",
            libraries.short_name(owner)
        ),
        _ => return None,
    })
}

/// Ways to load `better` in place of a library, the least invasive first. They share one folder.
pub fn fixes(facts: &Facts, id: LibraryId, better: &[FilePath]) -> Vec<Fix> {
    let library = &facts.libraries[id];
    match library.found_by {
        _ if library.is_preloaded() => Vec::from_iter(withdrawal(facts, id)),
        FoundBy::Rpath(_) | FoundBy::Path => Vec::from_iter(preload(better)),
        _ => {
            let mut fixes: Vec<_> = better
                .first()
                .map(put_first)
                .into_iter()
                .chain(withdrawal(facts, id))
                .collect();
            // The system's folder in front would displace the libraries of every module.
            if better
                .first()
                .is_some_and(|copy| SYSTEM_FOLDERS.iter().any(|folder| copy.starts_with(folder)))
            {
                fixes.reverse();
            }
            fixes
        }
    }
}

pub fn put_first(copy: &FilePath) -> Fix {
    let text = format!(
        "Put the folder of the right {} first in LD_LIBRARY_PATH",
        copy.name()
    );
    Fix::environment(
        text,
        [EnvChange::prepend("LD_LIBRARY_PATH", copy.folder().tidy())],
    )
}

pub fn preload(copies: &[FilePath]) -> Option<Fix> {
    let list: Vec<_> = copies.iter().map(|copy| copy.tidy().to_string()).collect();
    let text = format!("Preload the right {}", copies.first()?.name());
    Some(Fix::environment(
        text,
        [EnvChange::prepend("LD_PRELOAD", list.join(":"))],
    ))
}

/// Takes back the entry of LD_LIBRARY_PATH or LD_PRELOAD that chose a library.
pub fn withdrawal(facts: &Facts, id: LibraryId) -> Option<Fix> {
    let library = &facts.libraries[id];
    let folder = library.path.as_ref()?.folder();
    if library.is_preloaded() {
        // The parts of one package are preloaded together.
        let change = without_preloads(facts, |entry| {
            entry == library.name || FilePath::from(entry).folder() == folder
        });
        return Some(Fix::environment(
            format!("Take {} out of LD_PRELOAD", library.name),
            [change],
        ));
    }
    let is_entry = |entry: &str| FilePath::from(entry) == folder;
    let is_listed = facts
        .environment
        .get("LD_LIBRARY_PATH")?
        .split(':')
        .any(is_entry);
    let shown = if folder.as_os_str().is_empty() {
        "the empty entry".into()
    } else {
        folder.to_string()
    };
    (library.found_by == FoundBy::LibraryPath && is_listed).then(|| {
        Fix::environment(
            format!("Take {shown} out of LD_LIBRARY_PATH"),
            [facts
                .environment
                .without_entries("LD_LIBRARY_PATH", is_entry)],
        )
    })
}

pub fn preloads(facts: &Facts) -> impl Iterator<Item = &str> {
    let list = facts.environment.get("LD_PRELOAD").unwrap_or_default();
    list.split([' ', ':']).filter(|entry| !entry.is_empty())
}

pub fn without_preloads(facts: &Facts, is_unwanted: impl Fn(&str) -> bool) -> EnvChange {
    let kept: Vec<_> = preloads(facts)
        .filter(|entry| !is_unwanted(entry))
        .collect();
    if kept.is_empty() {
        EnvChange::unset("LD_PRELOAD")
    } else {
        EnvChange::set("LD_PRELOAD", kept.join(":"))
    }
}
