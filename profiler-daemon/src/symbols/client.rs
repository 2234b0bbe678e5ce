//! Runs the symbolizer child, and replaces it when a binary kills it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use foldhash::HashMap;

use super::child;
use super::protocol::{self, Reply, Request, Symbol};
use crate::clock::{self, SECOND};
use crate::processes::{CodeId, procfs};

/// A child that takes longer over one batch is taken for hung.
const PATIENCE: Duration = Duration::from_secs(60);
const ADDRESSES_A_BATCH: usize = 2048;
/// A child that is larger after a window is replaced. Any less, and it would spend its time
/// reading the same debug information again.
const MOST_RESTING_BYTES: u64 = 256 << 20;
const MOST_LOADED: usize = 64;
/// The child's mapping of a file keeps its filesystem busy. That matters less for the root one.
const LONGEST_IDLE: u64 = 20 * SECOND;
const LONGEST_IDLE_ON_ROOT: u64 = 300 * SECOND;

/// The files of one binary.
pub(super) struct Files<'a> {
    pub(super) binary: &'a File,
    pub(super) debug: Option<&'a File>,
}

#[derive(Default)]
pub(super) struct Client {
    child: Option<Symbolizer>,
    pub(super) deaths: u64,
}

struct Symbolizer {
    process: Child,
    socket: UnixStream,
    /// With the time at which each is unloaded unless it is used again.
    loaded: HashMap<CodeId, u64>,
    /// Since its size was last looked at.
    has_worked: bool,
}

impl Client {
    /// A binary that fails gets a second try without its DWARF, in a fresh child if the first died.
    pub(super) fn name(
        &mut self,
        binary: CodeId,
        files: &Files,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, String> {
        let mut attempt = |use_dwarf| {
            let named =
                self.running().and_then(|child| child.name(binary, files, addresses, use_dwarf));
            if named.is_err() {
                (self.child, self.deaths) = (None, self.deaths + 1);
            } else if matches!(named, Ok(Err(_))) {
                self.unload(binary);
            }
            named.unwrap_or_else(|error| Err(format!("the symbolizer died on it: {error}")))
        };
        attempt(true).or_else(|_| attempt(false))
    }

    /// If so, it needs no files to name more of it.
    pub(super) fn has_loaded(&mut self, binary: CodeId) -> bool {
        self.child
            .as_mut()
            .is_some_and(|child| child.loaded.contains_key(&binary) && child.is_alive())
    }

    /// It starts again when it is needed.
    pub(super) fn stop(&mut self) {
        self.child = None;
    }

    pub(super) fn pid(&self) -> Option<u32> {
        self.child.as_ref().map(|child| child.process.id())
    }

    fn running(&mut self) -> io::Result<&mut Symbolizer> {
        // One that was killed between two windows is no binary's fault.
        let alive = self.child.take_if(Symbolizer::is_alive);
        Ok(self.child.insert(alive.map_or_else(Symbolizer::spawn, Ok)?))
    }

    pub(super) fn unload(&mut self, binary: CodeId) {
        if let Some(child) = &mut self.child {
            child.unload(binary);
        }
    }

    pub(super) fn let_go_of_idle(&mut self) {
        let Some(child) = &mut self.child else { return };
        let now = clock::now();
        let idle: Vec<CodeId> = child
            .loaded
            .iter()
            .filter(|&(_, &until)| until < now)
            .map(|(&binary, _)| binary)
            .collect();
        idle.into_iter().for_each(|binary| child.unload(binary));
        let is_large = std::mem::take(&mut child.has_worked)
            && procfs::stat(child.process.id())
                .is_some_and(|it| it.resident_bytes > MOST_RESTING_BYTES);
        if child.loaded.is_empty() || is_large {
            self.child = None;
        }
    }
}

impl Symbolizer {
    fn spawn() -> io::Result<Self> {
        let (socket, childs_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        // The link works even after an upgrade has replaced the file.
        let process = Command::new("/proc/self/exe")
            .arg0(child::NAME)
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(childs_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket, loaded: HashMap::default(), has_worked: false })
    }

    fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    fn name(
        &mut self,
        binary: CodeId,
        files: &Files,
        addresses: &[u64],
        use_dwarf: bool,
    ) -> io::Result<Reply> {
        if !self.loaded.contains_key(&binary) {
            let next_to_go =
                self.loaded.iter().min_by_key(|&(_, until)| until).map(|(&binary, _)| binary);
            if let Some(other) = next_to_go.filter(|_| self.loaded.len() >= MOST_LOADED) {
                self.unload(other);
            }
            let descriptors: Vec<_> =
                [files.binary].into_iter().chain(files.debug).map(File::as_fd).collect();
            protocol::send(&self.socket, &Request::Load { binary, use_dwarf }, &descriptors)?;
        }
        let stat = files.binary.metadata()?;
        let is_on_root = stat.nlink() > 0 && stat.dev() == std::fs::metadata("/")?.dev();
        self.loaded.insert(
            binary,
            clock::now() + if is_on_root { LONGEST_IDLE_ON_ROOT } else { LONGEST_IDLE },
        );

        self.has_worked = true;
        let mut named = Vec::with_capacity(addresses.len());
        for batch in addresses.chunks(ADDRESSES_A_BATCH) {
            protocol::send(
                &self.socket,
                &Request::Name { binary, addresses: batch.to_vec() },
                &[],
            )?;
            match protocol::receive::<Reply>(&self.socket)?.0 {
                Ok(symbols) if symbols.len() == batch.len() => named.extend(symbols),
                Ok(_) => return Err(io::ErrorKind::InvalidData.into()),
                failure => return Ok(failure),
            }
        }
        Ok(Ok(named))
    }

    fn unload(&mut self, binary: CodeId) {
        if self.loaded.remove(&binary).is_some() {
            // If the child is dead, the next request finds out.
            let _ = protocol::send(&self.socket, &Request::Unload { binary }, &[]);
        }
    }
}

impl Drop for Symbolizer {
    fn drop(&mut self) {
        // Without CAP_KILL, a child that has become another user ends only at the end of its input.
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
