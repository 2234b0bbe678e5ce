//! Reads command lines for a thread that must not wait. They lie in their process's memory, so a read
//! waits for as long as that process is stuck in a page fault or in `mmap`.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::host::Host;
use super::threads;

/// The ring of samples outlasts this.
const PATIENCE: Duration = Duration::from_millis(200);
/// While this many reads hang, no other is tried.
const MOST_STUCK: usize = 8;

pub(crate) struct CommandLines {
    host: &'static dyn Host,
    reader: Option<Reader>,
    /// The threads that were given up on, each with its process. They end when their read does.
    stuck: Vec<(u32, JoinHandle<()>)>,
}

struct Reader {
    pids: SyncSender<u32>,
    lines: Receiver<Option<String>>,
    thread: JoinHandle<()>,
}

impl CommandLines {
    pub(crate) fn new(host: &'static dyn Host) -> Self {
        Self { host, reader: None, stuck: Vec::new() }
    }

    /// None for a process that has ended or is stuck.
    pub(crate) fn read(&mut self, pid: u32) -> Option<Arc<str>> {
        self.stuck.retain(|(_, thread)| !thread.is_finished());
        if self.stuck.len() >= MOST_STUCK || self.stuck.iter().any(|&(stuck, _)| stuck == pid) {
            return None;
        }
        let reader = self.reader.take().or_else(|| Reader::start(self.host))?;
        reader.pids.send(pid).ok()?;
        let Ok(line) = reader.lines.recv_timeout(PATIENCE) else {
            self.stuck.push((pid, reader.thread));
            return None;
        };
        self.reader = Some(reader);
        line.map(Arc::from)
    }
}

impl Reader {
    fn start(host: &'static dyn Host) -> Option<Self> {
        let ((pids, asked), (answers, lines)) = (sync_channel(1), sync_channel(1));
        let serve = move || {
            for pid in asked {
                let _ = answers.send(host.command_line(pid));
            }
        };
        Some(Self { pids, lines, thread: threads::spawn_urgent("cmdline", serve).ok()? })
    }
}
