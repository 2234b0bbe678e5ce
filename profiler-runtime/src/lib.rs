//! What a language runtime says of the code that it runs: how to recognize it, how to walk its
//! frames, and what they are called.
//!
//! Each runtime is a folder behind two traits: [`Runtime`] for what its binary says, and [`Reader`]
//! for one process. A reader sees its process only through [`Memory`] and [`Stack`], so it can be
//! run on made-up memory. Real memory is untrusted, and is read some time after the sample.

pub mod address_map;
mod cache;
mod context;
mod cpython;
mod dotnet;
mod frame_list;
mod function;
mod hotspot;
mod image;
mod interpreter;
mod loads;
mod memory;
pub mod perf_map;
mod perf_map_index;
mod perl;
mod php;
mod registry;
pub mod request;
mod ruby;
mod runtime;
#[cfg(test)]
mod testing;
mod v8;

pub use cache::Cache;
pub use context::{Captured, Context, MachineFrame, Stack, Walked};
pub use function::{Function, SourceFrame};
pub use memory::Memory;
pub use perf_map_index::{PerfMapIndex, PerfMapVersion};
pub use registry::detect;
pub use runtime::{Reader, Runtime, Unwound};
