//! Upkeep in small steps: summing windows into coarser ones, deleting old ones, and giving back
//! their disk space.
//!
//! Each step is one transaction that leaves the store whole, so any recorder can stop anywhere.

mod age;
mod event_room;
mod expire;
mod maintainer;
mod maintenance;
mod notices;
mod retention;
mod roll_up;
mod summary;
mod sweep;

pub(crate) use event_room::EventRoom;
pub use maintainer::Upkeep;
pub(crate) use maintainer::{Maintainer, delete_recording};
pub(crate) use notices::Notices;
pub use retention::Retention;
