//! Names kernel addresses, by asking through BPF or else from the kernel's whole list. The symbolizer
//! can do neither, having no privileges.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::num::NonZeroUsize;

use lru::LruCache;
use profiler_model::reasons::Unnamed;

use crate::capture::{KernelNamer, KernelSymbol};

/// The list gives no sizes, so a function is taken to end at the next symbol, or after this much.
const LARGEST_FUNCTION: u64 = 128 * 1024;
const MOST_ANNOUNCED: usize = 4096;
const MOST_ANSWERS: NonZeroUsize = NonZeroUsize::new(14_000).unwrap();

pub(super) struct KernelSymbols {
    namer: Option<Box<dyn KernelNamer>>,
    answers: LruCache<u64, Option<Box<str>>>,
    list: Option<SymbolList>,
    /// Those that came after the daemon, newest last. They have sizes, and may be gone again.
    announced: VecDeque<KernelSymbol>,
    modules: Vec<String>,
}

/// Some 30 bytes a function.
#[derive(Default)]
struct SymbolList {
    /// (address, start of the name), sorted. Data has no name, and serves to end a function.
    entries: Vec<(u64, Option<u32>)>,
    /// Each ends in a line break.
    names: String,
}

impl KernelSymbols {
    pub(super) fn new(namer: Option<Box<dyn KernelNamer>>) -> Self {
        let answers = LruCache::sparse(MOST_ANSWERS);
        Self { namer, answers, list: None, announced: VecDeque::new(), modules: Vec::new() }
    }

    pub(super) fn announce(&mut self, announced: Vec<KernelSymbol>) {
        self.announced.extend(announced);
        self.announced.drain(..self.announced.len().saturating_sub(MOST_ANNOUNCED));
    }

    /// Call it before each window's look-ups.
    pub(super) fn check_modules(&mut self) {
        // Of each module, its name and address: the count of its users changes all the time.
        let modules = std::fs::read_to_string("/proc/modules").unwrap_or_default();
        let modules = modules.lines().map(|line| line.split(' ').step_by(5).collect()).collect();
        if std::mem::replace(&mut self.modules, modules) != self.modules {
            self.list = None;
            self.answers.clear();
        }
    }

    pub(super) fn name(&mut self, address: u64) -> Result<&str, Unnamed> {
        if let Some(symbol) =
            self.announced.iter().rfind(|symbol| symbol.addresses.contains(&address))
        {
            return Ok(&symbol.name);
        }
        if let Some(namer) = &self.namer {
            let answer = self.answers.get_or_insert(address, || namer.name(address));
            return answer.as_deref().ok_or(Unnamed::OutsideSymbols);
        }
        let read = || {
            File::open("/proc/kallsyms")
                .map(|file| SymbolList::parse(BufReader::new(file)))
                .unwrap_or_default()
        };
        self.list.get_or_insert_with(read).name(address)
    }
}

impl SymbolList {
    /// `ffffffffc0a01000 t dummy_xmit\t[dummy]`
    fn parse(mut lines: impl BufRead) -> Self {
        let (mut list, mut line) = (Self::default(), String::new());
        let mut after_code = false;
        while lines.read_line(&mut line).is_ok_and(|len| len > 0) {
            let mut fields = line.split_ascii_whitespace();
            let address = fields
                .next()
                .and_then(|digits| u64::from_str_radix(digits, 16).ok())
                .filter(|&address| address != 0);
            if let (Some(address), Some(kind), Some(name)) = (address, fields.next(), fields.next())
            {
                let is_code = matches!(kind, "t" | "T" | "w" | "W")
                    && !matches!(name, "_etext" | "_einittext");
                // Padding before a function has a symbol too, and never runs.
                if is_code && !name.starts_with("__pfx_") {
                    list.entries.push((address, Some(list.names.len() as u32)));
                    list.names.extend([name, "\n"]);
                } else if !is_code && after_code {
                    list.entries.push((address, None));
                }
                after_code = is_code;
            }
            line.clear();
        }
        list.entries.sort_unstable();
        list.entries.shrink_to_fit();
        list.names.shrink_to_fit();
        list
    }

    fn name(&self, address: u64) -> Result<&str, Unnamed> {
        if self.entries.is_empty() {
            return Err(Unnamed::KernelHidden);
        }
        match self.entries[..self.entries.partition_point(|&(start, _)| start <= address)].last() {
            Some(&(start, Some(name))) if address - start < LARGEST_FUNCTION => {
                self.names[name as usize..].lines().next().ok_or(Unnamed::OutsideSymbols)
            }
            _ => Err(Unnamed::OutsideSymbols),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_outside_the_code_has_no_name() {
        let list = SymbolList::parse(
            &b"ffff1000 T first\nffff1100 T _etext\nffff2000 D data\nffff9000 t xmit\t[dummy]\n"[..],
        );
        let names =
            [0xffff_0fff, 0xffff_10ff, 0xffff_1100, 0xffff_2001, 0xffff_9010, 0x1_0100_0000]
                .map(|at| list.name(at).ok());
        assert_eq!(names, [None, Some("first"), None, None, Some("xmit"), None]);
    }

    #[test]
    fn zeroed_addresses_mean_hidden() {
        assert_eq!(
            SymbolList::parse(&b"00000000 T first\n"[..]).name(1),
            Err(Unnamed::KernelHidden)
        );
    }
}
