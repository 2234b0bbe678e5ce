//! Compiles the selectors' regular expressions to a table that a BPF program can follow.

use anyhow::{Result, ensure};
use foldhash::HashMap;
use profiler_common::process::{Transitions, state};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::util::start;

/// 2 MB of the kernel's memory.
const MOST_STATES: usize = 4096;

pub(super) struct Automaton {
    pub(super) states: Vec<Transitions>,
    pub(super) first_of_names: u16,
    pub(super) first_of_cgroups: u16,
    pub(super) is_complete: bool,
}

impl Automaton {
    /// What it rejects, the daemon may still select a moment later. That is left to the daemon for
    /// text that is not ASCII, and for all text if the patterns take too many states.
    pub(super) fn new(names: &[String], cgroups: &[String]) -> Self {
        let mut states = vec![[state::REJECTED; 256], [state::ACCEPTED; 256]];
        let mut is_complete = true;
        let [first_of_names, first_of_cgroups] = [names, cgroups].map(|patterns| {
            let known = states.len();
            add_states(&mut states, patterns).unwrap_or_else(|_| {
                states.truncate(known);
                is_complete = false;
                state::REJECTED
            })
        });
        Self { states, first_of_names, first_of_cgroups, is_complete }
    }
}

/// Returns the first state of a search for any of the patterns.
fn add_states(states: &mut Vec<Transitions>, patterns: &[String]) -> Result<u16> {
    if patterns.is_empty() {
        return Ok(state::REJECTED);
    }
    // A cleared cache would renumber the states.
    let config = DFA::config()
        .unicode_word_boundary(true)
        .cache_capacity(64 << 20)
        .minimum_cache_clear_count(Some(0));
    let nfa = thompson::Config::new().utf8(false);
    let dfa = DFA::builder().configure(config).thompson(nfa).build_many(patterns)?;
    let mut cache = dfa.create_cache();
    let first = states.len();
    let mut found = vec![dfa.start_state(&mut cache, &start::Config::new())?];
    let mut numbers = HashMap::from_iter([(found[0], first as u16)]);
    while let Some(&from) = found.get(states.len() - first) {
        ensure!(first + found.len() < MOST_STATES, "they take over {MOST_STATES} states");
        let mut number = |to: LazyStateID| match to {
            _ if to.is_match() => state::ACCEPTED,
            _ if to.is_dead() => state::REJECTED,
            _ => *numbers.entry(to).or_insert_with(|| {
                found.push(to);
                (first + found.len() - 1) as u16
            }),
        };
        let mut transitions = [state::REJECTED; 256];
        if dfa.next_eoi_state(&mut cache, from)?.is_match() {
            transitions[0] = state::ACCEPTED;
        }
        for byte in 1..0x80 {
            transitions[usize::from(byte)] = number(dfa.next_state(&mut cache, from, byte)?);
        }
        states.push(transitions);
    }
    Ok(first as u16)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_repeated_unicode_class_fits_and_a_pattern_that_does_not_is_left_to_the_daemon() {
        let is_complete = |pattern: &str| Automaton::new(&[pattern.to_owned()], &[]).is_complete;
        assert!(is_complete(r"^rv\w{3,14}$"));
        assert!(!is_complete("a[ab]{13}$"));
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn it_accepts_what_the_regular_expressions_match(
            patterns in prop::collection::vec(r"\^?([ab.]|\[ac\]|\\d|\(a\|bc\))[*+?]?([abc]|\\b){0,2}\$?", 1..3),
            names in prop::collection::vec("[abc1 -]{0,6}", 20),
        ) {
            let automaton = Automaton::new(&patterns, &[]);
            let expected = regex::RegexSet::new(&patterns).unwrap();
            for name in names {
                let step = |state: u16, byte: u8| automaton.states[usize::from(state)][usize::from(byte)];
                let last = name.bytes().chain([0]).fold(automaton.first_of_names, step);
                prop_assert_eq!(last == state::ACCEPTED, expected.is_match(&name), "{}", name);
            }
        }
    }
}
