//! Names the addresses of one binary, from the best source that knows each.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use blazesym::symbolize::source::{self, Source};
use blazesym::symbolize::{Input, Sym, Symbolized, Symbolizer};
use profiler_binary::{Elf, Stubs, SymbolTable, go};

use crate::assembly::Routines;
use crate::closures::{self, Numbers};
use crate::demangle::{demangle, is_mangled};
use crate::dwarf::{DebugInfo, Frame, Sections};
use crate::merged::{self, Merged};
use crate::pages;
use crate::scratch::Scratch;
use crate::symbolizer::{SharedCode, Symbol};
use crate::texts::Texts;

/// Between these, the pages of the symbol table can be let go of.
const ADDRESSES_A_LOOKUP: usize = 64;

struct ElfFile {
    file: File,
    elf: Elf,
}

pub(crate) struct Resolver {
    symbolizer: Symbolizer,
    binary: ElfFile,
    debug: Option<ElfFile>,
    supplement: Option<ElfFile>,
    package: Option<ElfFile>,
    /// Read when it is first needed, which in a Go program it may never be.
    dwarf: OnceCell<Option<DebugInfo>>,
    lacks_supplement: bool,
    go: Option<(go::Table, go::InlineTrees)>,
    /// The exported names of each C function, the plainest first.
    exports: Texts,
    merged: Merged,
    /// Only during a batch, since they hold the table of dynamic symbols.
    stubs: OnceCell<Option<Stubs>>,
    numbers: OnceCell<Numbers>,
    routines: OnceCell<Routines>,
    scratch: Scratch,
}

impl Resolver {
    pub(crate) fn new(files: Vec<File>, use_dwarf: bool, scratch: Scratch) -> Result<Self> {
        let mut files = files.into_iter().map(ElfFile::new);
        let binary = files.next().context("no file came with the request")??;
        let mut others: Vec<_> = files.flatten().collect();
        let package = others.pop_if(|last| last.elf.section(".debug_cu_index").is_some());
        let linked = |file: &ElfFile| Some(file.elf.supplement_link(&file.file)?.build_id);
        let wanted: Vec<_> = others.iter().chain([&binary]).filter_map(linked).collect();
        let supplement =
            others.pop_if(|last| last.elf.build_id.as_ref().is_some_and(|id| wanted.contains(id)));
        let debug = others.pop();
        let go = go::Table::find(&binary.elf, &binary.file).ok().flatten().map(|table| {
            let trees = go::InlineTrees::find(&table, &binary.elf, &binary.file);
            (table, trees)
        });
        let symbols = with_symbols(&binary, debug.as_ref()).symbols(".symtab");
        Ok(Self {
            symbolizer: Symbolizer::builder()
                .enable_demangling(false)
                .enable_auto_reload(false)
                .build(),
            dwarf: if use_dwarf { OnceCell::new() } else { OnceCell::from(None) },
            lacks_supplement: !wanted.is_empty() && supplement.is_none(),
            merged: Merged::new(&symbols, &scratch),
            exports: exports(&binary, &scratch),
            stubs: OnceCell::new(),
            numbers: OnceCell::new(),
            routines: OnceCell::new(),
            binary,
            debug,
            supplement,
            package,
            go,
            scratch,
        })
    }

    /// The paths of `.dwo` files that should be looked for before these addresses are named.
    pub(crate) fn missing_split_files(&mut self, addresses: &[u64]) -> Vec<String> {
        let addresses = self.prepare_dwarf(addresses);
        let dwarf = self.dwarf.get_mut().and_then(Option::as_mut);
        dwarf.map(|dwarf| dwarf.missing_split_files(&addresses)).unwrap_or_default()
    }

    pub(crate) fn add_split_files(&mut self, path: String, files: Vec<File>) {
        let read =
            |file: &File| Sections::read_split(&Elf::parse(file).ok()?, file, &self.scratch).ok();
        if let Some(Some(dwarf)) = self.dwarf.get_mut() {
            dwarf.add_split_files(path, files.iter().filter_map(read).collect());
        }
    }

    /// Whether part of the DWARF for these addresses, once named, lies in a file that was not found.
    pub(crate) fn lacks_files(&self, addresses: &[u64]) -> bool {
        let dwarf = self.dwarf.get().and_then(Option::as_ref);
        self.lacks_supplement || dwarf.is_some_and(|it| it.lacks_split_files(addresses))
    }

    pub(crate) fn name(&mut self, addresses: &[u64]) -> Result<Vec<Vec<Symbol>>> {
        let (in_dwarf, wants_callees) = (self.prepare_dwarf(addresses), !self.merged.is_empty());
        let dwarf = self.dwarf.get_mut().and_then(Option::as_mut);
        let described = dwarf.map(|it| it.describe(&in_dwarf, wants_callees, &self.scratch));
        let mut described = in_dwarf.into_iter().zip(described.into_iter().flatten()).peekable();
        let mut named = Vec::with_capacity(addresses.len());
        for addresses in addresses.chunks(ADDRESSES_A_LOOKUP) {
            let listed = self.with_symbols().look_up(&self.symbolizer, addresses)?;
            for (&address, listed) in addresses.iter().zip(&listed) {
                let described = described.next_if(|it| it.0 == address).unwrap_or_default().1;
                named.push(self.frames(address, described, sized(listed, address)));
            }
            pages::limit();
        }
        self.stubs.take();
        Ok(named)
    }

    /// Returns the addresses for which DWARF is asked, and reads it if there are any.
    fn prepare_dwarf(&self, addresses: &[u64]) -> Vec<u64> {
        let is_for_dwarf = |address: &u64| self.go_frames(*address, true).is_none();
        let addresses: Vec<_> = addresses.iter().copied().filter(is_for_dwarf).collect();
        if !addresses.is_empty() {
            self.dwarf.get_or_init(|| self.read_dwarf());
        }
        addresses
    }

    fn read_dwarf(&self) -> Option<DebugInfo> {
        let Self { binary, debug, supplement, package, scratch, .. } = self;
        let sections = |it: &ElfFile| Sections::read(&it.elf, &it.file, scratch).ok();
        let split = |it: &ElfFile| Sections::read_split(&it.elf, &it.file, scratch).ok();
        let own = sections(debug.iter().chain([binary]).find(|it| it.elf.has_dwarf())?)?;
        let (supplement, package) =
            (supplement.as_ref().and_then(sections), package.as_ref().and_then(split));
        Some(DebugInfo::new(own, supplement, package, binary.elf.first_instruction(), scratch))
    }

    fn with_symbols(&self) -> &ElfFile {
        with_symbols(&self.binary, self.debug.as_ref())
    }

    fn frames(&self, address: u64, described: Vec<Frame>, listed: Option<&Sym>) -> Vec<Symbol> {
        let mut described = described.into_iter();
        let outer = described.next().unwrap_or_default();
        let in_dwarf = Some(outer.function.name.as_str()).filter(|name| !name.is_empty());
        let of_go = || self.go_frames(address, in_dwarf.is_some());
        if let Some(symbols) = self.stub(address).map(|stub| vec![stub]).or_else(of_go) {
            return symbols;
        }
        let exported = listed.and_then(|listed| self.exports.get(listed.addr).next());
        let function = match listed.map(|listed| &*listed.name) {
            // With line tables only, DWARF leaves out a function's scope.
            Some(listed) if is_mangled(listed) && !in_dwarf.is_some_and(is_mangled) => {
                Some(demangle(listed))
            }
            listed => {
                (exported.or(in_dwarf).or(listed)).or_else(|| self.routine(address)).map(demangle)
            }
        };
        let Some(mut function) = function else { return Vec::new() };
        if let Some(listed) = listed.filter(|_| outer.function.closure.is_none())
            && closures::is_anonymous(&function)
        {
            let read = || Numbers::new(&self.with_symbols().symbols(".symtab"), &self.scratch);
            function = self
                .numbers
                .get_or_init(read)
                .numbered_name(&function, listed.addr)
                .unwrap_or(function);
        }
        // A call whose name lies in a missing file counts in its caller.
        let inlined = described.filter(|inner| !inner.function.name.is_empty());
        let inlined = inlined.map(|inner| symbol(demangle(&inner.function.name), inner));
        let callee = outer.callee.as_ref().and_then(|callee| {
            let start = self.merged.start_of(&callee.name)?;
            Some(SharedCode { start, function: demangle(&callee.name) })
        });
        let mut outer = Symbol { callee, ..symbol(function, outer) };
        if let Some(start) = listed.map(|it| it.addr).filter(|&start| self.merged.is_at(start)) {
            outer.shared = Some(SharedCode { start, function: outer.function.clone() });
            outer.function += merged::MARK;
        }
        [outer].into_iter().chain(inlined).collect()
    }

    /// What blazesym does not find: it stops at a label, and refuses a name that is not UTF-8.
    fn routine(&self, address: u64) -> Option<&str> {
        let ElfFile { elf, file } = &self.binary;
        self.with_symbols().elf.section(".symtab")?;
        let read = || Routines::new(&self.with_symbols().symbols(".symtab"), elf, &self.scratch);
        self.routines.get_or_init(read).name(elf, file, address)
    }

    fn stub(&self, address: u64) -> Option<Symbol> {
        let ElfFile { elf, file } = &self.binary;
        elf.stub_table(address)?;
        let target = self
            .stubs
            .get_or_init(|| Stubs::read(elf, file).ok())
            .as_ref()?
            .target(elf, file, address)?;
        Some(symbol(demangle(&String::from_utf8_lossy(target)) + "@plt", Frame::default()))
    }

    /// Where Go's own tables are complete, they come before DWARF: they are what its compiler
    /// expects back in a profile, and they are the same in a stripped copy.
    fn go_frames(&self, address: u64, is_in_dwarf: bool) -> Option<Vec<Symbol>> {
        let ((table, trees), ElfFile { elf, file }) = (self.go.as_ref()?, &self.binary);
        if is_in_dwarf && !(table.has_start_lines && trees.are_found()) {
            return None;
        }
        let frames = trees.frames(table, elf, file, address)?;
        let is_c = frames.iter().all(|frame| frame.file.is_empty());
        let symbol = |go::SourceFrame { function, start_line, file, line }| Symbol {
            function,
            start_line,
            file,
            line,
            ..Symbol::default()
        };
        (!(is_c && is_in_dwarf)).then(|| frames.into_iter().map(symbol).collect())
    }
}

impl ElfFile {
    fn new(file: File) -> Result<Self> {
        Ok(Self { elf: Elf::parse(&file)?, file })
    }

    fn look_up<'a>(
        &self,
        symbolizer: &'a Symbolizer,
        addresses: &[u64],
    ) -> Result<Vec<Symbolized<'a>>> {
        let source = Source::Elf(source::Elf {
            debug_syms: false,
            ..source::Elf::new(descriptor_path(&self.file))
        });
        Ok(symbolizer.symbolize(&source, Input::VirtOffset(addresses))?)
    }

    fn symbols(&self, section: &str) -> SymbolTable {
        SymbolTable::read(&self.elf, &self.file, section).unwrap_or_default()
    }
}

fn with_symbols<'a>(binary: &'a ElfFile, debug: Option<&'a ElfFile>) -> &'a ElfFile {
    debug.filter(|it| it.elf.section(".symtab").is_some()).unwrap_or(binary)
}

/// blazesym stretches a symbol without a size to the next one, over code that is not its own.
fn sized<'a>(found: &'a Symbolized<'a>, address: u64) -> Option<&'a Sym<'a>> {
    let is_certain = |sym: &&Sym| sym.size.is_some() || sym.addr == address;
    found.as_sym().filter(is_certain).filter(|sym| !sym.name.is_empty())
}

fn symbol(function: String, frame: Frame) -> Symbol {
    let declared = closures::enclosing(&function).zip(frame.function.closure.as_ref());
    let declared = declared.map(|(enclosing, it)| closures::declared_name(enclosing, it));
    let start_line = frame.function.start_line;
    let for_clang = frame.discriminator.filter(|_| start_line != 0);
    Symbol {
        function: declared.unwrap_or(function),
        system_name: for_clang.map(|_| frame.function.system_name.clone()).unwrap_or_default(),
        start_line,
        discriminator: for_clang.unwrap_or(0),
        file: frame.file,
        line: frame.line,
        ..Symbol::default()
    }
}

/// So that `free` is called that with and without the C library's debug package.
fn exports(binary: &ElfFile, scratch: &Scratch) -> Texts {
    let table = binary.symbols(".dynsym");
    let mut functions: Vec<_> =
        table.functions().filter(|it| !is_mangled(&String::from_utf8_lossy(it.name))).collect();
    // The vDSO's plain names are those of the C library's functions that call it.
    functions.sort_by_key(|it| (it.name.starts_with(b"__vdso_"), Reverse(it.obscurity())));
    Texts::new(functions.iter().rev().map(|it| (it.address, it.name)).collect(), scratch)
}

pub(crate) fn descriptor_path(file: &File) -> String {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    format!("{folder}/{}", file.as_raw_fd())
}
