//! What `/proc` says of a process. Other systems have no such files, and so give nothing.

use std::fmt::Display;

use procfs_core::FromRead;
use procfs_core::process::Status;

/// One of a process's files as text. `process` is an ID or `self`.
pub(super) fn text(process: impl Display, file: &str) -> Option<String> {
    let bytes = std::fs::read(format!("/proc/{process}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn status(process: impl Display) -> Option<Status> {
    // The parser takes only UTF-8, which a process's name need not be.
    Status::from_read(text(process, "status")?.as_bytes()).ok()
}
