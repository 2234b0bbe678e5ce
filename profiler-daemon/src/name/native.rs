//! Names addresses in binaries: finds their debug files, asks the child, and remembers its answers.

use std::fs::File;
use std::path::Path;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Weak};
use std::time::Instant;

use foldhash::HashMap;
use profiler_binary::Elf;
use profiler_model::Table;
use profiler_model::quality::Unnamed;

use super::client::{Client, Failure, Files};
use super::debuginfod::{Debuginfod, Download};
use super::protocol::Symbol;
use crate::clock::{Every, SECOND};
use crate::processes::{Binary, CodeId, Handle};
use crate::root::Root;

/// What the answers may take between windows.
const MOST_CACHED_BYTES: usize = 6 << 20;
const MOST_CACHED_BINARIES: usize = 1024;
const BETWEEN_SEARCHES: u64 = 60 * SECOND;
const BETWEEN_ATTEMPTS: u64 = 600 * SECOND;

pub(super) struct NativeSymbols {
    pub(super) client: Client,
    debuginfod: Option<Debuginfod>,
    own_root: Option<Root>,
    known: HashMap<CodeId, Known>,
    windows: u64,
}

/// What is known of one binary.
#[derive(Default)]
pub(super) struct Known {
    binary: Weak<Binary>,
    texts: Table<Box<str>>,
    /// (function, file, line) by address, outermost first.
    frames: HashMap<u64, Box<[[u32; 3]]>>,
    bytes: usize,
    /// Set while it has no debug information.
    next_search: Option<Every>,
    /// Set after naming has failed.
    next_attempt: Option<Every>,
    /// Whether the last attempt ended with the symbolizer killed.
    has_lost_symbolizer: bool,
    remote: Remote,
    last_window: u64,
}

#[derive(Default)]
enum Remote {
    #[default]
    NotAsked,
    /// With whether a window has waited for it already.
    Coming(Download, bool),
    Here(File),
    Absent,
}

impl NativeSymbols {
    pub(super) fn new(debuginfod: Option<Debuginfod>) -> Self {
        Self {
            client: Client::default(),
            debuginfod,
            own_root: Root::own(),
            known: HashMap::default(),
            windows: 0,
        }
    }

    /// Learns the names of `addresses`. A download is waited for once, until `deadline`.
    pub(super) fn learn(
        &mut self,
        binary: &Arc<Binary>,
        elf: &Elf,
        handle: Option<&Handle>,
        mut addresses: Vec<u64>,
        deadline: Instant,
    ) -> &Known {
        let known = self
            .known
            .entry(binary.id)
            .or_insert_with(|| Known { binary: Arc::downgrade(binary), ..Known::default() });
        known.last_window = self.windows;
        let Some(handle) = handle else { return known };
        let roots = [handle.root.as_ref(), self.own_root.as_ref()];
        let find_debug_file = || {
            let open = |path: &Path| roots.map(|root| root?.open(path).ok()).into_iter().flatten();
            (!elf.has_dwarf())
                .then(|| elf.find_debug_file(&handle.file, &binary.path, open))
                .flatten()
        };
        // The user may have followed our advice and installed the debug package.
        let is_installed =
            known.next_search.as_mut().is_some_and(Every::is_due) && find_debug_file().is_some();
        if known.receive_download(deadline) || is_installed {
            (known.frames, known.next_search) = Default::default();
            self.client.unload(binary.id);
        }
        addresses.retain(|address| !known.frames.contains_key(address));
        if addresses.is_empty() || known.next_attempt.as_mut().is_some_and(|next| !next.is_due()) {
            return known;
        }

        let is_loaded = self.client.has_loaded(binary.id);
        let local = if is_loaded { None } else { find_debug_file() };
        if !is_loaded && local.is_none() && !elf.has_dwarf() {
            known.next_search.get_or_insert_with(|| Every::new(BETWEEN_SEARCHES));
            if let (Remote::NotAsked, Some(server), Some(id)) =
                (&known.remote, &self.debuginfod, &elf.build_id)
                && let Some(download) = server.request(id)
            {
                known.remote = Remote::Coming(download, false);
                known.receive_download(deadline);
            }
        }
        let debug =
            if let Remote::Here(file) = &known.remote { Some(file) } else { local.as_ref() };
        addresses.sort_unstable();
        addresses.dedup();
        let named = self.client.name(binary.id, &Files { binary: &handle.file, debug }, &addresses);
        known.has_lost_symbolizer = matches!(named, Err(Failure::Killed));
        let overwritten = || Failure::BadFile("it was overwritten".to_owned());
        match named.and_then(|named| {
            binary.is_still(&handle.file).then_some(named).ok_or_else(overwritten)
        }) {
            Ok(named) => {
                known.next_attempt = None;
                addresses
                    .into_iter()
                    .zip(named)
                    .for_each(|(address, symbols)| known.remember(address, &symbols));
            }
            // The next window tries again.
            Err(Failure::Killed) => known.next_attempt = None,
            Err(Failure::BadFile(error)) => {
                tracing::debug!("{:?} loses its names: {error}", binary.path);
                known.next_attempt = Some(Every::new(BETWEEN_ATTEMPTS));
            }
        }
        known
    }

    /// Call it after each window, and now and then without one.
    pub(super) fn let_go_of_idle(&mut self) {
        self.windows += 1;
        self.client.let_go_of_idle();
        self.known.retain(|_, known| known.binary.strong_count() > 0);
        let mut by_age: Vec<_> =
            self.known.iter().map(|(&id, known)| (known.last_window, known.bytes, id)).collect();
        by_age.sort_unstable_by_key(|&(last_window, bytes, _)| {
            (std::cmp::Reverse(last_window), bytes)
        });
        let mut kept = 0;
        for (rank, (_, bytes, id)) in by_age.into_iter().enumerate() {
            if kept + bytes > MOST_CACHED_BYTES || rank >= MOST_CACHED_BINARIES {
                self.known.remove(&id);
            } else {
                kept += bytes;
            }
        }
    }
}

impl Known {
    /// (function, file, line), outermost first.
    pub(super) fn frames(
        &self,
        address: u64,
    ) -> Result<impl Iterator<Item = (&str, &str, u32)>, Unnamed> {
        let text = |number: u32| &*self.texts.values()[number as usize];
        match self.frames.get(&address) {
            Some(frames) if frames.is_empty() => Err(Unnamed::NoSymbol),
            Some(frames) => Ok(frames
                .iter()
                .map(move |&[function, file, line]| (text(function), text(file), line))),
            None if self.next_attempt.is_some() => Err(Unnamed::BinaryDamaged),
            None if self.has_lost_symbolizer => Err(Unnamed::SymbolizerKilled),
            None => Err(Unnamed::BinaryGone),
        }
    }

    fn remember(&mut self, address: u64, symbols: &[Symbol]) {
        let mut intern = |text: &str| {
            self.texts.intern(text, |text| {
                self.bytes += text.len() + 40;
                text.into()
            })
        };
        let frames = symbols
            .iter()
            .map(|symbol| [intern(&symbol.function), intern(&symbol.file), symbol.line])
            .collect();
        self.bytes += 48 + 12 * symbols.len();
        self.frames.insert(address, frames);
    }

    /// Returns whether a debug file has just arrived, which outdates the names so far.
    fn receive_download(&mut self, deadline: Instant) -> bool {
        let Remote::Coming(download, has_waited) = &mut self.remote else { return false };
        let deadline = if std::mem::replace(has_waited, true) { Instant::now() } else { deadline };
        match download.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(file) => self.remote = Remote::Here(file),
            Err(RecvTimeoutError::Disconnected) => self.remote = Remote::Absent,
            Err(RecvTimeoutError::Timeout) => {}
        }
        matches!(self.remote, Remote::Here(_))
    }
}
