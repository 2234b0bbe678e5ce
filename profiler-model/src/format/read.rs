//! Tells a file's format by its content, and reads it.

use std::cell::Cell;
use std::io::{BufReader, Read};

use flate2::read::MultiGzDecoder;

use super::limits::{Bounded, Counted};
use super::lines::{Lines, is_blank_or_comment};
use super::{Imported, ReadError, folded, perf_script, pprof, valgrind};

/// How much of a file decides its format.
const HEAD: u64 = 1 << 18;

/// Files that people mistake for a profile, by their first bytes.
const NOT_PROFILES: [(&[&[u8]], &str); 6] = [
    (
        &[b"PERFILE2", b"2ELIFREP"],
        "it is raw perf.data; convert it with `perf script -i FILE > perf.txt`",
    ),
    (&[b"\xff\xfe", b"\xfe\xff"], "it is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`"),
    (&[b"\x7fELF"], "it is a program, not a profile; record it with `profilerd -- FILE`"),
    (
        &[b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh9", b"PK\x03\x04", b"\x1f\x8b"],
        "it is packed with something other than one round of gzip; unpack it first",
    ),
    (
        &[b"<?xml", b"<svg", b"<!DOCTYPE"],
        "it is a drawing or a page; give the profile that it was made from",
    ),
    (
        &[b"{\"", b"{\n", b"{\r"],
        "it is JSON, which is not read; export folded stacks or pprof instead",
    ),
];

/// Reads folded stacks, pprof, `perf script` text, cachegrind or callgrind, plain or gzipped.
/// Of several events, the first series is `event`, or else the format's default.
pub fn read(input: impl Read, event: Option<&str>) -> Result<Imported, ReadError> {
    let packed = Cell::new(0);
    let mut input = Counted(input, &packed);
    let magic = take(&mut input, 2)?;
    let whole = magic.chain(input);
    let input: Box<dyn Read> =
        if magic == b"\x1f\x8b" { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) };
    let mut input = Bounded { input, packed: &packed, unpacked: 0 };
    let head = take(&mut input, HEAD)?;
    let mut input = BufReader::with_capacity(1 << 16, head.chain(input));

    let starts_with = |marks: &[&[u8]]| marks.iter().any(|mark| head.starts_with(mark));
    if let Some((_, advice)) = NOT_PROFILES.iter().find(|(marks, _)| starts_with(marks)) {
        return Err(ReadError::new(*advice));
    }
    if pprof::recognizes(&head) {
        return pprof::read(&mut input, event);
    }
    if head.iter().take(16).any(|&byte| byte == 0) {
        return Err(ReadError::new(
            "it is not a profile: expected folded stacks, pprof, perf script text, cachegrind or callgrind",
        ));
    }

    let end = if head.contains(&b'\r') && !head.contains(&b'\n') { b'\r' } else { b'\n' };
    let text = String::from_utf8_lossy(&head);
    let mut first: Vec<&str> = text.trim_start_matches('\u{feff}').split(char::from(end)).collect();
    if head.len() as u64 == HEAD {
        first.pop();
    }
    // A thread's name can start with `#`, so this format tells its own comments.
    let perf_layout = perf_script::Layout::of(&first);
    first.retain(|line| !is_blank_or_comment(line));
    let lines = Lines { input: &mut input, end };
    if valgrind::recognizes(&first) {
        valgrind::read(lines, event)
    } else if let Some(layout) = perf_layout {
        perf_script::read(lines, layout, event)
    } else {
        folded::read(lines, folded::has_two_counts(&first))
    }
}

fn take(input: &mut impl Read, most: u64) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    input.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
