//! A store that many hosts share, on ClickHouse. docs/fleet.md describes its tables.
//!
//! Everything that a host sends has a key made from its content, and rows with one key count once.
//! So hosts need no coordination, and whatever may not have arrived is sent again.
//!
//! What schema 2 adds to schema 1 is in rows of new kinds, which programs of schema 1 pass over. So
//! there is one way to write and one to read, in whatever order hosts and database are upgraded.

mod catalog;
mod client;
mod frames;
mod keys;
mod kinds;
mod marks;
mod read;
mod row_binary;
mod schema;
mod settings;
mod sql;
mod tables;
mod window_counts;
mod write;

pub use read::connect;
pub use schema::{Schema, SchemaChange};
pub use tables::Cluster;
pub use write::ClickHouseExporter;
