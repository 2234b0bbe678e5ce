//! Profiles for compilers, with which they optimize the next build.

mod compiler;
mod go;
mod llvm;

pub use compiler::{Caveat, Compiler, Unfit};
