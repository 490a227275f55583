//! A symbol or a symbol version that no loaded library provides.

use std::collections::BTreeMap;

use super::wrong_copy;
use crate::diagnosis::{Diagnosis, Finding, Fix, Severity};
use crate::facts::libraries::{
    FoundBy, LibraryId, LoadStage, MissingSymbol, MissingVersion, PROGRAM,
};
use crate::facts::program::ProgramKind;
use crate::facts::{Facts, Version};
use crate::rules::ids;
use crate::text::some_of;

const MOST_FINDINGS: usize = 10;

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let linked = || {
        facts
            .libraries
            .iter()
            .filter(|(_, library)| !library.is_plugin_stage())
    };
    let mut by_provider = BTreeMap::<_, Vec<_>>::new();
    for (id, version) in linked().flat_map(|(id, library)| {
        library
            .missing_versions
            .iter()
            .map(move |version| (id, version))
    }) {
        by_provider
            .entry(version.provider)
            .or_default()
            .push((id, version));
    }
    for (provider, versions) in by_provider.into_iter().take(MOST_FINDINGS) {
        out.add(missing_version(facts, provider, &versions));
    }
    // With a library missing, so are all its symbols.
    let absent: Vec<_> = linked()
        .filter(|(_, library)| !library.is_loaded() && !library.is_preloaded())
        .collect();
    if absent.is_empty() {
        let findings = linked().filter_map(|(id, _)| missing_symbols(facts, id));
        out.findings.extend(findings.take(MOST_FINDINGS));
    } else {
        out.skip("symbols", "a library does not load");
    }
}

fn missing_version(
    facts: &Facts,
    provider: LibraryId,
    versions: &[(LibraryId, &MissingVersion)],
) -> Finding {
    let libraries = &facts.libraries;
    let number = |name: &str| {
        Version::parse(name.trim_start_matches(|letter: char| !letter.is_ascii_digit()))
    };
    let newest = versions.iter().max_by_key(|(_, missing)| {
        (
            !missing.version.starts_with("CXXABI"),
            number(&missing.version),
        )
    });
    let &(user, missing) = newest.unwrap_or(&versions[0]);
    let (name, version) = (libraries.short_name(provider), &missing.version);
    let has = missing
        .newest
        .as_ref()
        .map(|newest| format!(", and this copy ends at {newest}"))
        .unwrap_or_default();
    let finding = Finding::new(ids::SYMBOL_VERSION_MISSING)
        .title(format!("{name} lacks version {version}"))
        .about(&name)
        .evidence(format!(
            "{} needs {version}{has}:",
            libraries.short_name(user)
        ))
        .evidence(libraries.origin(provider))
        .more_evidence(wrong_copy::chosen_by(facts, provider));
    if version.starts_with("GLIBC_") {
        let advice = "Rebuild on this system or on one with an older glibc, or run it in a container; glibc cannot be swapped through LD_LIBRARY_PATH";
        return finding
            .fixes(wrong_copy::withdrawal(facts, provider))
            .fix(Fix::rebuild(advice));
    }
    let is_compiler_runtime =
        ["libstdc++", "libgcc_s", "libgfortran", "libgomp"].contains(&libraries[provider].stem());
    let advice = if is_compiler_runtime {
        format!(
            "Load the gcc module that it was built with, or put that compiler's newer {name} first in LD_LIBRARY_PATH"
        )
    } else {
        format!("Put the {name} that it was built with first in LD_LIBRARY_PATH")
    };
    finding
        .more_evidence(
            missing
                .found_in
                .iter()
                .map(|path| format!("It shadows {}, which has that version.", path.tidy())),
        )
        .wants([name.clone()])
        .fixes(wrong_copy::fixes(
            facts,
            provider,
            missing.found_in.as_slice(),
        ))
        .fixes(
            missing
                .found_in
                .is_none()
                .then(|| Fix::environment(advice, [])),
        )
        .fix(Fix::rebuild(format!(
            "Rebuild {} against this {name}, or link it with -Wl,-rpath to the right one",
            libraries.short_name(user)
        )))
}

fn missing_symbols(facts: &Facts, id: LibraryId) -> Option<Finding> {
    let libraries = &facts.libraries;
    let is_library = facts
        .program
        .as_ref()
        .is_some_and(|program| program.kind == ProgramKind::SharedLibrary);
    // The interpreter that opens an extension module defines these.
    let is_from_host = |symbol: &&MissingSymbol| {
        is_library && symbol.name.trim_start_matches('_').starts_with("Py")
    };
    let symbols: Vec<_> = libraries[id]
        .missing_symbols
        .iter()
        .filter(|symbol| !is_from_host(symbol))
        .collect();
    let first = symbols
        .iter()
        .find(|symbol| symbol.expected_in.is_some())
        .or(symbols.first())?;
    let suspect = suspect(facts, id, first);
    let when = if symbols.iter().all(|symbol| symbol.lazy) {
        "at its first call"
    } else {
        "as it loads"
    };
    let name = |symbol: &&MissingSymbol| {
        symbol.version.as_ref().map_or_else(
            || symbol.name.clone(),
            |version| format!("{}@{version}", symbol.name),
        )
    };
    let mut finding = Finding::new(ids::SYMBOL_MISSING)
        .title(format!("No library defines {}", first.name))
        .about(libraries.short_name(id))
        .evidence(format!(
            "{} imports {}, and will stop with \"undefined symbol\" {when}.",
            libraries.chain(id),
            some_of(symbols.iter().map(name), 4)
        ));
    if let Some(suspect) = suspect {
        finding = finding
            .evidence(format!("It belongs in {}", libraries.origin(suspect)))
            .more_evidence(wrong_copy::chosen_by(facts, suspect))
            .more_evidence(
                first
                    .found_in
                    .iter()
                    .map(|path| format!("That copy shadows {}, which has it.", path.tidy())),
            )
            .fixes(wrong_copy::fixes(facts, suspect, first.found_in.as_slice()));
    } else if is_library && id == PROGRAM && symbols.iter().all(|symbol| symbol.version.is_none()) {
        finding = finding
            .severity(Severity::Note)
            .evidence("That is no fault if the program that loads this library defines them.");
    } else if libraries[id].stage == LoadStage::Extension
        && symbols.iter().all(|symbol| symbol.lazy)
    {
        finding = finding.severity(Severity::Warning);
    }
    let needs = libraries[id]
        .needs
        .iter()
        .copied()
        .filter(|&need| libraries[need].stem() != "libc");
    let wanted: Vec<_> = suspect.map_or_else(|| needs.take(8).collect(), |suspect| vec![suspect]);
    let rebuild = format!(
        "Rebuild {} against the libraries that are loaded here, or load the modules that it was built with",
        libraries.short_name(id)
    );
    Some(
        finding
            .wants(wanted.into_iter().map(|need| libraries.short_name(need)))
            .fix(Fix::rebuild(rebuild)),
    )
}

/// The library that should have had the symbol: by its version or another copy, by its name
/// (`ucs_` is libucs), or as the only one that the environment chose.
pub(in crate::rules) fn suspect(
    facts: &Facts,
    importer: LibraryId,
    symbol: &MissingSymbol,
) -> Option<LibraryId> {
    let libraries = &facts.libraries;
    let prefix = symbol
        .name
        .split('_')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let stem = match prefix.as_str() {
        "fi" => "libfabric".into(),
        "opal" => "libopen-pal".into(),
        "orte" => "libopen-rte".into(),
        prefix => format!("lib{prefix}"),
    };
    let is_chosen = |&need: &LibraryId| {
        matches!(
            libraries[need].found_by,
            FoundBy::LibraryPath | FoundBy::Preload
        )
    };
    let mut chosen = libraries[importer].needs.iter().copied().filter(is_chosen);
    let only_chosen = chosen.next().filter(|_| chosen.next().is_none());
    symbol
        .expected_in
        .or_else(|| {
            libraries
                .find(&stem)
                .map(|(id, _)| id)
                .filter(|&id| id != importer)
        })
        .or(only_chosen)
}
