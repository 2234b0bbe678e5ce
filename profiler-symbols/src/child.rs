//! The symbolizer child. It parses the symbols and DWARF of untrusted binaries, so it has no
//! privileges, and the daemon outlives it when a file is truncated under its mapping.

use std::time::{Duration, Instant};

use crate::in_process::InProcess;
pub use crate::protocol::NAME;
use crate::protocol::Request;
use crate::scratch::Scratch;
use crate::symbolizer::Symbolizer;
use crate::{helper, message, pages, sandbox};

/// Of work. Little memory is freed in less.
const BETWEEN_TRIMS: Duration = Duration::from_millis(30);

/// Answers requests until the daemon closes the socket.
pub fn run() -> anyhow::Result<()> {
    let socket = helper::socket_to_parent()?;
    pages::start_limiting()?;
    sandbox::enter()?;
    let mut symbolizer = InProcess::default();
    let mut worked = Duration::ZERO;
    loop {
        let (request, mut files) = message::receive(&socket)?;
        let began = Instant::now();
        match request {
            Request::Load { binary, use_dwarf, room } => {
                let scratch = room.and_then(|room| Some(Scratch::new(files.pop()?.into(), room)));
                symbolizer.load(binary, files, use_dwarf, scratch.unwrap_or_default());
            }
            Request::Prepare { binary, addresses } => {
                message::send(&socket, &symbolizer.missing_split_files(binary, &addresses), &[])?;
            }
            Request::Split { binary, path } => symbolizer.add_split_files(binary, path, files),
            Request::Unload { binary } => symbolizer.unload(binary),
            Request::Name { binary, addresses } => {
                message::send(&socket, &symbolizer.look_up(binary, &addresses), &[])?;
            }
        }
        worked += began.elapsed();
        if worked >= BETWEEN_TRIMS {
            worked = Duration::ZERO;
            return_freed_memory();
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
