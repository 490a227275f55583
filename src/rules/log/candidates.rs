//! Ranks the possible causes of the leading message.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::causes::cause;
use super::program::Program;
use super::story::{Seen, Story};
use crate::facts::log::{Clue, Role};

const MOST: usize = 3;
/// Each place further down a signature's list costs this much.
const PER_PLACE: i32 = 2;
const PER_CLUE: i32 = 3;
/// Another message in the log names the same cause.
const NAMED_AGAIN: i32 = 11;
const HINTED_AGAIN: i32 = 3;

pub struct Candidate<'a> {
    pub check: &'a str,
    /// The messages that name it; none if it is only a possible reason for the leading one.
    pub witnesses: Vec<Seen<'a>>,
}

/// At most three, the likeliest first; one where the log or the program decides.
pub fn rank<'a>(lead: &Seen<'a>, story: &Story<'a>, program: &Program) -> Vec<Candidate<'a>> {
    let own: &'a str = &lead.found.check;
    // The message itself shows what its own cause needs: only GPU jobs on a Cray print `cxil_map`.
    let clues: BTreeSet<Clue> = story
        .clues
        .iter()
        .chain(&cause(own).needs)
        .copied()
        .collect();
    let clues = program.correct(clues);
    let possible = |check: &&str| {
        let cause = cause(check);
        cause.needs.iter().all(|clue| clues.contains(clue))
            && story.has(&cause.ruled_out) == 0
            && !(cause.seen_in_files && program.is_clear_of(check))
    };
    let listed: Vec<&str> = [own]
        .into_iter()
        .chain(lead.found.or.iter().map(String::as_str))
        .collect();
    if let Some(check) = listed.iter().find(|check| program.has(check)) {
        return vec![candidate(check, story)];
    }
    let mut scored: Vec<(i32, &str)> = (0..)
        .zip(listed.iter().copied().filter(possible))
        .map(|(place, check)| (support(check, lead, story) - place * PER_PLACE, check))
        .collect();
    if scored.is_empty() {
        scored.push((0, own));
    }
    for suspect in suspects(lead, story) {
        if scored.iter().all(|(_, check)| *check != suspect) {
            let goes_first = cause(own).unspecific && !cause(suspect).seldom_fatal;
            scored.push((if goes_first { NAMED_AGAIN } else { -3 }, suspect));
        }
    }
    scored.sort_by_key(|(score, _)| Reverse(*score));
    scored
        .into_iter()
        .take(MOST)
        .map(|(_, check)| candidate(check, story))
        .collect()
}

fn support(check: &str, lead: &Seen, story: &Story) -> i32 {
    let others = story
        .messages
        .iter()
        .filter(|seen| seen.check() == check && !seen.is(lead));
    let again = others.map(|seen| match seen.role {
        Role::Fatal | Role::Error | Role::Degraded | Role::Warning => NAMED_AGAIN,
        Role::Vague => HINTED_AGAIN,
        _ => 0,
    });
    again.max().unwrap_or(0) + PER_CLUE * story.has(&cause(check).likelier) as i32
}

/// Warnings become suspects when the failure has no explanation of its own.
fn suspects<'a>(lead: &Seen, story: &Story<'a>) -> Vec<&'a str> {
    let is_explained = matches!(lead.role, Role::Fatal | Role::Error | Role::Degraded)
        || cause(lead.check()).own_fault;
    let warnings = story
        .messages
        .iter()
        .filter(|seen| !is_explained && seen.role == Role::Warning);
    let checks = warnings.map(|seen| seen.found.check.as_str());
    checks
        .filter(|check| cause(lead.check()).unspecific || !cause(check).seldom_fatal)
        .collect()
}

fn candidate<'a>(check: &'a str, story: &Story<'a>) -> Candidate<'a> {
    Candidate {
        check,
        witnesses: story
            .messages
            .iter()
            .filter(|seen| seen.check() == check)
            .copied()
            .collect(),
    }
}
