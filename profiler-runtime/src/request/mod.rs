//! The request on which a thread works, as its program publishes it: in Go's pprof labels, or in
//! OpenTelemetry's thread context.

mod key_names;
mod publisher;
mod read;
#[cfg(test)]
mod tests;

pub use self::key_names::KeyNames;
pub use self::publisher::Publisher;
pub use self::read::{Published, Request};
