//! Profiles by time and label, in SQLite. A store is a folder that holds the database.
//!
//! # Writing
//!
//! A [`Recorder`] writes one recording, a window at a time. Several may share a store.
//!
//! ```
//! use profiler_store::{Kind, NewRecording, Recorder, Retention, Selection, Store};
//! # let folder = tempfile::tempdir()?;
//! # let (dir, mut window) = (folder.path(), profiler_model::Profile::default());
//! # window.meta.start = Some(jiff::Timestamp::now());
//!
//! let name = Some("before".to_owned());
//! let new = NewRecording { name, kind: Kind::Attached, ..NewRecording::default() };
//! let mut recorder = Recorder::begin(dir, new)?;
//! recorder.write_window(&window)?;
//! recorder.maintain(&Retention::default(), jiff::Timestamp::now())?;
//! recorder.finish()?;
//!
//! let store = Store::open(dir)?;
//! let source = store.resolve("before", &jiff::ZonedDateTime::now())?;
//! let loaded = store.load(&Selection::all_of(source))?;
//! assert_eq!(loaded.profile.total(), window.total());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! After each window, a long-lived recorder calls [`Recorder::heartbeat`] and
//! [`Recorder::maintain`], and logs [`Recorder::take_notice`]. The windows of a command go through
//! [`Recorder::write_run_window`], and its outcome through [`Recorder::save_run`].
//!
//! # Reading
//!
//! A [`Store`] lists recordings, turns a word into a [`Source`], and answers a [`Selection`] with
//! one profile ([`Store::load`]), with replicates for a diff ([`Store::replicates`]) or with totals
//! over time ([`Store::timeline`]) or stacks over time ([`Store::slices`]). Reading needs no write access.
//!
//! # Fleets
//!
//! A recording that has [`NewRecording::destinations`] is also a queue, which an [`Outbox`] reads.
//! A server that holds many hosts' windows is read through a [`Backend`] of its own, which shares
//! this crate's rules and messages: [`leave_out_failed`], [`coverage_notes`] and [`no_match`].

mod backend;
mod catalog;
mod codec;
mod database;
mod deploys;
mod dictionary;
mod error;
mod folders;
mod format;
mod health;
mod location;
mod maintain;
mod outbox;
mod range;
mod read;
mod recent_hashes;
mod recorder;
mod recording;
mod samples;
mod selection;
mod slicing;
mod store;
pub mod time;
mod time_set;
mod time_slots;
mod upgrade;
mod varint;
mod window;
mod writer;

pub use backend::Backend;
pub use catalog::alive_until;
pub use error::{Error, Problem};
pub use health::{Health, Heartbeat, PushHealth, Regression};
pub use location::{DATABASE, SERVICE_STORE, sudo_uid, user_store};
pub use maintain::{Retention, Upkeep};
pub use outbox::{Backlog, Batch, Outbox, Queued};
pub use range::{TimeRange, parse_length};
pub use read::{
    MAX_EXAMPLES, NO_WAITS, NONE_PASSES_ALL, coverage_notes, leave_out_failed, no_match,
};
pub use recent_hashes::RecentHashes;
pub use recorder::Recorder;
pub use recording::{EVERY_PROCESS, History, Kind, NewRecording, Recording, check_name};
pub use selection::{Loaded, Note, Outline, Point, Replicates, Selection, Source};
pub use slicing::{Sliced, slice_length};
pub use store::Store;
pub use window::MAX_WINDOW_GAP;
