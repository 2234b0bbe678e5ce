//! Names addresses in binaries: finds their debug files, asks a symbolizer, and remembers its answers.

use std::cmp::Reverse;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Weak};
use std::time::Instant;

use foldhash::HashMap;
use profiler_binary::{Elf, find_companions, split_file_paths};
use profiler_model::reasons::Unnamed;
use profiler_symbols::{Debuginfod, Download, Failure, Files};

use super::known_names::KnownNames;
use super::symbolizers::{FileSystem, Symbolizers};
use crate::system::clock::{self, Interval, SECOND};
use crate::system::files::TargetFile;
use crate::track::{Binary, CodeId, DebugFiles, OpenBinary, in_each_root};

/// What the names may take between windows.
const MOST_CACHED_BYTES: usize = 6 << 20;
const MOST_CACHED_BINARIES: usize = 1024;
const BETWEEN_SEARCHES: u64 = 60 * SECOND;
const BETWEEN_ATTEMPTS: u64 = 600 * SECOND;

pub(super) struct NativeSymbols {
    pub(super) symbolizers: Symbolizers,
    debuginfod: Option<Debuginfod>,
    known: HashMap<CodeId, Known>,
    windows: u64,
}

/// What is known of one binary.
#[derive(Default)]
pub(super) struct Known {
    binary: Weak<Binary>,
    pub(super) names: KnownNames,
    /// Whether it, or its debug file, has a full symbol table.
    pub(super) has_symbols: bool,
    /// Why the last attempt to name its addresses failed.
    pub(super) failure: Option<Unnamed>,
    /// That of the symbolizer that last had it.
    file_system: FileSystem,
    /// Set while it has no debug information.
    next_search: Option<Interval>,
    /// Set while it counts as damaged.
    next_attempt: Option<Interval>,
    download: DownloadState,
    last_window: u64,
}

#[derive(Default)]
enum DownloadState {
    #[default]
    NotAsked,
    Coming {
        download: Download,
        has_been_awaited: bool,
    },
    Here(TargetFile),
    Absent,
}

struct BinaryFiles<'a> {
    path: &'a Path,
    binary: &'a OpenBinary,
    debug: Option<&'a TargetFile>,
    companions: &'a [TargetFile],
}

impl NativeSymbols {
    pub(super) fn new(symbolizers: Symbolizers, debuginfod: Option<Debuginfod>) -> Self {
        Self { symbolizers, debuginfod, known: HashMap::default(), windows: 0 }
    }

    /// Learns the names of `addresses`. A download is waited for once, until `deadline`.
    pub(super) fn learn(
        &mut self,
        binary: &Arc<Binary>,
        elf: &Elf,
        open: Option<&OpenBinary>,
        mut addresses: Vec<u64>,
        deadline: Instant,
    ) -> &Known {
        let known = self.known.entry(binary.id).or_default();
        known.binary = Arc::downgrade(binary);
        known.last_window = self.windows;
        let Some(open) = open else { return known };
        let (id, now) = (binary.id.0, clock::now());
        self.symbolizers.of(known.file_system).keep(id);
        let find = || DebugFiles::find(elf, &open.file, &binary.path, open.root.as_ref());
        // The user may have followed our advice and installed the debug package.
        let is_installed = known.next_search.as_mut().is_some_and(|next| next.is_due(now))
            && find().debug.is_some();
        if known.receive_download(deadline) || is_installed {
            known.names = KnownNames::default();
            known.next_search = None;
            self.symbolizers.of(known.file_system).unload(id);
        }
        addresses.retain(|&address| !known.names.has(address));
        if addresses.is_empty() || known.next_attempt.as_mut().is_some_and(|next| !next.is_due(now))
        {
            return known;
        }
        addresses.sort_unstable();
        addresses.dedup();

        let is_loaded = self.symbolizers.of(known.file_system).has_loaded(id);
        let mut found = (!is_loaded && open.in_container.is_empty()).then(find);
        let has_debug_file = found.as_ref().unwrap_or(&open.in_container).debug.is_some();
        // A stripped binary may hold a little DWARF, from a library that was linked in.
        let describes_itself = elf.has_dwarf() && elf.section(".symtab").is_some();
        if !is_loaded && !has_debug_file && !describes_itself {
            known.next_search.get_or_insert_with(|| Interval::starting(BETWEEN_SEARCHES, now));
            known.start_download(self.debuginfod.as_ref(), elf, deadline);
        }
        let downloaded = match &known.download {
            DownloadState::Here(file) => Some(file),
            _ => None,
        };
        if let Some((found, debug)) = found.as_mut().zip(downloaded) {
            found.companions =
                find_companions(debug, &binary.path, in_each_root(open.root.as_ref()));
        }
        let DebugFiles { debug, companions } = found.as_ref().unwrap_or(&open.in_container);
        let debug = downloaded.or(debug.as_ref());
        let files = BinaryFiles { path: &binary.path, binary: open, debug, companions };
        if !is_loaded {
            known.has_symbols = debug.is_some() || elf.section(".symtab").is_some();
            known.file_system = files.all().find_map(TargetFile::remote_device);
        }
        let named = self.symbolizers.of(known.file_system).name(id, &files, &addresses);
        let named = named.and_then(|named| match binary.is_still(&open.file) {
            Some(true) => Ok(named),
            Some(false) => Err(Failure::BadFile("it was overwritten".to_owned())),
            None => Err(Failure::Stalled),
        });
        known.note_failure(named.as_ref().err(), binary);
        for (address, symbols) in addresses.into_iter().zip(named.unwrap_or_default()) {
            known.names.remember(address, &symbols, || {
                binary.function_start(&open.file, address).unwrap_or(address)
            });
        }
        known
    }

    /// Call it after each window, and now and then without one.
    pub(super) fn release_idle(&mut self) {
        self.windows += 1;
        let mut by_age: Vec<_> = self.known.iter_mut().collect();
        by_age.sort_unstable_by_key(|(_, known)| (Reverse(known.last_window), known.names.bytes));
        let (mut kept, mut gone) = (0, Vec::new());
        for (rank, (&id, known)) in by_age.into_iter().enumerate() {
            if known.binary.strong_count() == 0 || rank >= MOST_CACHED_BINARIES {
                self.symbolizers.of(known.file_system).unload(id.0);
                gone.push(id);
            } else if kept + known.names.bytes > MOST_CACHED_BYTES {
                known.names = KnownNames::default();
            } else {
                kept += known.names.bytes;
            }
        }
        gone.iter().for_each(|id| drop(self.known.remove(id)));
        self.symbolizers.release_idle();
    }
}

impl Known {
    /// After any failure but a damaged file, the next window tries again.
    fn note_failure(&mut self, failure: Option<&Failure>, binary: &Binary) {
        self.next_attempt = None;
        self.failure = failure.map(|failure| match failure {
            Failure::Killed => Unnamed::SymbolizerKilled,
            Failure::Stalled => Unnamed::BinaryStalled,
            Failure::BadFile(error) => {
                tracing::debug!("{:?} loses its names: {error}", binary.path);
                self.next_attempt = Some(Interval::starting(BETWEEN_ATTEMPTS, clock::now()));
                Unnamed::BinaryDamaged
            }
        });
    }

    fn start_download(&mut self, server: Option<&Debuginfod>, elf: &Elf, deadline: Instant) {
        if let (DownloadState::NotAsked, Some(server), Some(id)) =
            (&self.download, server, &elf.build_id)
            && let Some(download) = server.request(id)
        {
            self.download = DownloadState::Coming { download, has_been_awaited: false };
            self.receive_download(deadline);
        }
    }

    /// Returns whether a debug file has just arrived, which outdates the names so far.
    fn receive_download(&mut self, deadline: Instant) -> bool {
        let DownloadState::Coming { download, has_been_awaited } = &mut self.download else {
            return false;
        };
        let deadline =
            if std::mem::replace(has_been_awaited, true) { Instant::now() } else { deadline };
        match download.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(file) => self.download = DownloadState::Here(TargetFile::Local(file)),
            Err(RecvTimeoutError::Disconnected) => self.download = DownloadState::Absent,
            Err(RecvTimeoutError::Timeout) => {}
        }
        matches!(self.download, DownloadState::Here(_))
    }
}

impl BinaryFiles<'_> {
    fn all(&self) -> impl Iterator<Item = &TargetFile> {
        std::iter::once(&self.binary.file).chain(self.debug).chain(self.companions)
    }
}

impl Files for BinaryFiles<'_> {
    fn descriptors(&self) -> io::Result<Vec<OwnedFd>> {
        self.all().map(TargetFile::descriptor).collect()
    }

    fn split_files(&self, path: &str) -> Vec<OwnedFd> {
        let (places, open) =
            (split_file_paths(path, self.path), in_each_root(self.binary.root.as_ref()));
        // Its symbolizer may wait for no other file system than the binary's.
        let is_safe = |file: &TargetFile| {
            [None, self.binary.file.remote_device()].contains(&file.remote_device())
        };
        let files = places.iter().flat_map(|place| open(place)).filter(is_safe);
        files.flat_map(|file| file.descriptor()).collect()
    }

    fn pin_a_mount(&self) -> bool {
        self.binary.file.pins_a_mount()
            || self.all().skip(1).any(|file| file.remote_device().is_some())
    }
}
