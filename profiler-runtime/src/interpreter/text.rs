//! The strings of an interpreter.

use profiler_common::recipe::{MAX_LOAD_BYTES, digest};

/// Of text such as `3.4.8` or `8.2.7-1ubuntu`.
pub(crate) fn version_in(text: &[u8]) -> Option<[u32; 3]> {
    let mut numbers = text.split(|byte| !byte.is_ascii_digit());
    let mut next = || str::from_utf8(numbers.next()?).ok()?.parse().ok();
    Some([next()?, next()?, next()?])
}

/// What the walker makes of this C string.
pub(crate) fn digest_of(text: &[u8]) -> u64 {
    let mut padded = text.to_vec();
    padded.resize(MAX_LOAD_BYTES as usize, 0);
    let (words, _) = padded.as_chunks();
    digest(|at| u64::from_ne_bytes(words[at]))
}

/// As text of at most `limit` characters, and `…` if there are more.
pub(crate) fn shortened(bytes: &[u8], limit: u64) -> String {
    let text = String::from_utf8_lossy(bytes);
    match text.char_indices().nth(limit as usize) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

#[test]
fn a_digest_takes_in_each_byte_before_the_nul_and_none_after() {
    for len in 1..MAX_LOAD_BYTES as usize {
        let text = vec![0x81; len];
        assert_eq!(digest_of(&[&text[..], b"\0\x01after"].concat()), digest_of(&text), "{len}");
        assert_ne!(digest_of(&[&text[1..], b"\x01"].concat()), digest_of(&text), "{len}");
    }
}
