//! Runs the symbolizer child, and replaces it when it dies, grows too large or gets stuck.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use procfs_core::FromRead;
use procfs_core::process::Stat;
use serde::de::DeserializeOwned;

use crate::helper::Helper;
use crate::protocol::{NAME, Reply, Request};
use crate::symbolizer::{BinaryId, Failure, Files, Symbol, Symbolizer};
use crate::{message, scratch_file};

/// A child that takes longer over one batch is taken for hung.
const LONGEST_BATCH: Duration = Duration::from_secs(60);
/// A child that is blocked for this long without running waits for a file system that has stalled.
const LONGEST_BLOCK: Duration = Duration::from_secs(2);
/// After that, nothing is asked of the file system for this long.
const PAUSE_AFTER_STALL: Duration = Duration::from_secs(30);
const MOST_ATTEMPTS: usize = 6;
const ADDRESSES_A_BATCH: usize = 2048;
/// A child that is larger after a window is replaced. Only one without scratch files gets there.
const MOST_RESTING_BYTES: u64 = 256 << 20;
const MOST_LOADED: usize = 128;
/// The child's mapping of a file keeps its file system busy.
const LONGEST_IDLE_IF_PINNING: Duration = Duration::from_secs(20);
const LONGEST_IDLE: Duration = Duration::from_secs(3600);

/// The child starts when it is needed, and ends when this is dropped.
#[derive(Default)]
pub struct Sandboxed {
    child: Option<Child>,
    /// Whether the files are on a file system that may stop answering.
    may_stall: bool,
    /// The child that got stuck, and when. No other is started while it lives.
    stuck: Option<(Helper, Instant)>,
    deaths: u64,
}

struct Child {
    helper: Helper,
    loaded: HashMap<BinaryId, Loaded>,
    /// Since its size was last looked at.
    has_worked: bool,
}

struct Loaded {
    used_at: Instant,
    /// After this long without use, it is unloaded.
    longest_idle: Duration,
}

/// Why a child gave no reply.
enum Silence {
    /// The files could not be had, so it was not asked.
    NoFiles,
    Blocked,
    Broken(io::Error),
}

impl From<io::Error> for Silence {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

impl Sandboxed {
    /// For the binaries of one network or FUSE file system, so that no others wait for it.
    pub fn for_remote_files() -> Self {
        Self { may_stall: true, ..Self::default() }
    }

    fn running(&mut self) -> io::Result<&mut Child> {
        // One that was killed between two windows is no binary's fault.
        let alive = self.child.take_if(|child| child.helper.is_alive());
        Ok(self.child.insert(alive.map_or_else(Child::spawn, Ok)?))
    }

    fn is_stalled(&mut self) -> bool {
        self.stuck
            .take_if(|(helper, since)| !helper.is_alive() && since.elapsed() > PAUSE_AFTER_STALL);
        self.stuck.is_some()
    }

    fn abandon_child(&mut self) {
        if let Some(Child { mut helper, .. }) = self.child.take() {
            helper.kill();
            self.stuck = Some((helper, Instant::now()));
        }
    }
}

impl Symbolizer for Sandboxed {
    /// A binary that is to blame for a failure gets a second try without its DWARF. A child that
    /// was killed from outside says nothing about the binary, and another gets the same work.
    fn name(
        &mut self,
        binary: BinaryId,
        files: &dyn Files,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, Failure> {
        if self.is_stalled() {
            return Err(Failure::Stalled);
        }
        let (mut use_dwarf, may_stall) = (true, self.may_stall);
        let mut known_oom_kills = None;
        for _ in 0..MOST_ATTEMPTS {
            let Ok(child) = self.running() else { continue };
            let loaded = child.load(binary, files, use_dwarf);
            let fault = match loaded.and_then(|()| child.name(binary, files, addresses, may_stall))
            {
                Ok(Ok(named)) => return Ok(named),
                Ok(Err(refusal)) => {
                    child.unload(binary);
                    refusal
                }
                Err(Silence::NoFiles) => return Err(Failure::Stalled),
                Err(Silence::Blocked) => {
                    self.abandon_child();
                    return Err(Failure::Stalled);
                }
                Err(Silence::Broken(error)) => {
                    let was_killed = child.was_killed(&error);
                    self.child = None;
                    self.deaths += 1;
                    if was_killed {
                        // If it runs out of memory again, the DWARF is what takes it.
                        let now = oom_kills();
                        use_dwarf &= known_oom_kills.replace(now).is_none_or(|then| then == now);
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

    fn has_loaded(&mut self, binary: BinaryId) -> bool {
        let child = self.child.as_mut();
        child.is_some_and(|child| child.loaded.contains_key(&binary) && child.helper.is_alive())
    }

    fn keep(&mut self, binary: BinaryId) {
        if let Some(loaded) = self.child.as_mut().and_then(|it| it.loaded.get_mut(&binary)) {
            loaded.used_at = Instant::now();
        }
    }

    fn unload(&mut self, binary: BinaryId) {
        if let Some(child) = &mut self.child {
            child.unload(binary);
        }
    }

    fn release_idle(&mut self) {
        self.is_stalled();
        let Some(child) = &mut self.child else { return };
        let idle = child.loaded.iter().filter(|(_, it)| it.used_at.elapsed() > it.longest_idle);
        for binary in idle.map(|(&binary, _)| binary).collect::<Vec<_>>() {
            child.unload(binary);
        }
        let is_large = std::mem::take(&mut child.has_worked)
            && child.stat().is_some_and(|stat| {
                stat.rss * rustix::param::page_size() as u64 > MOST_RESTING_BYTES
            });
        if child.loaded.is_empty() || is_large {
            self.child = None;
        }
    }

    fn pid(&self) -> Option<u32> {
        let stuck = self.stuck.as_ref().map(|(helper, _)| helper);
        self.child.as_ref().map(|child| &child.helper).or(stuck).map(Helper::pid)
    }

    fn take_deaths(&mut self) -> u64 {
        std::mem::take(&mut self.deaths)
    }
}

impl Child {
    fn spawn() -> io::Result<Self> {
        let helper = Helper::spawn(NAME)?;
        helper.socket.set_read_timeout(Some(LONGEST_BATCH))?;
        helper.socket.set_write_timeout(Some(LONGEST_BATCH))?;
        Ok(Self { helper, loaded: HashMap::default(), has_worked: false })
    }

    fn stat(&self) -> Option<Stat> {
        Stat::from_file(format!("/proc/{}/stat", self.helper.pid())).ok()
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
        // A status that is late, as under a tracer, is no evidence against the binary.
        let Some(status) = self.helper.wait_for_exit() else { return true };
        status.signal().is_some_and(|signal| !CRASHES.contains(&signal))
    }

    fn load(
        &mut self,
        binary: BinaryId,
        files: &dyn Files,
        use_dwarf: bool,
    ) -> Result<(), Silence> {
        if !self.loaded.contains_key(&binary) {
            let next_to_go = self.loaded.iter().min_by_key(|(_, it)| it.used_at);
            if let Some((&other, _)) = next_to_go.filter(|_| self.loaded.len() >= MOST_LOADED) {
                self.unload(other);
            }
            let descriptors = files.descriptors().map_err(|_| Silence::NoFiles)?;
            let (scratch, room) = scratch_file::create().unzip();
            let descriptors = descriptors.iter().map(AsFd::as_fd);
            let descriptors: Vec<_> =
                descriptors.chain(scratch.as_ref().map(AsFd::as_fd)).collect();
            let request = Request::Load { binary, use_dwarf, room };
            message::send(&self.helper.socket, &request, &descriptors)?;
        }
        let longest_idle = if files.pin_a_mount() { LONGEST_IDLE_IF_PINNING } else { LONGEST_IDLE };
        self.loaded.insert(binary, Loaded { used_at: Instant::now(), longest_idle });
        Ok(())
    }

    fn name(
        &mut self,
        binary: BinaryId,
        files: &dyn Files,
        addresses: &[u64],
        may_stall: bool,
    ) -> Result<Reply, Silence> {
        self.has_worked = true;
        let mut named = Vec::with_capacity(addresses.len());
        for batch in addresses.chunks(ADDRESSES_A_BATCH) {
            let prepare = Request::Prepare { binary, addresses: batch.to_vec() };
            for path in self.ask::<Vec<String>>(&prepare, may_stall)?.into_iter().take(batch.len())
            {
                let found = files.split_files(&path);
                let found: Vec<_> = found.iter().map(AsFd::as_fd).collect();
                message::send(&self.helper.socket, &Request::Split { binary, path }, &found)?;
            }
            match self
                .ask::<Reply>(&Request::Name { binary, addresses: batch.to_vec() }, may_stall)?
            {
                Ok(symbols) if symbols.len() == batch.len() => named.extend(symbols),
                Ok(_) => return Err(Silence::Broken(io::ErrorKind::InvalidData.into())),
                refusal => return Ok(refusal),
            }
        }
        Ok(Ok(named))
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, may_stall: bool) -> Result<T, Silence> {
        message::send(&self.helper.socket, request, &[])?;
        if may_stall {
            self.wait_while_running()?;
        }
        Ok(message::receive(&self.helper.socket)?.0)
    }

    /// Waits for a reply for as long as the child runs, or at least gets pages from its files.
    fn wait_while_running(&self) -> Result<(), Silence> {
        let progress = || {
            let stat = self.stat().filter(|stat| stat.state != 'R')?;
            Some(stat.utime + stat.stime + stat.majflt + stat.minflt)
        };
        let (started, mut before) = (Instant::now(), None);
        while !self.helper.answers_within(LONGEST_BLOCK / 2) {
            let now = progress();
            if now.is_some() && now == std::mem::replace(&mut before, now) {
                return Err(Silence::Blocked);
            }
            if started.elapsed() > LONGEST_BATCH {
                return Err(Silence::Broken(io::ErrorKind::TimedOut.into()));
            }
        }
        Ok(())
    }

    fn unload(&mut self, binary: BinaryId) {
        if self.loaded.remove(&binary).is_some() {
            // If the child is dead, the next request finds out.
            let _ = message::send(&self.helper.socket, &Request::Unload { binary }, &[]);
        }
    }
}

/// How many processes the kernel has killed for lack of memory, in any cgroup.
fn oom_kills() -> Option<u64> {
    let counts = std::fs::read_to_string("/proc/vmstat").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
