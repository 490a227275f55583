//! Finds many short strings at once, in several stretches of the text side by side.
//!
//! Each step of an automaton waits for the one before. Independent stretches keep the processor busy meanwhile.

use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::{Anchored, dfa::DFA};

const LANES: usize = 4;

pub struct Finder {
    automaton: DFA,
    start: StateID,
}

impl Finder {
    pub fn new(patterns: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let automaton = DFA::builder()
            .ascii_case_insensitive(true)
            .prefilter(false)
            .build(patterns)
            .expect("the patterns are far below the automaton's limits");
        let start = automaton
            .start_state(Anchored::No)
            .expect("it is built for unanchored searches");
        Self { automaton, start }
    }

    /// The end and the index of every match, overlapping ones too, in the order of the text.
    pub fn find(&self, text: &[u8]) -> impl Iterator<Item = (usize, usize)> {
        let automaton = &self.automaton;
        let step = |state, byte| automaton.next_state(Anchored::No, state, byte);
        let length = text.len() / LANES;
        let mut states: [StateID; LANES] = std::array::from_fn(|lane| {
            // A match can begin in the lane before.
            let start = lane * length;
            let lead_in = &text[start.saturating_sub(automaton.max_pattern_len())..start];
            lead_in.iter().copied().fold(self.start, step)
        });
        let mut ends: [Vec<(usize, StateID)>; LANES] = Default::default();
        let mut advance = |lane: usize, at: usize| {
            states[lane] = step(states[lane], text[at]);
            if automaton.is_special(states[lane]) && automaton.is_match(states[lane]) {
                ends[lane].push((at + 1, states[lane]));
            }
        };
        for at in 0..length {
            advance(0, at);
            advance(1, length + at);
            advance(2, 2 * length + at);
            advance(3, 3 * length + at);
        }
        (LANES * length..text.len()).for_each(|at| advance(LANES - 1, at));
        ends.into_iter().flatten().flat_map(move |(end, state)| {
            (0..automaton.match_len(state))
                .map(move |index| (end, automaton.match_pattern(state, index).as_usize()))
        })
    }
}

#[cfg(test)]
mod tests {
    use aho_corasick::AhoCorasick;
    use proptest::prelude::*;

    use super::Finder;

    proptest! {
        #[test]
        fn lanes_find_what_one_pass_finds(
            patterns in prop::collection::vec("[ab]{1,6}", 1..5),
            text in "[abAB ]{0,60}",
        ) {
            let plain = AhoCorasick::builder().ascii_case_insensitive(true).build(&patterns).unwrap();
            let expected: Vec<_> = plain
                .find_overlapping_iter(&text)
                .map(|found| (found.end(), found.pattern().as_usize()))
                .collect();
            let finder = Finder::new(patterns.into_iter().map(String::into_bytes));
            prop_assert_eq!(finder.find(text.as_bytes()).collect::<Vec<_>>(), expected);
        }
    }
}
