//! Track: which processes are targets, and what code each has mapped. The watcher turns the
//! kernel's side-band records into changes, which the collector replays in step with the samples.

mod binaries;
mod binary;
mod change;
mod debug_files;
mod lineage;
mod mappings;
mod notices;
mod plans;
mod publishers;
mod recipes;
mod targets;
mod thread;
mod watcher;

pub(crate) use self::binary::{Binary, CodeId, OpenBinary};
pub(crate) use self::change::{Change, Changes, Snapshot};
pub(crate) use self::debug_files::{DebugFiles, in_each_root};
pub(crate) use self::mappings::{Backing, Mapping, Mappings};
pub(crate) use self::notices::Notice;
pub(crate) use self::thread::spawn;
pub(crate) use self::watcher::{Watcher, WatcherOptions};
