//! Pushing, against real ClickHouse servers, today's engine, and strict stand-ins for the others.

mod answers;
mod changes;
mod daemonset;
mod faults;
mod otlp;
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
