//! What is known of one target process at the time of a sample.

use std::sync::Arc;

use super::generated::Generated;
use super::requests::Publishing;
use super::runtimes::Runtimes;
use super::unwind::Budget;
use crate::system::cgroup::Cgroup;
use crate::system::clock::SECOND;
use crate::system::command_lines::CommandLines;
use crate::system::host::Host;
use crate::system::procfs;
use crate::track::{Mappings, Snapshot};

/// A process may move to another cgroup without a record.
const CGROUP_MAX_AGE: u64 = 10 * SECOND;
/// A process may give itself a new title at any time. Only the BPF sampler sends it with each sample.
const COMMAND_LINE_MAX_AGE: u64 = SECOND / 10;

#[derive(Default)]
pub(super) struct Process {
    /// Shared with the parent until either maps something.
    pub(super) mappings: Arc<Mappings>,
    pub(super) cgroup: Option<Cgroup>,
    /// With `--cmdline`.
    pub(super) command_line: Option<Arc<str>>,
    pub(super) budget: Budget,
    pub(super) runtimes: Runtimes,
    pub(super) publishing: Publishing,
    pub(super) generated: Option<Generated>,
    /// Whether its user frames are still the daemon's, and say nothing about the command.
    pub(super) is_launching: bool,
    /// From when its mappings are to be read from `/proc` again: records have been lost, or a
    /// binary could not be opened.
    pub(super) stale_from: Option<u64>,
    cgroup_read_at: u64,
    command_line_read_at: u64,
    mappings_searched_at: Option<u64>,
}

impl Process {
    pub(super) fn new(time: u64, Snapshot { cgroup, mappings, command_line }: Snapshot) -> Self {
        Self {
            mappings: Arc::new(mappings),
            cgroup,
            command_line,
            cgroup_read_at: time,
            command_line_read_at: time,
            ..Self::default()
        }
    }

    pub(super) fn fork(&self, time: u64) -> Self {
        Self {
            mappings: self.mappings.clone(),
            cgroup: self.cgroup.clone(),
            command_line: self.command_line.clone(),
            publishing: self.publishing.clone(),
            cgroup_read_at: time,
            command_line_read_at: time,
            ..Self::default()
        }
    }

    /// Once a second, since some code, such as a probe's trampoline, may never be found.
    pub(super) fn may_search_mappings(&mut self, time: u64) -> bool {
        let is_due = self.mappings_searched_at.is_none_or(|last| time > last + SECOND);
        if is_due {
            self.mappings_searched_at = Some(time);
        }
        is_due
    }

    pub(super) fn update_cgroup(&mut self, host: &'static dyn Host, pid: u32, time: u64) {
        if time > self.cgroup_read_at + CGROUP_MAX_AGE {
            self.cgroup = Cgroup::of(host, pid).or(self.cgroup.take());
            self.cgroup_read_at = time;
        }
    }

    /// Takes the command line that came with a sample, or else reads it now and then.
    pub(super) fn update_command_line(
        &mut self,
        command_lines: &mut CommandLines,
        pid: u32,
        time: u64,
        sampled: &[u8],
    ) {
        let is_old = time > self.command_line_read_at + COMMAND_LINE_MAX_AGE;
        let line = if self.is_launching {
            return;
        } else if !sampled.is_empty() {
            procfs::command_line_label(sampled).map(Arc::from)
        } else if is_old && self.command_line.is_some() {
            command_lines.read(pid)
        } else {
            return;
        };
        self.command_line_read_at = time;
        if line.is_some() && line != self.command_line {
            self.command_line = line;
        }
    }
}
