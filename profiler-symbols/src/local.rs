//! Names the addresses of a binary on this machine, in the calling process.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use profiler_binary::Elf;

use crate::resolver::Resolver;
use crate::scratch::Scratch;
use crate::symbolizer::Symbol;

pub struct LocalBinary<Open> {
    resolver: Resolver,
    open: Open,
    path: std::path::PathBuf,
    pub has_debug_file: bool,
}

/// How many of some addresses get each part of a description.
#[derive(Clone, Copy, Default)]
pub struct Described {
    pub addresses: usize,
    pub named: usize,
    pub with_lines: usize,
    /// Whether a `.dwo`, `.dwp` or `dwz` file is missing, and with it the inlined calls.
    pub lacks_files: bool,
}

impl<Open: Fn(&Path) -> Vec<File>> LocalBinary<Open> {
    /// `file` lies at `path`, and `open` gives the files at a path, in each root that counts.
    /// Without `debug`, a debug file is looked for as the daemon does.
    pub fn new(file: File, debug: Option<File>, path: &Path, open: Open) -> Result<Self> {
        let elf = Elf::parse(&file)?;
        let debug = debug.or_else(|| elf.find_debug_file(&file, path, &open));
        let companions =
            profiler_binary::find_companions(debug.as_ref().unwrap_or(&file), path, &open);
        let has_debug_file = debug.is_some();
        let files = [file].into_iter().chain(debug).chain(companions).collect();
        let resolver = Resolver::new(files, true, Scratch::default())?;
        Ok(Self { resolver, open, path: path.to_owned(), has_debug_file })
    }

    /// As [`crate::Symbolizer::name`].
    pub fn name(&mut self, addresses: &[u64]) -> Result<Vec<Vec<Symbol>>> {
        self.find_split_files(addresses);
        self.resolver.name(addresses)
    }

    pub fn describe(&mut self, addresses: &[u64]) -> Result<Described> {
        let named = self.name(addresses)?;
        let outer = || named.iter().filter_map(|frames| frames.first());
        Ok(Described {
            addresses: addresses.len(),
            named: outer().count(),
            with_lines: outer().filter(|symbol| !symbol.file.is_empty()).count(),
            lacks_files: self.resolver.lacks_files(addresses),
        })
    }

    fn find_split_files(&mut self, addresses: &[u64]) {
        for wanted in self.resolver.missing_split_files(addresses) {
            let places = profiler_binary::split_file_paths(&wanted, &self.path);
            let files = places.iter().flat_map(|place| (self.open)(place)).collect();
            self.resolver.add_split_files(wanted, files);
        }
    }
}

/// Opening a FIFO would block.
pub fn open_regular(path: &Path) -> std::io::Result<File> {
    match path.metadata()?.is_file() {
        true => File::open(path),
        false => Err(std::io::Error::other("it is not a regular file")),
    }
}
