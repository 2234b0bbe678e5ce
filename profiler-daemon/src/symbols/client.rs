//! Runs the symbolizer child, and replaces it when a binary kills it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use foldhash::HashMap;

use super::child;
use super::protocol::{self, Reply, Request, Symbol};
use crate::clock::{self, SECOND};
use crate::processes::{CodeId, procfs};

/// A child that takes longer over one batch is taken for hung.
const PATIENCE: Duration = Duration::from_secs(60);
const MOST_ATTEMPTS: usize = 6;
const ADDRESSES_A_BATCH: usize = 2048;
/// A child that is larger after a window is replaced. Any less, and it would spend its time
/// reading the same debug information again.
const MOST_RESTING_BYTES: u64 = 256 << 20;
const MOST_LOADED: usize = 64;
/// The child's mapping of a file keeps its filesystem busy. That matters less for the root one.
const LONGEST_IDLE: u64 = 20 * SECOND;
const LONGEST_IDLE_ON_ROOT: u64 = 300 * SECOND;

/// Why a binary got no names.
pub(super) enum Failure {
    BadFile(String),
    /// No child lived long enough, through no fault of the file.
    Killed,
}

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
    /// A binary that is to blame for a failure gets a second try without its DWARF. A child that
    /// was killed from outside says nothing about the binary, and another gets the same work.
    pub(super) fn name(
        &mut self,
        binary: CodeId,
        files: &Files,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, Failure> {
        let mut use_dwarf = true;
        for _ in 0..MOST_ATTEMPTS {
            let oom_kills = procfs::oom_kills();
            let Ok(child) = self.running() else { continue };
            let fault = match child.name(binary, files, addresses, use_dwarf) {
                Ok(Ok(named)) => return Ok(named),
                Ok(Err(refusal)) => {
                    child.unload(binary);
                    refusal
                }
                Err(error) => {
                    let was_killed = child.was_killed(&error);
                    self.child = None;
                    self.deaths += 1;
                    if was_killed {
                        // Where memory is short, the DWARF is what takes it.
                        use_dwarf &= procfs::oom_kills() == oom_kills;
                        continue;
                    }
                    format!("the symbolizer died on it: {error}")
                }
            };
            if !std::mem::take(&mut use_dwarf) {
                return Err(Failure::BadFile(fault));
            }
        }
        Err(Failure::Killed)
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

    /// Whether a signal from outside ended it, and not a crash. `error` is how its socket failed.
    fn was_killed(&mut self, error: &io::Error) -> bool {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        const CRASHES: [i32; 6] =
            [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP];
        // Only a child that is on its way out has closed its end.
        if ![BrokenPipe, ConnectionReset, UnexpectedEof].contains(&error.kind()) {
            return false;
        }
        let signal = self.process.wait().ok().and_then(|status| status.signal());
        signal.is_some_and(|signal| !CRASHES.contains(&signal))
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
