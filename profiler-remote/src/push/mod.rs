//! The loop that sends a store's windows to one destination, and the handle that steers it.

mod backoff;
mod pusher;
mod status;

pub use pusher::{PushHandle, Pusher};
