//! Finds the symbols of a build by its ID: in given files, in installed ones, and through debuginfod.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use lru::LruCache;
use profiler_binary::Elf;
use ureq::tls::TlsConfig;
use walkdir::WalkDir;

use crate::debuginfod::Debuginfod;
use crate::local::{LocalBinary, open_regular};
use crate::symbolizer::Symbol;

/// Under all the given folders.
const MOST_FILES: usize = 200_000;
const MOST_CACHED_BUILDS: NonZero<usize> = NonZero::new(256).unwrap();
const PACKAGED: [&str; 6] = ["/usr/lib", "/usr/lib64", "/usr/bin", "/usr/sbin", "/lib", "/lib64"];
/// As many as debuginfod's queue holds.
const DOWNLOADS_AT_ONCE: usize = 64;

/// The code of one build that has no names.
#[derive(Default)]
pub struct Wanted {
    /// Where the binary lay when it was recorded.
    pub path: PathBuf,
    pub addresses: BTreeSet<u64>,
    /// False if the recording had its symbols, so that only a given file may know more.
    pub lacks_symbols: bool,
}

/// The function at each address that has one.
pub type Names = Arc<HashMap<u64, Symbol>>;

pub struct Library {
    paths: Vec<PathBuf>,
    /// The given files by their build IDs, the one with the most to say last.
    given: OnceLock<HashMap<String, Vec<PathBuf>>>,
    tls: fn() -> TlsConfig,
    debuginfod: OnceLock<Option<Debuginfod>>,
    /// By build ID, with the addresses that were asked for. A page asks again with each click.
    known: Mutex<LruCache<String, (BTreeSet<u64>, Names), RandomState>>,
}

impl Library {
    pub fn new(paths: Vec<PathBuf>, tls: fn() -> TlsConfig) -> Self {
        let known = Mutex::new(LruCache::with_hasher(MOST_CACHED_BUILDS, RandomState::default()));
        Self { paths, given: OnceLock::new(), tls, debuginfod: OnceLock::new(), known }
    }

    /// Fails on the first given path that can be of no use.
    pub fn check(&self) -> Result<(), (&Path, io::Error)> {
        self.paths.iter().try_for_each(|path| check(path).map_err(|error| (&**path, error)))
    }

    pub fn has_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    /// Whether a given file is of that build.
    pub fn holds(&self, build_id: &str) -> bool {
        self.given().contains_key(build_id)
    }

    /// Both maps are by build ID.
    pub fn name(&self, wanted: &BTreeMap<String, Wanted>) -> HashMap<String, Names> {
        let (mut found, mut missing) = (HashMap::default(), Vec::new());
        // The ID comes from a profile, and goes into paths and URLs.
        let is_id =
            |id: &str| (4..=128).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit());
        for (id, binary) in wanted.iter().filter(|(id, _)| is_id(id)) {
            if let Some(names) = self.cached(id, binary) {
                found.insert(id.clone(), names);
            } else if let Some(symbols) = self.local_file(id, binary) {
                found.insert(id.clone(), self.look_up(id, binary, symbols));
            } else if binary.lacks_symbols {
                missing.push((id, binary));
            }
        }
        for batch in missing.chunks(DOWNLOADS_AT_ONCE) {
            let Some(server) = self.debuginfod() else { break };
            let downloads: Vec<_> = batch.iter().map(|(id, _)| server.request(id)).collect();
            for (&(id, binary), download) in batch.iter().zip(downloads) {
                match download.and_then(|download| download.recv().ok()) {
                    Some(file) => drop(found.insert(id.clone(), self.look_up(id, binary, file))),
                    None => self.remember(id, binary, Names::default()),
                }
            }
        }
        found
    }

    fn cached(&self, id: &str, binary: &Wanted) -> Option<Names> {
        let mut known = self.known.lock().ok()?;
        let (asked, names) = known.get(id)?;
        binary.addresses.is_subset(asked).then(|| names.clone())
    }

    fn remember(&self, id: &str, binary: &Wanted, names: Names) {
        if let Ok(mut known) = self.known.lock() {
            known.put(id.to_owned(), (binary.addresses.clone(), names));
        }
    }

    /// A file of that build that has a symbol table or DWARF.
    fn local_file(&self, id: &str, binary: &Wanted) -> Option<File> {
        let given = self.given().get(id).into_iter().flatten().rev().cloned();
        let installed = profiler_binary::debug_file_path(id).filter(|_| binary.lacks_symbols);
        given.chain(installed).find_map(|path| {
            let (elf, file) = of_build(id, &path)?;
            let linked = || elf.find_debug_file(&file, &path, open_regular);
            if richness(&elf) > 0 { Some(file) } else { linked() }
        })
    }

    fn look_up(&self, id: &str, binary: &Wanted, symbols: File) -> Names {
        // The binary itself knows which of a function's names it exports. Any but a package's may
        // lie on a file system that has stalled.
        let packaged =
            Some(&binary.path).filter(|it| PACKAGED.iter().any(|top| it.starts_with(top)));
        let given = self.given().get(id).map_or(&[][..], Vec::as_slice);
        let own = given.iter().chain(packaged).find_map(|path| {
            of_build(id, path).filter(|(elf, _)| elf.section(".text").is_some()).zip(Some(&**path))
        });
        let (file, debug, path) = match own {
            Some(((_, own), path)) => (own, Some(symbols), path),
            None => (symbols, None, given.last().map_or(Path::new("/"), PathBuf::as_path)),
        };
        let addresses = Vec::from_iter(binary.addresses.iter().copied());
        let open = |path: &Path| Vec::from_iter(open_regular(path));
        let named =
            LocalBinary::new(file, debug, path, open).and_then(|mut it| it.name(&addresses));
        let outer =
            |(address, frames): (u64, Vec<Symbol>)| Some((address, frames.into_iter().next()?));
        let names = addresses.into_iter().zip(named.unwrap_or_default()).filter_map(outer);
        let names = Names::new(names.collect());
        self.remember(id, binary, names.clone());
        names
    }

    fn given(&self) -> &HashMap<String, Vec<PathBuf>> {
        self.given.get_or_init(|| {
            let entries = self
                .paths
                .iter()
                .flat_map(|path| WalkDir::new(path).follow_links(true).into_iter().flatten());
            let describe = |entry: walkdir::DirEntry| {
                let elf = Elf::parse(&open_regular(entry.path()).ok()?).ok()?;
                Some((richness(&elf), elf.build_id?, entry.into_path()))
            };
            let mut files: Vec<_> = entries.take(MOST_FILES).filter_map(describe).collect();
            files.sort_unstable();
            let mut given = HashMap::<_, Vec<_>>::default();
            files.into_iter().for_each(|(_, id, path)| given.entry(id).or_default().push(path));
            given
        })
    }

    fn debuginfod(&self) -> Option<&Debuginfod> {
        let start =
            || Debuginfod::start(std::env::home_dir().as_deref(), self.tls, || Ok(())).ok()?;
        self.debuginfod.get_or_init(start).as_ref()
    }
}

fn check(path: &Path) -> io::Result<()> {
    if path.metadata()?.is_dir() {
        return path.read_dir().map(drop);
    }
    let elf = Elf::parse(&open_regular(path)?).map_err(io::Error::other)?;
    elf.build_id.map(drop).ok_or_else(|| io::Error::other("it has no build ID to be matched by"))
}

fn of_build(id: &str, path: &Path) -> Option<(Elf, File)> {
    let file = open_regular(path).ok()?;
    Some((Elf::parse(&file).ok().filter(|elf| elf.build_id.as_deref() == Some(id))?, file))
}

fn richness(elf: &Elf) -> u8 {
    2 * u8::from(elf.section(".symtab").is_some()) + u8::from(elf.has_dwarf())
}
