//! The resident memory of every target, which is read from `/proc` while a window is open.

mod gauge;
mod kills;
mod ledger;
pub(crate) mod readings;

pub(super) use self::gauge::Gauge;
