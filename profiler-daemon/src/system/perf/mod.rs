//! Perf events and their rings.

mod events;
mod hotplug;
mod ring;

pub(crate) use self::events::{EventSet, Scope, software_event};
