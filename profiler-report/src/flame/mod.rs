//! Flame graphs as SVG, and as data.

mod columns;
mod data;
mod diff_data;
mod differential;
mod grow;
mod judged;
mod layout;
mod plain;
pub(crate) mod svg;

pub use data::{Graph, graph, matched};
pub use diff_data::{DiffGraph, diff_graph};
pub use differential::{Drawing, write_diff};
pub use grow::View;
pub use plain::{write, write_with_quality};
