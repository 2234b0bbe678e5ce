//! The `profctl` binary, on files and stores that the tests make.

#![cfg(test)]

mod bad_input;
mod blame;
mod changes;
mod gate;
mod graphs;
mod history;
mod load;
mod other_tools;
mod quality;
mod reading;
mod scratch;
mod series;
mod store;
mod times;
mod types;
mod waits;
