//! Servers that profiles go to: their URLs, their credentials, and requests over HTTP or TLS.

mod address;
mod credentials;
mod server;
mod small_file;

pub(crate) use address::OTLP_ROUTE;
pub use address::{Address, Protocol};
pub use credentials::SECRET_VARIABLES;
pub use server::Server;
pub(crate) use server::{LastAnswer, PROTOBUF, gzip};
