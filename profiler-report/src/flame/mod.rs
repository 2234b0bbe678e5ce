//! Flame graphs as SVG, and as data.

mod columns;
mod data;
mod diff_data;
mod diff_svg;
mod differential;
mod grow;
mod judged;
mod layout;
mod plain;
mod resident;
pub(crate) mod svg;

pub use data::{Graph, graph, matched};
pub use diff_data::{DiffGraph, diff_graph};
pub use diff_svg::Drawing;
pub use differential::write_diff;
pub use grow::View;
pub use plain::{write, write_with_quality};
pub use resident::write_resident_diff;
