//! Sends profiles to ClickHouse and Pyroscope, and reads a fleet's back.
