//! What the daemon asks of its symbolizer child.

use serde::{Deserialize, Serialize};

use crate::symbolizer::{BinaryId, Symbol};

/// The `argv[0]` under which profilerd is that child.
pub const NAME: &str = "profilerd-symbolizer";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the binary's descriptors.
    Load {
        binary: BinaryId,
        use_dwarf: bool,
    },
    /// Only this has a reply.
    Name {
        binary: BinaryId,
        addresses: Vec<u64>,
    },
    Unload {
        binary: BinaryId,
    },
}

pub(crate) type Reply = Result<Vec<Vec<Symbol>>, String>;
