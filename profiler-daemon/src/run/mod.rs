//! Run: turns the flags and the configuration into a running pipeline, and tells the user and the
//! service manager how it goes.

mod attached;
mod command;
mod config;
mod flags;
mod logging;
mod messages;
mod metrics;
mod notify;
mod pipeline;
mod plan;
mod record;
pub(crate) mod regressions;
mod runs;
mod session;
mod settings;
mod signals;
mod suspension;

pub(crate) use self::command::LaunchError;
pub(crate) use self::flags::Flags;
pub(crate) use self::logging::start as start_logging;
pub(crate) use self::record::record;
