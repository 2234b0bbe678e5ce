//! Name: gives each site of a window its functions and lines, and makes a profile of the window.

mod assemble;
#[cfg(feature = "experiments")]
pub(crate) mod by_address;
mod heap;
mod kernel;
mod known_names;
mod namer;
mod native;
mod perf_maps;
mod pods;
mod resident;
mod sites;
mod symbolizers;
mod wait_reasons;
mod waits;

pub(crate) use self::namer::{Namer, NamerOptions};
pub(crate) use self::pods::Pods;
pub(crate) use self::symbolizers::{SymbolizerStatus, Symbolizers};
