//! The names that a symbolizer has given to the addresses of one binary.

use foldhash::HashMap;
use profiler_model::Table;
use profiler_symbols::Symbol;

#[derive(Default)]
pub(super) struct KnownNames {
    texts: Table<Box<str>>,
    by_address: HashMap<u64, Answer>,
    /// An estimate of the memory that it takes.
    pub(super) bytes: usize,
}

enum Answer {
    /// Outermost first.
    Functions(Box<[Place]>),
    NoSymbol {
        function_offset: Option<u64>,
    },
}

/// `function` and `file` are numbers of texts.
struct Place {
    function: u32,
    file: u32,
    line: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Name<'a> {
    pub(super) function: &'a str,
    pub(super) file: &'a str,
    pub(super) line: u32,
}

impl KnownNames {
    pub(super) fn has(&self, address: u64) -> bool {
        self.by_address.contains_key(&address)
    }

    /// The function at an address and those inlined there; or else, if no symbol covers it, the
    /// offset at which its function starts. None if it has not been looked up.
    pub(super) fn get(
        &self,
        address: u64,
    ) -> Option<Result<impl Iterator<Item = Name<'_>>, Option<u64>>> {
        let text = |number: u32| &*self.texts.values()[number as usize];
        Some(match self.by_address.get(&address)? {
            Answer::Functions(places) => Ok(places.iter().map(move |place| Name {
                function: text(place.function),
                file: text(place.file),
                line: place.line,
            })),
            Answer::NoSymbol { function_offset } => Err(*function_offset),
        })
    }

    /// `function_offset` is asked only if there are no symbols.
    pub(super) fn remember(
        &mut self,
        address: u64,
        symbols: &[Symbol],
        function_offset: impl FnOnce() -> Option<u64>,
    ) {
        let mut intern = |text: &str| {
            self.texts.intern(text, |text| {
                self.bytes += text.len() + 40;
                text.into()
            })
        };
        let place = |it: &Symbol| Place {
            function: intern(&it.function),
            file: intern(&it.file),
            line: it.line,
        };
        let answer = match symbols {
            [] => Answer::NoSymbol { function_offset: function_offset() },
            _ => Answer::Functions(symbols.iter().map(place).collect()),
        };
        self.bytes += 56 + size_of::<Place>() * symbols.len();
        self.by_address.insert(address, answer);
    }
}
