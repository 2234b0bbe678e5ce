//! The symbolizers: one for local files, and one for each remote file system, so that a file system
//! that stalls holds up no binary but its own.

use foldhash::HashMap;
use profiler_symbols::{Sandboxed, Symbolizer};

/// The device of a remote file system, or none for all that are local.
pub(super) type FileSystem = Option<u64>;

#[derive(Clone, Default)]
pub(crate) struct SymbolizerStatus {
    /// The processes that are running.
    pub(crate) pids: Vec<u32>,
    /// How often one has died at work.
    pub(crate) deaths: u64,
}

pub(crate) struct Symbolizers {
    new: fn(FileSystem) -> Box<dyn Symbolizer>,
    by_file_system: HashMap<FileSystem, Box<dyn Symbolizer>>,
    deaths: u64,
}

impl Symbolizers {
    pub(crate) fn sandboxed() -> Self {
        Self::made_by(|file_system| match file_system {
            Some(_) => Box::new(Sandboxed::for_remote_files()),
            None => Box::new(Sandboxed::default()),
        })
    }

    pub(crate) fn made_by(new: fn(FileSystem) -> Box<dyn Symbolizer>) -> Self {
        Self { new, by_file_system: HashMap::default(), deaths: 0 }
    }

    pub(super) fn of(&mut self, file_system: FileSystem) -> &mut dyn Symbolizer {
        &mut **self.by_file_system.entry(file_system).or_insert_with(|| (self.new)(file_system))
    }

    pub(super) fn release_idle(&mut self) {
        self.by_file_system.retain(|_, symbolizer| {
            self.deaths += symbolizer.take_deaths();
            symbolizer.release_idle();
            symbolizer.pid().is_some()
        });
    }

    pub(super) fn stop(&mut self) {
        self.release_idle();
        self.by_file_system.clear();
    }

    pub(super) fn status(&self) -> SymbolizerStatus {
        let pids = self.by_file_system.values().filter_map(|symbolizer| symbolizer.pid()).collect();
        SymbolizerStatus { pids, deaths: self.deaths }
    }
}
