//! Events in as many columns as a screen has: what each thread did, one thread's flame chart, and a
//! heat map.

mod chart;
mod grid;
mod heat;
mod states;

pub use chart::{Chart, chart};
pub use grid::Grid;
pub use heat::{HeatMap, heat_map};
pub use states::{Tracks, tracks};
