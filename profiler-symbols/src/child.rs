//! The symbolizer child. It parses the symbols and DWARF of untrusted binaries, so it has no
//! privileges, and the daemon outlives it when a file is truncated under its mapping.

use crate::in_process::InProcess;
pub use crate::protocol::NAME;
use crate::protocol::Request;
use crate::scratch::Scratch;
use crate::symbolizer::Symbolizer;
use crate::{helper, message, pages, sandbox};

/// Answers requests until the daemon closes the socket.
pub fn run() -> anyhow::Result<()> {
    let socket = helper::socket_to_parent()?;
    pages::start_limiting()?;
    sandbox::enter()?;
    let mut symbolizer = InProcess::default();
    loop {
        match message::receive(&socket)? {
            (Request::Load { binary, use_dwarf, room }, mut files) => {
                let scratch = room.and_then(|room| Some(Scratch::new(files.pop()?.into(), room)));
                symbolizer.load(binary, files, use_dwarf, scratch.unwrap_or_default());
            }
            (Request::Prepare { binary, addresses }, _) => {
                message::send(&socket, &symbolizer.missing_split_files(binary, &addresses), &[])?;
            }
            (Request::Split { binary, path }, files) => {
                symbolizer.add_split_files(binary, path, files)
            }
            (Request::Unload { binary }, _) => {
                symbolizer.unload(binary);
                return_freed_memory();
            }
            (Request::Name { binary, addresses }, _) => {
                message::send(&socket, &symbolizer.look_up(binary, &addresses), &[])?;
                return_freed_memory();
            }
        }
    }
}

/// A batch leaves holes between what it keeps, and glibc returns only the end of its heap unasked.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
