//! Remembers where in a perf map each address was last named, so that little of it is read again.
//!
//! The index holds no names. It divides the addresses into extents, each with the part of the file
//! that has the last lines about it. To stay small, it joins neighbours whose lines are close.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;
use profiler_binary::Source;

use crate::address_map::{AddressMap, Covering};
use crate::perf_map::{Line, Lookup, Search, for_each_line};

/// How far apart the lines are by which a map is recognized.
const WITNESS_SPACING: u64 = 4 << 20;
/// Reading over so many bytes costs less than another system call.
const SHORT_GAP: u64 = 256;

/// What `stat` says of a map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerfMapVersion {
    pub device: u64,
    pub inode: u64,
    pub modified: (i64, i64),
    pub len: u64,
}

#[derive(Default)]
pub struct PerfMapIndex {
    version: PerfMapVersion,
    extents: AddressMap<Extent>,
    /// Neighbours have been joined if their lines lay within so many bytes.
    grain: u64,
    /// The end of the last line that is indexed.
    indexed_len: u64,
    /// A line now and then, and the last one that is indexed.
    witnesses: Vec<Witness>,
}

#[derive(Clone)]
struct Extent {
    addresses: Range<u64>,
    lines: Range<u64>,
}

/// Some bytes of the map, which are still there if it has only been appended to.
struct Witness {
    position: u64,
    len: u64,
    hash: u64,
}

impl Covering for Extent {
    fn addresses(&self) -> &Range<u64> {
        &self.addresses
    }

    fn part(&self, addresses: Range<u64>) -> Self {
        Self { addresses, lines: self.lines.clone() }
    }
}

impl PerfMapIndex {
    /// The answer of [`crate::perf_map::look_up`]. It keeps at most `most_extents`, of some 60 bytes
    /// each; with fewer, more of the map is read.
    pub fn look_up(
        &mut self,
        map: &impl Source,
        version: PerfMapVersion,
        queries: &[Lookup],
        most_extents: usize,
    ) -> Vec<Option<String>> {
        if !self.is_of(map, version) {
            *self = Self::default();
        }
        self.version = version;
        let mut search = Search::new(queries);
        for part in self.parts_for(queries) {
            for_each_line(map.reader(part.clone()), part.start, |line| search.meet(&line));
        }
        // Later samples have seen at least this much, so a line up to here hides those before it.
        let settled = queries.iter().map(|&(_, known_len)| known_len).max().unwrap_or(0);
        for_each_line(map.reader(self.indexed_len..version.len), self.indexed_len, |line| {
            search.meet(&line);
            if line.place.end <= settled {
                self.add(line);
                self.shrink_to(most_extents);
            }
        });
        search.names
    }

    /// A JVM writes its map anew, in place, each time that it is asked for one.
    fn is_of(&self, map: &impl Source, now: PerfMapVersion) -> bool {
        let before = self.version;
        let has_grown =
            (now.device, now.inode) == (before.device, before.inode) && now.len > before.len;
        let is_there = |it: &Witness| {
            map.bytes(it.position, it.len).is_ok_and(|bytes| hash(&bytes) == it.hash)
        };
        (now == before || has_grown) && self.witnesses.iter().all(is_there)
    }

    /// The parts of what is indexed that can answer the queries, in order.
    fn parts_for(&self, queries: &[Lookup]) -> Vec<Range<u64>> {
        let part = |&(address, known_len): &Lookup| {
            let extent = self.extents.find(address)?;
            // For a sample from before the last line, any earlier one may be the answer.
            let start = if extent.lines.end <= known_len { extent.lines.start } else { 0 };
            Some(start..extent.lines.end)
        };
        let mut parts: Vec<_> = queries.iter().filter_map(part).collect();
        parts.sort_unstable_by_key(|part| part.start);
        parts.dedup_by(|next, part| {
            let is_near = next.start <= part.end + SHORT_GAP;
            if is_near {
                part.end = part.end.max(next.end);
            }
            is_near
        });
        parts
    }

    fn add(&mut self, Line { place, addresses, text, .. }: Line) {
        self.indexed_len = place.end;
        if let [.., kept, last] = &self.witnesses[..]
            && last.position - kept.position < WITNESS_SPACING
        {
            self.witnesses.pop();
        }
        let witness = Witness { position: place.start, len: text.len() as u64, hash: hash(text) };
        self.witnesses.push(witness);
        self.extents.insert(Extent { addresses, lines: place }, |_| {});
    }

    /// Leaves at most so many extents. It makes room for a third more, so that it is seldom needed.
    pub fn shrink_to(&mut self, most: usize) {
        if self.extents.values().len() <= most.max(1) {
            return;
        }
        let mut extents: Vec<_> = self.extents.values().cloned().collect();
        loop {
            extents.dedup_by(|next, extent| {
                let start = extent.lines.start.min(next.lines.start);
                let end = extent.lines.end.max(next.lines.end);
                let is_close = end - start <= self.grain;
                if is_close {
                    extent.addresses.end = next.addresses.end;
                    extent.lines = start..end;
                }
                is_close
            });
            if extents.len() <= (most / 4 * 3).max(1) {
                break;
            }
            self.grain += self.grain / 4 + 16;
        }
        self.extents = extents.into_iter().collect();
    }
}

fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::io;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::perf_map::look_up;

    #[derive(Default)]
    struct Map {
        bytes: Vec<u8>,
        writes: i64,
        bytes_read: Cell<usize>,
    }

    impl Source for Map {
        fn size(&self) -> io::Result<u64> {
            self.bytes.size()
        }

        fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            self.bytes_read.update(|read| read + buffer.len());
            self.bytes.fill(offset, buffer)
        }
    }

    impl Map {
        fn append(&mut self, text: &str) {
            self.bytes.extend(text.as_bytes());
            self.writes += 1;
        }

        fn version(&self) -> PerfMapVersion {
            let len = self.bytes.len() as u64;
            PerfMapVersion { device: 1, inode: 1, modified: (self.writes, 0), len }
        }

        /// For samples that were taken just now.
        fn names(&self, index: &mut PerfMapIndex, addresses: &[u64]) -> Vec<String> {
            let queries: Vec<_> = addresses.iter().map(|&it| (it, self.version().len)).collect();
            let names = index.look_up(self, self.version(), &queries, 1000);
            names.into_iter().map(Option::unwrap_or_default).collect()
        }
    }

    #[test]
    fn of_a_large_map_only_new_lines_and_a_few_old_ones_are_read_again() {
        let (mut map, mut index) = (Map::default(), PerfMapIndex::default());
        // Three heaps of code, which fill in turn.
        let address = |at: u64| (at % 3) << 32 | at << 8;
        (0..100_000).for_each(|at| map.append(&format!("{:x} 80 f{at}\n", address(at))));
        assert_eq!(map.names(&mut index, &[address(7)]), ["f7"]);
        assert_eq!(map.bytes_read.take(), map.bytes.len());

        map.append(&format!("{:x} 10 again\n", address(300)));
        let wanted = [address(300), address(300) + 0x10, address(99_999), address(50_000), 9 << 32];
        assert_eq!(map.names(&mut index, &wanted), ["again", "f300", "f99999", "f50000", ""]);
        assert!(map.bytes_read.get() < map.bytes.len() / 50, "{:?}", map.bytes_read);
        assert!(index.extents.values().len() <= 1000);
    }

    #[test]
    fn a_map_that_is_written_anew_is_read_anew() {
        for anew in ["30 8 c\n", "30 8 c\n20 8 b\n", "30 8 c\n20 8 b\n40 8 d\n"] {
            let (mut map, mut index) = (Map::default(), PerfMapIndex::default());
            map.append("10 8 a\n20 8 b\n");
            assert_eq!(map.names(&mut index, &[0x10, 0x30]), ["a", ""]);
            map.bytes.clear();
            map.append(anew);
            assert_eq!(map.names(&mut index, &[0x10, 0x30]), ["", "c"], "{anew}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(97), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_answers_are_those_of_reading_the_whole_map(
            windows in prop::collection::vec((
                "([0-9a-f]{1,2} 1?[0-9a-f] [a-z]{3}\n|.{0,5}\n){0,12}([0-9a-f]{2} [0-9] )?",
                prop::collection::vec((0..280_u64, 0..150_u64), 0..20),
            ), 1..8),
            most_extents in 0..30_usize,
        ) {
            let (mut map, mut index) = (Map::default(), PerfMapIndex::default());
            for (text, samples) in windows {
                map.append(&text);
                let query = |&(address, age)| (address, map.version().len.saturating_sub(age));
                let mut queries: Vec<Lookup> = samples.iter().map(query).collect();
                queries.sort_unstable();
                let names = index.look_up(&map, map.version(), &queries, most_extents);
                prop_assert_eq!(names, look_up(&map.bytes[..], &queries));
            }
        }
    }
}
