//! What the daemon and a file server say to each other. Each request has one reply.

use serde::{Deserialize, Serialize};

use super::direct::FileStat;

/// The `argv[0]` under which profilerd is a file server.
pub(crate) const NAME: &str = "profilerd-files";
pub(super) const LARGEST_READ: usize = 256 << 10;

/// The number under which a server holds a file.
pub(super) type FileNumber = u64;

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// The files to close first.
    pub(super) closed: Vec<FileNumber>,
    pub(super) file: FileNumber,
    pub(super) operation: Operation,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Operation {
    Nothing,
    OpenLink(String),
    /// Comes with the root's descriptor.
    OpenBelow {
        path: Vec<u8>,
        follows_link: bool,
    },
    Stat,
    Read {
        offset: u64,
        len: usize,
    },
    /// Sends the file on the socket that comes with this.
    Send,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Done,
    Stat(FileStat),
    Bytes(Vec<u8>),
    /// With the `errno`, or none if the file ends too soon or is of the wrong kind.
    Failed(Option<i32>),
}
