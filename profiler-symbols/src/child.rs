//! The symbolizer child. It parses the symbols and DWARF of untrusted binaries, so it has no
//! privileges, and the daemon outlives it when a file is truncated under its mapping.

use crate::in_process::InProcess;
pub use crate::protocol::NAME;
use crate::protocol::Request;
use crate::symbolizer::Symbolizer;
use crate::{helper, message, sandbox};

/// Answers requests until the daemon closes the socket.
pub fn run() -> anyhow::Result<()> {
    let socket = helper::socket_to_parent()?;
    sandbox::enter()?;
    let mut symbolizer = InProcess::default();
    loop {
        match message::receive(&socket)? {
            (Request::Load { binary, use_dwarf }, files) => {
                symbolizer.load(binary, files, use_dwarf)
            }
            (Request::Prepare { binary, addresses }, _) => {
                message::send(&socket, &symbolizer.missing_split_files(binary, &addresses), &[])?;
            }
            (Request::Split { binary, path }, files) => {
                symbolizer.add_split_files(binary, path, files)
            }
            (Request::Unload { binary }, _) => symbolizer.unload(binary),
            (Request::Name { binary, addresses }, _) => {
                message::send(&socket, &symbolizer.look_up(binary, &addresses), &[])?;
            }
        }
    }
}
