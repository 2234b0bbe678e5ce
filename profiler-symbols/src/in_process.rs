//! The symbolizer that parses binaries in the calling process.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;

use anyhow::ensure;
use foldhash::HashMap;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::message;
use crate::resolver::{Resolver, descriptor_path};
use crate::sandbox::MAX_COPY_BYTES;
use crate::scratch::Scratch;
use crate::symbolizer::{BinaryId, Failure, Files, Symbol, Symbolizer};

/// It holds what its caller has loaded and not unloaded.
#[derive(Default)]
pub struct InProcess(HashMap<BinaryId, Result<Resolver, String>>);

impl InProcess {
    pub(crate) fn load(
        &mut self,
        binary: BinaryId,
        descriptors: Vec<OwnedFd>,
        use_dwarf: bool,
        scratch: Scratch,
    ) {
        let mut files = descriptors.into_iter().map_while(|descriptor| file_of(descriptor).ok());
        let resolver = files.next().map(reopenable).transpose().and_then(|own| {
            let others = files.filter_map(|file| reopenable(file).ok());
            Resolver::new(own.into_iter().chain(others).collect(), use_dwarf, scratch)
        });
        self.0.insert(binary, resolver.map_err(|error| format!("{error:#}")));
    }

    pub(crate) fn missing_split_files(
        &mut self,
        binary: BinaryId,
        addresses: &[u64],
    ) -> Vec<String> {
        let resolver = self.0.get_mut(&binary).and_then(|it| it.as_mut().ok());
        resolver.map(|it| it.missing_split_files(addresses)).unwrap_or_default()
    }

    pub(crate) fn add_split_files(&mut self, binary: BinaryId, path: String, files: Vec<OwnedFd>) {
        if let Some(Ok(resolver)) = self.0.get_mut(&binary) {
            resolver.add_split_files(path, files.into_iter().flat_map(file_of).collect());
        }
    }

    pub(crate) fn look_up(
        &mut self,
        binary: BinaryId,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, String> {
        let resolver = self.0.get_mut(&binary).ok_or("it was not loaded")?;
        let resolver = resolver.as_mut().map_err(|error| error.clone())?;
        resolver.name(addresses).map_err(|error| format!("{error:#}"))
    }
}

impl Symbolizer for InProcess {
    fn name(
        &mut self,
        binary: BinaryId,
        files: &dyn Files,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, Failure> {
        if !self.has_loaded(binary) {
            self.load(
                binary,
                files.descriptors().map_err(|_| Failure::Stalled)?,
                true,
                Scratch::default(),
            );
        }
        for path in self.missing_split_files(binary, addresses) {
            let found = files.split_files(&path);
            self.add_split_files(binary, path, found);
        }
        self.look_up(binary, addresses).map_err(Failure::BadFile)
    }

    fn has_loaded(&mut self, binary: BinaryId) -> bool {
        self.0.contains_key(&binary)
    }

    fn unload(&mut self, binary: BinaryId) {
        self.0.remove(&binary);
    }
}

fn file_of(descriptor: OwnedFd) -> io::Result<File> {
    let file = File::from(descriptor);
    if !file.metadata()?.file_type().is_socket() {
        return Ok(file);
    }
    let ((), mut sent) = message::receive(&UnixStream::from(OwnedFd::from(file)))?;
    sent.pop().map(File::from).ok_or(io::ErrorKind::InvalidData.into())
}

/// blazesym opens by path, and the kernel checks our rights again even on the way through `/proc`.
fn reopenable(mut file: File) -> anyhow::Result<File> {
    if File::open(descriptor_path(&file)).is_ok() {
        return Ok(file);
    }
    ensure!(file.metadata()?.len() <= MAX_COPY_BYTES, "it is private, and too large to copy");
    let mut copy = File::from(memfd_create("binary", MemfdFlags::CLOEXEC)?);
    file.rewind()?;
    io::copy(&mut file, &mut copy)?;
    Ok(copy)
}
