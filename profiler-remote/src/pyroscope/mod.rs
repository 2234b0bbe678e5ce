//! Pushing profiles to Pyroscope.

mod exporter;
mod labels;
mod parts;

pub(crate) use exporter::PyroscopeExporter;
pub use labels::check_labels;
