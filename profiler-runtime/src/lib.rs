//! What a language runtime says of the code that it runs: how to recognize it, how to walk its
//! frames, and what they are called.
//!
//! Each runtime is a module behind the trait [`Runtime`]. It sees a process only through
//! [`Target`], so it can be run on captured memory. That memory is untrusted.

mod cpython;
mod dotnet;
mod hotspot;
pub mod perf_map;
mod registry;
mod runtime;
mod v8;

pub use registry::detect;
pub use runtime::{Runtime, Target};
