//! The profile that every part of profilerd uses, and its file formats.

pub mod cgroup;
mod coverage;
mod deploy;
mod events;
pub mod filter;
pub mod format;
mod function;
mod kind;
pub mod label;
mod losses;
mod merge;
mod meta;
mod pprof_header;
mod profile;
pub mod quality;
pub mod reasons;
pub mod resident;
mod run;
mod sample_type;
pub mod schedule;
mod series;
mod service;
mod shareable;
mod siblings;
mod slices;
mod split;
mod table;
pub mod time;
mod tracks;

pub use coverage::{Coverage, INITIAL_PID_NAMESPACE};
pub use deploy::{Deploy, DeployKind};
pub use events::{Event, EventKind, Events, MOST_EVENTS, Span, WaitCount};
pub use function::{
    Frame, FrameKind, Function, FunctionKind, Language, Module, Step, TRUNCATED, UNKNOWN,
    named_after_binary,
};
pub use kind::{SampleKind, TimeKind};
pub use label::Labels;
pub use losses::{Losses, RecordedWith, Unmarked};
pub use merge::{Importer, NewName};
pub use meta::{Extent, Meta};
pub use profile::Profile;
pub use quality::Quality;
pub use run::{Run, RunOutcome};
pub use sample_type::{Aggregation, SampleType, Unit};
pub use series::{Cost, Measure, Sample, Series};
pub use service::Service;
pub use slices::{Slice, SliceCosts, Slices};
pub use table::{FrameId, FunctionId, LabelSetId, ModuleId, SeriesId, StackId, StringId, Table};
pub use tracks::Track;
