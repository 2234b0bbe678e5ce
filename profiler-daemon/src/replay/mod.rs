//! Plays the kernel's records through the real watcher, collector and namer, on a made-up machine
//! whose clock the test moves. That needs no privileges, and gives the same answer every time.
//!
//! The records are either captured (`fixtures/capture.sh`) or built here byte by byte.

mod captured;
mod deploys;
mod events;
mod kernel;
mod machine;
mod memory;
mod nest;
mod pipeline;
mod processes;
mod records;
mod runtimes;
mod waits;
mod windows;
