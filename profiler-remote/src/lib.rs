//! Sends profiles to ClickHouse, Pyroscope and OTLP receivers, and reads a fleet's back.
//!
//! A [`Pusher`] takes the windows that wait in a store's [`profiler_store::Outbox`], and gives them
//! to the exporter for its [`Address`]. On ClickHouse they go into tables that a [`Schema`] has made,
//! and [`connect`] reads all hosts' windows there as one store.

mod clickhouse;
mod conventions;
mod error;
mod exporter;
mod http;
mod otlp;
mod push;
mod pyroscope;

pub use clickhouse::{ClickHouseExporter, Cluster, Schema, SchemaChange, connect};
pub use error::{Error, Failure};
pub use http::{Address, Protocol, SECRET_VARIABLES, Server};
pub use push::{PushHandle, Pusher};
pub use pyroscope::check_labels;
