//! Names hand-written routines, whose symbols lack a size or a type, or have labels inside.

use std::cell::{OnceCell, RefCell};
use std::fs::File;

use foldhash::HashMap;
use profiler_binary::unwind::{Callee, Tables, reach};
use profiler_binary::{Elf, Symbol, SymbolTable};

use crate::scratch::{Scratch, Stored};
use crate::texts::Texts;

/// The last of the compiler's start-up routines, which have no size. The program's code follows it.
const LAST_OF_STARTUP: &str = "frame_dummy";

pub(crate) struct Routines {
    /// Starts and sizes, in order. One without a size reaches to the next.
    sorted: Stored<[u64; 2]>,
    names: Texts,
    /// What the jumps of those without a size lead to. Code without any symbol may follow them.
    reaches: RefCell<HashMap<u64, Callee>>,
    unwind: OnceCell<Tables>,
}

impl Routines {
    pub(crate) fn new(symbols: &SymbolTable, elf: &Elf, scratch: &Scratch) -> Self {
        let mut all: Vec<_> =
            symbols.code().filter(|it| elf.code_around(it.address).is_some()).collect();
        all.sort_by_key(|symbol| (symbol.address, symbol.size == 0, symbol.obscurity()));
        let mut sorted = Vec::<Symbol>::new();
        for symbol in all {
            let Symbol { address: start, name, .. } = symbol;
            // NASM calls a routine's labels `routine.loop`, and Arm's tools mark code with `$x`.
            let is_in = |last: &Symbol| {
                start == last.address
                    || start < last.address.saturating_add(last.size)
                    || name.strip_prefix(last.name).is_some_and(|rest| rest.starts_with(b"."))
            };
            let is_label =
                matches!(name, [] | [b'.' | b'$', ..]) || sorted.last().is_some_and(is_in);
            if symbol.size > 0 && sorted.last().is_none_or(|last| last.address < start) || !is_label
            {
                sorted.push(symbol);
            }
        }
        Self {
            names: Texts::new(sorted.iter().map(|it| (it.address, it.name)).collect(), scratch),
            sorted: scratch.store(sorted.iter().map(|it| [it.address, it.size]).collect()),
            reaches: RefCell::default(),
            unwind: OnceCell::new(),
        }
    }

    pub(crate) fn name(&self, elf: &Elf, file: &File, address: u64) -> Option<&str> {
        let &[start, size] =
            self.sorted[..self.sorted.partition_point(|it| it[0] <= address)].last()?;
        let name = self.names.get(start).next()?;
        if size > 0 {
            return (address - start < size).then_some(name);
        }
        // A function whose symbol was stripped may follow, and then has an unwind entry of its own.
        let unwind = self.unwind.get_or_init(|| Tables::load(elf, file));
        let entry = unwind.function_start(elf, file, address);
        let mut reaches = self.reaches.borrow_mut();
        let is_inside = elf.code_around(start).is_some_and(|section| section.contains(address))
            && entry.is_none_or(|entry| entry <= start)
            && name != LAST_OF_STARTUP
            && (reaches.entry(start).or_insert_with(|| reach(elf, file, &[start])))
                .can_be_at(Some(address));
        is_inside.then_some(name)
    }
}
