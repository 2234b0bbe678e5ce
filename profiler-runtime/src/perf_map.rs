//! Looks addresses up in a perf map, in one pass and without holding it in memory.

use std::io::{BufRead, Read};
use std::ops::Range;

const MAX_LINE_BYTES: u64 = 4096;

/// An address, and how long the map was just after a sample met it.
pub type Lookup = (u64, u64);

/// A line that names code.
pub(crate) struct Line<'a> {
    /// Where it stands in the map.
    pub(crate) place: Range<u64>,
    pub(crate) addresses: Range<u64>,
    pub(crate) name: &'a [u8],
    /// As far as it is read.
    pub(crate) text: &'a [u8],
}

/// The names of some sorted queries, while lines come in the map's order.
pub(crate) struct Search<'a> {
    queries: &'a [Lookup],
    pub(crate) names: Vec<Option<String>>,
}

/// For each of the sorted queries, the last line that covered the address by then. Failing that
/// it is the first line after: runtimes buffer their writes, and the JVM writes only at its exit.
/// Lines that are unfinished or malformed name nothing.
pub fn look_up(map: impl BufRead, queries: &[Lookup]) -> Vec<Option<String>> {
    let mut search = Search::new(queries);
    for_each_line(map, 0, |line| search.meet(&line));
    search.names
}

/// `map` starts with a line, at `position` of the whole.
pub(crate) fn for_each_line(mut map: impl BufRead, mut position: u64, mut visit: impl FnMut(Line)) {
    let (mut text, mut excess) = (Vec::new(), Vec::new());
    let mut read_piece = |piece: &mut Vec<u8>| {
        piece.clear();
        map.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', piece).unwrap_or(0) as u64
    };
    loop {
        let start = position;
        position += read_piece(&mut text);
        let mut is_whole = text.ends_with(b"\n");
        while !is_whole {
            match read_piece(&mut excess) {
                0 => return,
                len => position += len,
            }
            is_whole = excess.ends_with(b"\n");
        }
        if let Some((first, end, name)) = parse(&text) {
            visit(Line { place: start..position, addresses: first..end, name, text: &text });
        }
    }
}

impl<'a> Search<'a> {
    pub(crate) fn new(queries: &'a [Lookup]) -> Self {
        Self { queries, names: vec![None; queries.len()] }
    }

    pub(crate) fn meet(&mut self, line: &Line) {
        let first = self.queries.partition_point(|&(address, _)| address < line.addresses.start);
        let covered = self.queries[first..].iter().take_while(|it| it.0 < line.addresses.end);
        for (&(_, known_len), found) in covered.zip(&mut self.names[first..]) {
            if line.place.end <= known_len || found.is_none() {
                *found = Some(String::from_utf8_lossy(without_tier(line.name)).into_owned());
            }
        }
    }
}

/// .NET writes `void Cart::Total()[QuickJitted]`. A method has one name, whichever tier runs it.
fn without_tier(name: &[u8]) -> &[u8] {
    let Some(end) = memchr::memmem::rfind(name, b")[") else { return name };
    let tier = name[end + 2..].strip_suffix(b"]").unwrap_or_default();
    let is_tier = tier.first().is_some_and(u8::is_ascii_uppercase)
        && tier.iter().all(u8::is_ascii_alphanumeric);
    if is_tier { &name[..=end] } else { name }
}

/// `START SIZE name`, in hexadecimal with or without `0x`.
fn parse(line: &[u8]) -> Option<(u64, u64, &[u8])> {
    let (start, rest) = number(line)?;
    let (size, name) = number(rest)?;
    Some((start, start.checked_add(size)?, name.trim_ascii())).filter(|(.., name)| !name.is_empty())
}

fn number(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (digits, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let digits = std::str::from_utf8(digits.strip_prefix(b"0x").unwrap_or(digits)).ok()?;
    Some((u64::from_str_radix(digits, 16).ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn names(map: &str, queries: &[Lookup]) -> Vec<String> {
        look_up(map.as_bytes(), queries).into_iter().map(Option::unwrap_or_default).collect()
    }

    #[test]
    fn a_reused_address_has_the_name_of_its_time() {
        let map = "1000 10 old one\n0x1000 0x20 new\r\n";
        assert_eq!(
            names(map, &[(0x1008, 0), (0x1008, 16), (0x1008, 99), (0x1020, 99)]),
            ["old one", "old one", "new", ""]
        );
    }

    #[test]
    fn the_tiers_of_a_dotnet_method_have_one_name() {
        let map = "10 1 void [S] A::B()[QuickJitted]\n20 1 void [S] A::B()[OptimizedTier1]\n30 1 f(x)[0]\n";
        let found = names(map, &[(0x10, 0), (0x20, 0), (0x30, 0)]);
        assert_eq!(found, ["void [S] A::B()", "void [S] A::B()", "f(x)[0]"]);
    }

    #[test]
    fn a_bad_line_costs_only_itself() {
        let map = format!(
            "nonsense\n\n1000 10 a\n3000 10 {}\nffffffffffffffff 10 wraps\n4000 10 b\n2000 10 half-writ",
            "x".repeat(9000)
        );
        let found = names(&map, &[(0x1000, 0), (0x2000, 0), (0x3000, 0), (0x4000, 0)]);
        assert_eq!([&found[0], &found[1], &found[2][..3], &found[3]], ["a", "", "xxx", "b"]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(97), failure_persistence: None, ..Config::default() })]

        #[test]
        fn fuzz_a_name_comes_from_a_line_that_covers_the_address(map in "([0-9a-fx]{1,2} [0-9a-f]{1,2} [a-c ]{0,3}\n|.{0,5}\n){0,20}", address in 0..300_u64) {
            if let Some(name) = &look_up(map.as_bytes(), &[(address, 30)])[0] {
                let covers = |line: &str| parse(line.as_bytes()).is_some_and(|(start, end, it)| (start..end).contains(&address) && it == name.as_bytes());
                prop_assert!(map.split_inclusive('\n').any(covers));
            }
        }
    }
}
