//! Names hand-written routines, whose symbols lack a size or a type, or have labels inside.

use std::cell::OnceCell;
use std::fs::File;

use profiler_binary::unwind::{Callee, Tables, reach};
use profiler_binary::{Elf, SymbolTable};

/// The last of the compiler's start-up routines, which have no size. The program's code follows it.
const LAST_OF_STARTUP: &str = "frame_dummy";

struct Routine {
    start: u64,
    /// None where it reaches to the next one.
    end: Option<u64>,
    name: String,
    /// What its jumps lead to. Code without any symbol may follow it.
    reach: OnceCell<Callee>,
}

/// By their addresses.
pub(crate) struct Routines {
    sorted: Vec<Routine>,
    unwind: Tables,
}

impl Routines {
    pub(crate) fn new(symbols: &SymbolTable, elf: &Elf, file: &File) -> Self {
        let mut all: Vec<_> =
            symbols.code().filter(|it| elf.code_around(it.address).is_some()).collect();
        all.sort_by_key(|symbol| (symbol.address, symbol.size == 0, symbol.obscurity()));
        let mut sorted = Vec::<Routine>::new();
        for symbol in all {
            let (start, name) = (symbol.address, String::from_utf8_lossy(symbol.name));
            // NASM calls a routine's labels `routine.loop`, and Arm's tools mark code with `$x`.
            let is_in = |last: &Routine| {
                start == last.start
                    || start < last.end.unwrap_or(0)
                    || name.strip_prefix(&last.name).is_some_and(|rest| rest.starts_with('.'))
            };
            let is_label =
                name.is_empty() || name.starts_with(['.', '$']) || sorted.last().is_some_and(is_in);
            if symbol.size > 0 && sorted.last().is_none_or(|last| last.start < start) || !is_label {
                let end = (symbol.size > 0).then(|| start.saturating_add(symbol.size));
                sorted.push(Routine {
                    start,
                    end,
                    name: name.into_owned(),
                    reach: OnceCell::new(),
                });
            }
        }
        Self { sorted, unwind: Tables::load(elf, file) }
    }

    pub(crate) fn name(&self, elf: &Elf, file: &File, address: u64) -> Option<&str> {
        let routine =
            self.sorted[..self.sorted.partition_point(|it| it.start <= address)].last()?;
        let is_inside = routine.end.map(|end| address < end).unwrap_or_else(|| {
            // A function whose symbol was stripped may follow, and then has an unwind entry of its own.
            let entry = self.unwind.function_start(elf, file, address);
            elf.code_around(routine.start).is_some_and(|section| section.contains(address))
                && entry.is_none_or(|start| start <= routine.start)
                && routine.name != LAST_OF_STARTUP
                && routine
                    .reach
                    .get_or_init(|| reach(elf, file, &[routine.start]))
                    .can_be_at(Some(address))
        });
        is_inside.then_some(&routine.name)
    }
}
