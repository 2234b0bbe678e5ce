//! Sending a host's windows and recordings to the shared store.

mod dictionary;
mod exporter;
mod stack_ids;
mod window_rows;

pub use exporter::ClickHouseExporter;
