//! The names that a symbolizer has given to the addresses of one binary.

use foldhash::HashMap;
use profiler_model::Table;
use profiler_symbols::{SharedCode, Symbol};

#[derive(Default)]
pub(super) struct KnownNames {
    texts: Table<Box<str>>,
    by_address: HashMap<u64, Answer>,
    /// For the few addresses that lie in merged functions, or call one.
    sharing: HashMap<u64, Sharing>,
    /// An estimate of the memory that it takes.
    pub(super) bytes: usize,
}

#[derive(Clone, Default)]
pub(super) struct Sharing {
    pub(super) own: Option<SharedCode>,
    pub(super) callee: Option<SharedCode>,
}

enum Answer {
    /// Outermost first.
    Functions(Box<[Place]>),
    NoSymbol {
        function_start: u64,
    },
}

/// `function`, `system_name` and `file` are numbers of texts.
struct Place {
    function: u32,
    system_name: u32,
    file: u32,
    start_line: u32,
    line: u32,
    discriminator: u16,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Name<'a> {
    pub(super) function: &'a str,
    pub(super) system_name: &'a str,
    pub(super) file: &'a str,
    pub(super) start_line: u32,
    pub(super) line: u32,
    pub(super) discriminator: u16,
}

impl KnownNames {
    pub(super) fn has(&self, address: u64) -> bool {
        self.by_address.contains_key(&address)
    }

    /// The function at an address and those inlined there; or else, if no symbol covers it, the
    /// address at which its function starts. None if it has not been looked up.
    pub(super) fn get(&self, address: u64) -> Option<Result<impl Iterator<Item = Name<'_>>, u64>> {
        let text = |number: u32| &*self.texts.values()[number as usize];
        Some(match self.by_address.get(&address)? {
            Answer::Functions(places) => Ok(places.iter().map(move |place| Name {
                function: text(place.function),
                file: text(place.file),
                system_name: text(place.system_name),
                start_line: place.start_line,
                line: place.line,
                discriminator: place.discriminator,
            })),
            Answer::NoSymbol { function_start } => Err(*function_start),
        })
    }

    pub(super) fn sharing(&self, address: u64) -> Option<&Sharing> {
        self.sharing.get(&address)
    }

    /// `function_start` is asked only if there are no symbols.
    pub(super) fn remember(
        &mut self,
        address: u64,
        symbols: &[Symbol],
        function_start: impl FnOnce() -> u64,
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
            system_name: intern(&it.system_name),
            start_line: it.start_line,
            line: it.line,
            discriminator: it.discriminator,
        };
        let answer = match symbols {
            [] => Answer::NoSymbol { function_start: function_start() },
            _ => Answer::Functions(symbols.iter().map(place).collect()),
        };
        self.bytes += 56 + size_of::<Place>() * symbols.len();
        self.by_address.insert(address, answer);
        if let Some(outer) = symbols.first().filter(|it| it.shared.is_some() || it.callee.is_some())
        {
            let names = outer.shared.iter().chain(&outer.callee);
            self.bytes += 96 + names.map(|it| it.function.len()).sum::<usize>();
            let (own, callee) = (outer.shared.clone(), outer.callee.clone());
            self.sharing.insert(address, Sharing { own, callee });
        }
    }
}
