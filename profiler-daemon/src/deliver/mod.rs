//! Deliver: where profiles end up. The writer puts them into the store and the `-o` files, and a
//! pusher for each server sends them on from the store. These threads have the rights of the user
//! who ran `sudo`.

mod backlog;
pub(crate) mod deploys;
mod files;
mod monitor;
mod output;
mod push;
mod store;
mod writer;

pub(crate) use self::backlog::Handover;
pub(crate) use self::monitor::Monitor;
pub(crate) use self::output::Output;
pub(crate) use self::push::{Pushers, prepare_pushers};
pub(crate) use self::writer::{WriterOptions, Written, spawn_writer};
