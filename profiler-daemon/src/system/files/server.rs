//! The helper process that holds the daemon's files on one remote file system. It parses nothing.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use foldhash::HashMap;
use profiler_symbols::{helper, message};

use super::direct::{self, FileStat};
pub(crate) use super::protocol::NAME;
use super::protocol::{FileNumber, LARGEST_READ, Operation, Reply, Request};

/// Answers requests until the daemon closes the socket.
pub(crate) fn run() -> anyhow::Result<()> {
    let socket = helper::socket_to_parent()?;
    rustix::thread::set_name(c"profilerd-files")?;
    let mut files = HashMap::default();
    loop {
        let (request, mut attached) = message::receive(&socket)?;
        let reply = answer(&mut files, request, attached.pop());
        message::send(
            &socket,
            &reply.unwrap_or_else(|error| Reply::Failed(error.raw_os_error())),
            &[],
        )?;
    }
}

fn answer(
    files: &mut HashMap<FileNumber, File>,
    Request { closed, file: number, operation }: Request,
    attached: Option<OwnedFd>,
) -> io::Result<Reply> {
    for number in closed {
        files.remove(&number);
    }
    let attached = attached.ok_or(ErrorKind::InvalidInput);
    let file = files.get(&number).ok_or(ErrorKind::InvalidInput);
    match operation {
        Operation::Nothing => {}
        Operation::OpenLink(path) => {
            files.insert(number, direct::open_link(&path)?);
        }
        Operation::OpenBelow { path, follows_link } => {
            let path = OsStr::from_bytes(&path).as_ref();
            files.insert(number, direct::open_below(attached?, path, follows_link)?);
        }
        Operation::Stat => return Ok(Reply::Stat(FileStat::from(&file?.metadata()?))),
        Operation::Read { offset, len } => {
            let mut bytes = vec![0; len.min(LARGEST_READ)];
            file?.read_exact_at(&mut bytes, offset)?;
            return Ok(Reply::Bytes(bytes));
        }
        Operation::Send => message::send(&attached?.into(), &(), &[file?.as_fd()])?,
    }
    Ok(Reply::Done)
}
