//! The model and its formats, on profiles that the tests make.

#![cfg(test)]

mod build;
mod formats;
mod memory;
mod merging;
mod pgo;
mod pprof;
mod quality;
mod released;
mod split;
