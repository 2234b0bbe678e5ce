//! The daemon's side of the file servers: a file that one holds, and how long it is waited for.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use profiler_symbols::helper::Helper;
use profiler_symbols::message;

use super::direct::FileStat;
use super::protocol::{FileNumber, LARGEST_READ, NAME, Operation, Reply, Request};

/// The most that a file system can make the daemon wait at a stretch. The kernel's buffer holds
/// the samples of longer than that. Waiting time is earned back at half the rate of the clock.
const MOST_WAITING: Duration = Duration::from_millis(300);
const LONGEST_START: Duration = Duration::from_secs(2);
/// With their symbolizers, these fit under the service's limit on tasks.
const MOST_SERVERS: usize = 8;

static SERVERS: Mutex<Vec<Arc<Server>>> = Mutex::new(Vec::new());

pub(crate) struct RemoteFile {
    server: Arc<Server>,
    number: FileNumber,
}

struct Server {
    device: u64,
    connection: Mutex<Connection>,
    /// The next request takes these along.
    closed: Mutex<Vec<FileNumber>>,
    next_number: AtomicU64,
    /// How many requests have failed for want of an answer.
    stalls: AtomicU64,
}

struct Connection {
    helper: Helper,
    /// Until its reply has come, every other request fails at once.
    is_owed_reply: bool,
    may_wait: Duration,
    waited_at: Instant,
}

impl RemoteFile {
    pub(super) fn open_link(device: u64, path: &str) -> io::Result<Self> {
        Self::open(device, Operation::OpenLink(path.to_owned()), &[])
    }

    pub(super) fn open_below(
        device: u64,
        root: BorrowedFd,
        path: &Path,
        follows_link: bool,
    ) -> io::Result<Self> {
        let path = path.as_os_str().as_bytes().to_vec();
        Self::open(device, Operation::OpenBelow { path, follows_link }, &[root])
    }

    fn open(device: u64, operation: Operation, attached: &[BorrowedFd]) -> io::Result<Self> {
        let server = server_of(device)?;
        let number = server.next_number.fetch_add(1, Ordering::Relaxed);
        // If the reply comes too late, dropping this closes what was opened.
        let file = Self { server, number };
        file.ask(operation, attached).map(|_| file)
    }

    fn ask(&self, operation: Operation, attached: &[BorrowedFd]) -> io::Result<Reply> {
        self.server.ask(self.number, operation, attached)
    }

    pub(super) fn device(&self) -> u64 {
        self.server.device
    }

    pub(super) fn stalls(&self) -> u64 {
        self.server.stalls.load(Ordering::Relaxed)
    }

    pub(super) fn stat(&self) -> io::Result<FileStat> {
        match self.ask(Operation::Stat, &[])? {
            Reply::Stat(stat) => Ok(stat),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }

    pub(super) fn fill(&self, mut offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        for piece in buffer.chunks_mut(LARGEST_READ) {
            match self.ask(Operation::Read { offset, len: piece.len() }, &[])? {
                Reply::Bytes(bytes) if bytes.len() == piece.len() => piece.copy_from_slice(&bytes),
                _ => return Err(ErrorKind::InvalidData.into()),
            }
            offset = offset.saturating_add(piece.len() as u64);
        }
        Ok(())
    }

    /// A socket on which the file waits to be received. Closing that asks its file system nothing.
    pub(super) fn send(&self) -> io::Result<OwnedFd> {
        let (receiving, sending) = UnixStream::pair()?;
        self.ask(Operation::Send, &[sending.as_fd()])?;
        Ok(receiving.into())
    }
}

impl Drop for RemoteFile {
    fn drop(&mut self) {
        // Files that were never opened pile up while a server is stalled. The first is the one asked for.
        const MOST_CLOSED: usize = 4096;
        let mut closed = self.server.closed.lock();
        if closed.len() < MOST_CLOSED {
            closed.push(self.number);
        }
    }
}

impl Server {
    fn start(device: u64) -> io::Result<Self> {
        let helper = Helper::spawn(NAME)?;
        let connection = Connection {
            helper,
            is_owed_reply: false,
            may_wait: LONGEST_START,
            waited_at: Instant::now(),
        };
        let server = Self {
            device,
            connection: Mutex::new(connection),
            closed: Mutex::default(),
            next_number: AtomicU64::new(0),
            stalls: AtomicU64::new(0),
        };
        // The start of the process is not the file system's time.
        let _ = server.ask(0, Operation::Nothing, &[]);
        server.connection.lock().may_wait = MOST_WAITING;
        Ok(server)
    }

    fn ask(
        &self,
        file: FileNumber,
        operation: Operation,
        attached: &[BorrowedFd],
    ) -> io::Result<Reply> {
        let exchange = || {
            let mut connection = self.connection.try_lock_for(MOST_WAITING)?;
            connection.catch_up()?;
            let closed = std::mem::take(&mut *self.closed.lock());
            connection.exchange(&Request { closed, file, operation }, attached)
        };
        match exchange() {
            Some(Reply::Failed(Some(errno))) => Err(io::Error::from_raw_os_error(errno)),
            Some(Reply::Failed(None)) => Err(ErrorKind::UnexpectedEof.into()),
            Some(reply) => Ok(reply),
            None => {
                self.stalls.fetch_add(1, Ordering::Relaxed);
                Err(ErrorKind::TimedOut.into())
            }
        }
    }
}

impl Connection {
    /// Takes the reply that is owed, if it has come.
    fn catch_up(&mut self) -> Option<()> {
        if self.is_owed_reply {
            self.receive_within(Duration::ZERO)?;
        }
        Some(())
    }

    fn exchange(&mut self, request: &Request, attached: &[BorrowedFd]) -> Option<Reply> {
        message::send(&self.helper.socket, request, attached).ok()?;
        self.is_owed_reply = true;
        let started = Instant::now();
        let earned = (self.may_wait + (started - self.waited_at) / 2).min(MOST_WAITING);
        let limit = self.may_wait.max(earned);
        let reply = self.receive_within(limit);
        self.waited_at = Instant::now();
        self.may_wait = limit.saturating_sub((self.waited_at - started) / 2);
        reply
    }

    fn receive_within(&mut self, limit: Duration) -> Option<Reply> {
        if !self.helper.answers_within(limit) {
            return None;
        }
        let (reply, _) = message::receive(&self.helper.socket).ok()?;
        self.is_owed_reply = false;
        Some(reply)
    }
}

fn server_of(device: u64) -> io::Result<Arc<Server>> {
    let mut servers = SERVERS.lock();
    if let Some(server) = servers.iter().find(|server| server.device == device) {
        return Ok(server.clone());
    }
    if servers.len() >= MOST_SERVERS {
        return Err(ErrorKind::TimedOut.into());
    }
    let server = Arc::new(Server::start(device)?);
    servers.push(server.clone());
    Ok(server)
}

/// Closes the files that were dropped, and ends the servers that hold none or have died. One that
/// is stalled stays, so that no second gets stuck beside it.
pub(crate) fn release_idle_servers() {
    SERVERS.lock().retain(|server| {
        let Some(mut connection) = server.connection.try_lock() else { return true };
        let (is_alive, is_stalled) =
            (connection.helper.is_alive(), connection.catch_up().is_none());
        drop(connection);
        let is_kept = is_alive && (is_stalled || Arc::strong_count(server) > 1);
        if is_kept && !is_stalled && !server.closed.lock().is_empty() {
            let _ = server.ask(0, Operation::Nothing, &[]);
        }
        is_kept
    });
}
