//! A small text indexer. With `--cfg new`, `checksum` does a fifth more work, `tokenize` has
//! another name, and `score` is inlined.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

const CHECKSUM_PASSES: usize = if cfg!(new) { 36 } else { 30 };

#[inline(never)]
fn generate(seed: &mut u64) -> String {
    let mut word = |_| {
        *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("w{:x} ", (*seed >> 40) % 3000)
    };
    (0..4000).map(&mut word).collect()
}

macro_rules! tokenizer {
    ($name:ident) => {
        #[inline(never)]
        fn $name(text: &str) -> Vec<String> {
            let mut ends = 0u64;
            for _ in 0..16 {
                for byte in black_box(text).bytes() {
                    ends = ends.rotate_left(5).wrapping_mul(3) ^ u64::from(byte == b' ');
                }
            }
            black_box(ends);
            text.split_whitespace().map(str::to_uppercase).collect()
        }
    };
}
#[cfg(not(new))]
tokenizer!(tokenize);
#[cfg(new)]
tokenizer!(split_tokens);

#[inline(never)]
fn checksum(text: &str) -> u64 {
    let mut sum = 0u64;
    for _ in 0..CHECKSUM_PASSES {
        for byte in black_box(text).bytes() {
            sum = (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    sum
}

#[cfg_attr(new, inline(always))]
#[cfg_attr(not(new), inline(never))]
fn score(text: &str) -> f64 {
    let mut score = 0.0;
    for _ in 0..8 {
        for byte in black_box(text).bytes() {
            score = score * 0.999 + f64::from(byte);
        }
    }
    score
}

#[inline(never)]
fn index(words: &[String]) -> usize {
    let mut counts = HashMap::new();
    words.iter().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    ordered.len()
}

#[inline(never)]
fn worker(seed: &mut u64) {
    let text = generate(seed);
    #[cfg(not(new))]
    let mut words = tokenize(&text);
    #[cfg(new)]
    let mut words = split_tokens(&text);
    black_box((checksum(&text), score(&text), index(&words)));
    words.sort();
    black_box(words);
}

fn main() {
    let mut seed = 1;
    (0..150).for_each(|_| worker(&mut seed));
}
