//! The prost types of this folder's `.proto` files.
//!
//! They are committed, so that a build needs no protobuf compiler. After a change to a `.proto`
//! file, `cargo test -p profiler-proto` writes them anew.

pub mod otlp {
    include!("generated/otlp.rs");
}

pub mod pprof {
    include!("generated/pprof.rs");
}

pub mod pyroscope {
    include!("generated/pyroscope.rs");
}
