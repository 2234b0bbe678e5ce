//! Pushing, against real ClickHouse servers, today's engine, and a strict stand-in for Pyroscope.

mod answers;
mod changes;
mod daemonset;
mod faults;
mod overlap;
mod proxy;
mod pyroscope;
mod queue;
mod reading;
mod schema;
mod secrets;
mod series;
mod support;
mod upgrade;
mod users;
