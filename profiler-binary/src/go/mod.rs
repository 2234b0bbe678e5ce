//! What a Go binary says of its own code, stripped or not.

mod inlined;
mod table;

pub use inlined::{InlineTrees, SourceFrame};
pub use table::{Function, Table};
