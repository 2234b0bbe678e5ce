//! The model and its formats, on profiles that the tests make.

#![cfg(test)]

mod build;
mod formats;
mod merging;
mod pprof;
mod quality;
mod released;
