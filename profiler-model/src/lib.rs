//! The profile that every part of profilerd speaks, and its file formats.

mod coverage;
pub mod filter;
pub mod format;
mod frame;
mod kind;
pub mod label;
mod merge;
mod meta;
mod profile;
pub mod quality;
mod run;
pub mod schedule;
mod table;

pub use coverage::Coverage;
pub use frame::{Frame, FrameKind, Module, TRUNCATED, UNKNOWN, named_after_binary};
pub use kind::TimeKind;
pub use merge::Importer;
pub use meta::{Extent, Meta, Unit};
pub use profile::{Cost, Profile, Sample};
pub use quality::Quality;
pub use run::RunOutcome;
pub use table::{FrameId, LabelSetId, ModuleId, StackId, StringId, Table};
