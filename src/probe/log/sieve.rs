//! Picks the few places in the middle of a large log that deserve a close reading.

use std::collections::BTreeSet;
use std::ops::Range;

use super::lanes::Finder;

/// A shorter half of a fragment would match too much ordinary text.
const MIN_ANCHOR: usize = 8;
/// A longer one would only enlarge the automaton.
const MAX_ANCHOR: usize = 16;
/// How far the start of a fragment can lie from its anchor, with labels in between.
const REACH: usize = 400;
/// Up to this many bytes, every anchor is followed up.
const FREE_BYTES: usize = 2 << 20;
/// After that each anchor has this many turns, and gains one in every `BYTES_PER_TURN` of log. A
/// message that fills gigabytes is then counted in part, and cannot crowd out a new one.
const TURNS: u64 = 8;
const BYTES_PER_TURN: u64 = 256 << 20;
/// These lead to errors that no signature knows.
const ERROR_WORDS: [&str; 2] = ["error:", "fatal"];

pub struct Sieve {
    anchors: Finder,
    turns_used: Vec<u64>,
    free_bytes: usize,
}

impl Sieve {
    pub fn new<'a>(fragments: impl Iterator<Item = &'a str>) -> Self {
        let anchors: BTreeSet<Vec<u8>> = fragments.chain(ERROR_WORDS).flat_map(anchors).collect();
        Self {
            turns_used: vec![0; anchors.len()],
            free_bytes: FREE_BYTES,
            anchors: Finder::new(anchors),
        }
    }

    /// The parts of `block` in which a signature may start. `offset` is how much of the log came before.
    pub fn sift(
        &mut self,
        bytes: &[u8],
        block: Range<usize>,
        offset: u64,
        margin: usize,
    ) -> Vec<Range<usize>> {
        let turns = TURNS + offset / BYTES_PER_TURN;
        let mut parts: Vec<Range<usize>> = Vec::new();
        let searched = &bytes[block.start..bytes.len().min(block.end + REACH)];
        for (end, anchor) in self.anchors.find(searched) {
            if self.free_bytes == 0 {
                let used = &mut self.turns_used[anchor];
                if *used >= turns {
                    continue;
                }
                *used += 1;
            }
            let place = block.start + end;
            let part = place.saturating_sub(REACH).max(block.start)..place.min(block.end);
            // Parts whose margins would overlap are cheaper to read as one.
            let cost = match parts.last_mut() {
                Some(last) if part.start <= last.end + 2 * margin => {
                    part.end - std::mem::replace(&mut last.end, part.end)
                }
                _ => {
                    parts.push(part);
                    REACH + 2 * margin
                }
            };
            self.free_bytes = self.free_bytes.saturating_sub(cost);
        }
        parts
    }
}

/// Pieces of a fragment, of which one is still whole after a line break anywhere between its words.
fn anchors(fragment: &str) -> Vec<Vec<u8>> {
    let text = fragment.trim().to_ascii_lowercase().into_bytes();
    if text.len() >= 2 * MIN_ANCHOR {
        let length = MAX_ANCHOR.min(text.len() / 2);
        let (head, tail) = (&text[..length], &text[text.len() - length..]);
        return vec![head.trim_ascii().to_vec(), tail.trim_ascii().to_vec()];
    }
    let breaks = (1..text.len()).filter(|&index| text[index] == b' ');
    let broken = breaks.flat_map(|index| {
        [&b"\n"[..], b"\r", b" \n", b" \r"].map(|end| [&text[..index], end].concat())
    });
    broken.chain([text.clone()]).collect()
}
