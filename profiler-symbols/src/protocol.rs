//! What the daemon asks of its symbolizer child.

use serde::{Deserialize, Serialize};

use crate::symbolizer::{BinaryId, Symbol};

/// The `argv[0]` under which profilerd is that child.
pub const NAME: &str = "profilerd-symbolizer";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with the binary's descriptors, and then that of a scratch file if there is room for one.
    Load {
        binary: BinaryId,
        use_dwarf: bool,
        /// In bytes.
        room: Option<u64>,
    },
    /// Has as its reply the paths of the `.dwo` files that naming these addresses needs.
    Prepare {
        binary: BinaryId,
        addresses: Vec<u64>,
    },
    /// Comes with the descriptors of what was found for one such path.
    Split {
        binary: BinaryId,
        path: String,
    },
    /// Has a [`Reply`].
    Name {
        binary: BinaryId,
        addresses: Vec<u64>,
    },
    Unload {
        binary: BinaryId,
    },
}

pub(crate) type Reply = Result<Vec<Vec<Symbol>>, String>;
