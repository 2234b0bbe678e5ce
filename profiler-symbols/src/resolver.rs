//! Names the addresses of one binary, from the best source that knows each.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Seek;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result};
use blazesym::symbolize::source::{self, Source};
use blazesym::symbolize::{CodeInfo, Input, Reason, Sym, Symbolized, Symbolizer};
use foldhash::HashMap;
use profiler_binary::{Elf, Stubs, SymbolTable, go};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::closures::{self, Numbers};
use crate::declarations::Declarations;
use crate::demangle::{demangle, is_mangled};
use crate::symbolizer::Symbol;

struct ElfFile {
    file: File,
    elf: Elf,
}

pub(crate) struct Resolver {
    symbolizer: Symbolizer,
    binary: ElfFile,
    debug: Option<ElfFile>,
    use_dwarf: bool,
    go: Option<go::Table>,
    /// The plainest exported name of each C function.
    exports: HashMap<u64, String>,
    stubs: OnceCell<Option<Stubs>>,
    numbers: OnceCell<Numbers>,
    raw_symbols: OnceCell<SymbolTable>,
    declarations: Option<Option<Declarations>>,
}

impl Resolver {
    pub(crate) fn new(files: Vec<File>, use_dwarf: bool) -> Result<Self> {
        let mut files = files.into_iter().map(ElfFile::new);
        let binary = files.next().context("no file came with the request")??;
        Ok(Self {
            symbolizer: Symbolizer::builder()
                .enable_demangling(false)
                .enable_auto_reload(false)
                .build(),
            debug: files.next().and_then(Result::ok),
            use_dwarf,
            go: go::Table::find(&binary.elf, &binary.file).ok().flatten(),
            exports: exports(&binary),
            stubs: OnceCell::new(),
            numbers: OnceCell::new(),
            raw_symbols: OnceCell::new(),
            declarations: None,
            binary,
        })
    }

    pub(crate) fn name(&mut self, addresses: &[u64]) -> Result<Vec<Vec<Symbol>>> {
        let richest = self.debug.as_ref().unwrap_or(&self.binary);
        let dwarf = Some(richest).filter(|file| self.use_dwarf && file.elf.has_dwarf());
        let from_dwarf =
            dwarf.map_or(Ok(Vec::new()), |file| file.look_up(&self.symbolizer, addresses, true))?;
        let table = Some(richest)
            .filter(|file| file.elf.section(".symtab").is_some())
            .unwrap_or(&self.binary);
        let from_table = table.look_up(&self.symbolizer, addresses, false)?;

        let mut named = Vec::with_capacity(addresses.len());
        for (at, &address) in addresses.iter().enumerate() {
            let [described, listed] =
                [&from_dwarf, &from_table].map(|all| covering(all.get(at), address));
            let mut symbols = self.frames(address, described, listed);
            if symbols.is_empty()
                && matches!(from_table.get(at), Some(Symbolized::Unknown(Reason::IgnoredError)))
            {
                // blazesym refuses a name that is not UTF-8.
                let mut functions =
                    self.raw_symbols.get_or_init(|| table.symbols(".symtab")).functions();
                let found = functions.find(|it| address.wrapping_sub(it.address) < it.size);
                symbols.extend(
                    found.map(|it| symbol(String::from_utf8_lossy(it.name).into_owned(), None)),
                );
            }
            for (depth, symbol) in symbols.iter_mut().enumerate() {
                let Some(enclosing) = closures::enclosing(&symbol.function) else { continue };
                let declarations = self
                    .declarations
                    .get_or_insert_with(|| Declarations::new(&dwarf?.elf, &dwarf?.file).ok());
                if let Some(declaration) =
                    declarations.as_mut().and_then(|all| all.find(address, depth))
                {
                    symbol.function = closures::declared_name(enclosing, &declaration);
                } else if let Some(listed) =
                    listed.filter(|_| depth == 0 && closures::is_anonymous(&symbol.function))
                {
                    let numbers =
                        self.numbers.get_or_init(|| Numbers::new(&table.symbols(".symtab")));
                    symbol.function = numbers
                        .numbered_name(&symbol.function, listed.addr)
                        .unwrap_or(symbol.function.clone());
                }
            }
            named.push(symbols);
        }
        Ok(named)
    }

    fn frames(&self, address: u64, described: Option<&Sym>, listed: Option<&Sym>) -> Vec<Symbol> {
        if let Some(symbol) =
            self.stub(address).or_else(|| self.go_function(address).filter(|_| described.is_none()))
        {
            return vec![symbol];
        }
        let Some(outer) = described.or(listed) else { return Vec::new() };
        let function = match listed {
            // DWARF leaves out the scope of local C++ functions, and of all with line tables only.
            Some(listed) if is_mangled(&listed.name) && !is_mangled(&outer.name) => {
                demangle(&listed.name)
            }
            _ => self
                .exports
                .get(&listed.unwrap_or(outer).addr)
                .cloned()
                .unwrap_or_else(|| demangle(&outer.name)),
        };
        let inlined = outer.inlined.iter().filter(|_| described.is_some());
        let inlined = inlined.map(|inner| symbol(demangle(&inner.name), inner.code_info.as_ref()));
        [symbol(function, outer.code_info.as_deref())].into_iter().chain(inlined).collect()
    }

    fn stub(&self, address: u64) -> Option<Symbol> {
        let ElfFile { elf, file } = &self.binary;
        elf.stub_table(address)?;
        let target = self
            .stubs
            .get_or_init(|| Stubs::read(elf, file).ok())
            .as_ref()?
            .target(elf, file, address)?;
        Some(symbol(demangle(&String::from_utf8_lossy(target)) + "@plt", None))
    }

    fn go_function(&self, address: u64) -> Option<Symbol> {
        let (table, source) = (self.go.as_ref()?, &self.binary.file);
        let function = table.function(source, address)?;
        let (file, line) = table.file_and_line(source, &function, address).unwrap_or_default();
        Some(Symbol { function: table.name(source, &function)?, file, line })
    }
}

impl ElfFile {
    fn new(mut file: File) -> Result<Self> {
        // blazesym opens by path, and the kernel checks our rights again even on the way through `/proc`.
        if File::open(descriptor_path(&file)).is_err() {
            let mut copy = File::from(memfd_create("binary", MemfdFlags::CLOEXEC)?);
            anyhow::ensure!(
                file.metadata()?.len() <= crate::sandbox::MAX_COPY_BYTES,
                "it is private, and too large to copy"
            );
            file.rewind()?;
            std::io::copy(&mut file, &mut copy)?;
            file = copy;
        }
        Ok(Self { elf: Elf::parse(&file)?, file })
    }

    fn look_up<'a>(
        &self,
        symbolizer: &'a Symbolizer,
        addresses: &[u64],
        debug_syms: bool,
    ) -> Result<Vec<Symbolized<'a>>> {
        let source = Source::Elf(source::Elf {
            debug_syms,
            ..source::Elf::new(descriptor_path(&self.file))
        });
        Ok(symbolizer.symbolize(&source, Input::VirtOffset(addresses))?)
    }

    fn symbols(&self, section: &str) -> SymbolTable {
        SymbolTable::read(&self.elf, &self.file, section).unwrap_or_default()
    }
}

/// blazesym stretches a symbol without a size to the next one, over code that is not its own.
fn covering<'a>(found: Option<&'a Symbolized<'a>>, address: u64) -> Option<&'a Sym<'a>> {
    let is_certain =
        |sym: &&Sym| sym.size.is_some() || sym.addr == address || sym.code_info.is_some();
    found?.as_sym().filter(is_certain).filter(|sym| !sym.name.is_empty())
}

fn symbol(function: String, place: Option<&CodeInfo>) -> Symbol {
    let file = place.map(|place| place.to_path().to_string_lossy().into_owned());
    Symbol {
        function,
        file: file.unwrap_or_default(),
        line: place.and_then(|place| place.line).unwrap_or(0),
    }
}

/// So that `free` is called that with and without the C library's debug package.
fn exports(binary: &ElfFile) -> HashMap<u64, String> {
    let table = binary.symbols(".dynsym");
    let mut functions: Vec<_> = table
        .functions()
        .map(|it| (it, String::from_utf8_lossy(it.name)))
        .filter(|(_, name)| !is_mangled(name))
        .collect();
    // The vDSO's plain names are those of the C library's functions that call it.
    functions.sort_by_key(|(function, name)| {
        (name.starts_with("__vdso_"), std::cmp::Reverse(function.obscurity()))
    });
    functions.into_iter().map(|(function, name)| (function.address, name.into_owned())).collect()
}

fn descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
