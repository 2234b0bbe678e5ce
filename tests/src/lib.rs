//! What the end-to-end tests and the benchmarks share: the real binaries, and workloads.

pub mod accuracy;
pub mod clickhouse;
mod folded;
mod footprint;
pub mod go;
pub mod guest;
mod lab;
pub mod leaks;
mod numbers;
mod outcome;
mod programs;
mod running;
pub mod runtimes;
pub mod scripts;
mod times;

pub use folded::{Folded, Stack};
pub use footprint::{Footprint, children};
pub use lab::{FRAME_POINTERS, Lab, Recorded, TIMED};
pub use numbers::{assert_near, median, numbers};
pub use outcome::{Outcome, taken_and_lost};
pub use programs::{binary, conda, released, rig};
pub use running::{Running, wait_until};
pub use times::Times;
