//! `bash -c 'export X=...; ./app args'`, which GPU jobs use to set variables for each rank.

use super::script::script_commands;
use super::surroundings::{Surroundings, file_name};
use super::wrappers::{SHELLS, is_among};

/// The same command with the program outside the text: `bash -c 'export X=...; exec "$@"' bash ./app args`.
///
/// None unless the text only changes the environment and then starts one command, so that no part of it can start the
/// program or write a file once the program is replaced.
pub fn with_program_outside(words: &[String], around: &Surroundings) -> Option<Vec<String>> {
    let [shell, flags, text] = words else {
        return None;
    };
    let is_inline = is_among(file_name(shell), SHELLS)
        && !shell.ends_with("csh")
        && matches!(flags.as_str(), "-c" | "-lc");
    let joined = text.replace("\\\n", "");
    let text = Some(joined.trim_end_matches([';', ' ', '\n'])).filter(|_| is_inline)?;
    let ends = [";", "\n", "&&"].map(|sign| text.rfind(sign).map_or(0, |at| at + sign.len()));
    let head = &text[..ends.into_iter().max()?];
    let has_side_effects = head.replace("$((", "").contains("$(") || head.contains(['>', '`']);
    let commands = |text: &str| script_commands(&shell.as_str().into(), text, &[], around, true);
    let [command] = &commands(text)?[..] else {
        return None;
    };
    let starts_plainly = command.around.directory == around.directory && !command.is_undecided;
    if has_side_effects || !starts_plainly || !commands(&format!("{head} :"))?.is_empty() {
        return None;
    }
    // Assignments before the program stay in the text, as they may differ for each rank.
    let last = text[head.len()..].split_whitespace();
    let assignments: Vec<&str> = last
        .take_while(|word| crate::facts::launch::assignment(word).is_some())
        .collect();
    let is_plain = |word: &&str| !word.contains(['\'', '"', '`', '(', '>', '\\']);
    let known: Vec<String> = command.words.iter().map_while(Clone::clone).collect();
    // Unknown arguments do no harm, but an unknown word among wrappers hides the program.
    let first = known.first().filter(|first| {
        known.len() == command.words.len() || !super::wrappers::is_wrapper_name(file_name(first))
    })?;
    around
        .find_command(first)
        .filter(|_| assignments.iter().all(is_plain))?;
    let text = format!("{head}{} exec \"$@\"", assignments.join(" "));
    Some(
        [
            vec![shell.clone(), flags.clone(), text, shell.clone()],
            known,
        ]
        .concat(),
    )
}
