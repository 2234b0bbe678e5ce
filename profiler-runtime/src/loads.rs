//! Builds the loads of a recipe, each into the next free words of the buffer.

use profiler_common::recipe::{Bits, Load, Recipe, TEXT_WORDS, word};

#[derive(Default)]
pub(crate) struct Loads {
    pub(crate) recipe: Recipe,
    count: usize,
    words: u32,
    when: Bits,
    equals: u64,
}

impl Loads {
    /// Reads from `from` to `to` of a structure, in whole words. Returns the word for an offset.
    pub(crate) fn span(&mut self, pointer: u32, from: u64, to: u64) -> impl Fn(u64) -> u32 + use<> {
        let (from, to) = (from / 8, to.div_ceil(8));
        let load = Load { pointer, offset: 8 * from as i32, ..Load::default() };
        let first = self.add(load, (to - from) as u32);
        move |offset| first + (offset / 8 - from) as u32
    }

    /// Reads the fields at these offsets of a structure in one load. Returns their words.
    pub(crate) fn fields<const N: usize>(&mut self, pointer: u32, offsets: [u64; N]) -> [u32; N] {
        let (from, to) = offsets.iter().fold((u64::MAX, 0), |(a, b), &at| (a.min(at), b.max(at)));
        offsets.map(self.span(pointer, from, to + 1))
    }

    /// Reads the start of a C string. Returns its first word, and the word that has its digest.
    pub(crate) fn text(&mut self, pointer: u32, offset: u64) -> (u32, u32) {
        let load = Load { pointer, offset: offset as i32, ..Load::default() };
        let number = usize::from(self.recipe.texts[0] != 0);
        self.recipe.texts[number] = self.add(load, TEXT_WORDS as u32);
        (self.recipe.texts[number], word::DIGESTS[number])
    }

    /// Returns the first of its words.
    pub(crate) fn add(&mut self, load: Load, words: u32) -> u32 {
        let to = word::FIRST_FREE + self.words;
        self.push(Load { to, bytes: 8 * words, ..load });
        self.words += words;
        to
    }

    /// Gives the words of another load a second source, for when the first has none.
    pub(crate) fn instead(&mut self, to: u32, words: u32, pointer: u32, offset: u64) {
        self.push(Load { pointer, offset: offset as i32, to, bytes: 8 * words, ..Load::default() });
    }

    /// The loads that `add` makes depend on some bits of a word having a value.
    pub(crate) fn when<T>(
        &mut self,
        word: u32,
        (mask, value): (u64, u64),
        add: impl FnOnce(&mut Self) -> T,
    ) -> T {
        (self.when, self.equals) = (Bits { word: word.into(), mask }, value);
        let added = add(self);
        (self.when, self.equals) = Default::default();
        added
    }

    pub(crate) fn stamp(&mut self, parts: &[Bits]) {
        self.recipe.stamp[..parts.len()].copy_from_slice(parts);
    }

    fn push(&mut self, load: Load) {
        self.recipe.loads[self.count] = Load { when: self.when, equals: self.equals, ..load };
        self.count += 1;
    }
}

/// The 32-bit field at this offset of a structure, given the word that holds it.
pub(crate) fn half(word: u32, offset: u64) -> Bits {
    if offset.is_multiple_of(8) { Bits::low_half(word) } else { Bits::high_half(word) }
}

/// The value of such a field.
pub(crate) fn half_of(word: u64, offset: u64) -> u32 {
    (word >> (offset % 8 * 8)) as u32
}
