//! The import statements of Python source, found line by line.

use std::collections::HashMap;

/// How surely a statement runs when its file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    Always,
    /// In a `try`, or in the first branch of an `if` that imports anything.
    FirstChoice,
    InFunction,
    /// In a fallback, or only for a type checker.
    Seldom,
}

#[derive(Debug, PartialEq)]
pub struct Import {
    /// `a.b`, or `..b`. Of `from a import b, c` come `a`, `a.b` and `a.c`, since either may be a module.
    pub module: String,
    pub when: When,
}

pub fn imports(source: &str) -> Vec<Import> {
    let mut found = Vec::new();
    // The blocks that are open, each with the indentation of its first line.
    let mut blocks: Vec<(usize, When)> = Vec::new();
    // How many imports had been found when the last `if` at each indentation began.
    let mut found_at_if = HashMap::new();
    let mut lines = code_lines(source);
    while let Some(line) = lines.next() {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.is_empty() || code.starts_with([')', ']']) {
            continue;
        }
        blocks.truncate(
            blocks
                .iter()
                .take_while(|(start, _)| *start < indent)
                .count(),
        );
        let outer = blocks.last().map_or(When::Always, |&(_, when)| when);
        let opened = match code.split([' ', ':', '(']).next().unwrap_or_default() {
            "def" | "async" | "class" => Some(When::InFunction),
            "if" if code.contains("TYPE_CHECKING") => Some(When::Seldom),
            "if" if code.contains("__main__") => Some(When::InFunction),
            "if" => {
                found_at_if.insert(indent, found.len());
                Some(When::FirstChoice)
            }
            "try" => Some(When::FirstChoice),
            "elif" | "else" if found_at_if.get(&indent) == Some(&found.len()) => {
                Some(When::FirstChoice)
            }
            "elif" | "else" | "except" => Some(When::Seldom),
            _ => None,
        };
        blocks.extend(opened.map(|when| (indent, when.max(outer))));
        if opened.is_some() || !code.contains("import") {
            continue;
        }
        let mut statement = code.to_owned();
        while code.starts_with(['f', 'i'])
            && (statement.ends_with('\\')
                || statement.contains("import (") && !statement.contains(')'))
        {
            let Some(more) = lines.next().filter(|_| statement.len() < 1 << 14) else {
                break;
            };
            statement = format!("{} {more}", statement.trim_end_matches('\\'));
        }
        found.extend(statement.split(';').flat_map(modules).map(|module| Import {
            module,
            when: outer,
        }));
    }
    found
}

/// Lines without their comments, and without those inside a triple-quoted string.
fn code_lines(source: &str) -> impl Iterator<Item = &str> {
    let mut open: Option<&str> = None;
    source
        .trim_start_matches('\u{feff}')
        .split(['\n', '\r'])
        .filter(|line| !line.is_empty())
        .filter_map(move |line| {
            let is_code = open.is_none();
            let toggles =
                |quote: &&str| line.contains(&quote[..1]) && line.matches(*quote).count() % 2 == 1;
            open = match open {
                Some(quote) => Some(quote).filter(|quote| !toggles(quote)),
                None => ["\"\"\"", "'''"]
                    .into_iter()
                    .find(toggles)
                    .filter(|_| !line.trim_start().starts_with('#')),
            };
            is_code.then(|| line.split('#').next().unwrap_or(line).trim_end())
        })
}

fn modules(statement: &str) -> Vec<String> {
    let is_name = |name: &&str| {
        name.chars()
            .all(|letter| letter.is_alphanumeric() || "._".contains(letter))
    };
    let names = |list: &str| -> Vec<String> {
        let items = list.split(',').filter_map(|item| {
            item.trim_matches(['(', ')', ' ', '\t'])
                .split_whitespace()
                .next()
        });
        items.filter(is_name).map(Into::into).collect()
    };
    let statement = statement.trim();
    if let Some(list) = statement.strip_prefix("import ") {
        return names(list);
    }
    let Some((package, list)) = statement
        .strip_prefix("from ")
        .and_then(|rest| rest.split_once(" import"))
        .filter(|(package, _)| is_name(&package.trim()))
    else {
        return Vec::new();
    };
    let package = package.trim();
    let dot = if package.ends_with('.') { "" } else { "." };
    std::iter::once(package.into())
        .chain(
            names(list)
                .iter()
                .map(|name| format!("{package}{dot}{name}")),
        )
        .collect()
}

#[cfg(test)]
mod tests {
    use super::When::*;

    #[test]
    fn statements_are_found_with_how_surely_they_run() {
        let source = "\u{feff}import a.b as c, d  # import no\r\n\"\"\"\nimport no\n\"\"\"\nfrom . import (e,\n  f as g)\n\
            try:\n    import h; from i import *\nexcept ImportError:\n    import j\ndef k(\n):\n\tif x:\n\t\timport l\nimport \\\n m";
        let found = super::imports(source);
        let found: Vec<_> = found
            .iter()
            .map(|import| (import.module.as_str(), import.when))
            .collect();
        let always = ["a.b", "d", ".", ".e", ".f"].map(|name| (name, Always));
        let rest = [
            ("h", FirstChoice),
            ("i", FirstChoice),
            ("j", Seldom),
            ("l", InFunction),
            ("m", Always),
        ];
        assert_eq!(found, [always, rest].concat());
    }
}
