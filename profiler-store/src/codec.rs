//! zstd, with contexts that are kept.
//!
//! A new context asks the processor for its features. In a virtual machine that traps, and takes
//! longer than compressing a small window.

use std::cell::RefCell;
use std::io;

use zstd::bulk::{Compressor, Decompressor};

use crate::error::{Problem, Result};

const LEVEL: i32 = 1;

/// What zstd knows before it meets a window's quality counts. Part of the format.
const QUALITY_PRIMER: &[u8] = br#"{"samples":0,"frames":0,"lost":{},"cut":{"stack-copy-short":1,"no-unwind-rule":1,"broken-chain":1,"no-user-state":1},"unnamed":{"no-symbol":1,"no-perf-map":1},"chain_ends":{"zero":1,"not-a-frame":1,"unreadable":1},"lost_mappings":0,"binaries":{"[kernel]":{"samples":1,"whole":1,"bridged":0,"cut":0,"unnamed":0},"[vdso]":{"samples":2,"whole":2,"bridged":2,"cut":0,"unnamed":0},"ld-linux-x86-64.so.2":{"samples":3,"whole":3,"bridged":1,"cut":0,"unnamed":0},"libc.so.6":{"samples":"#;

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    Samples,
    Quality,
}

/// By codec.
type Contexts<T> = RefCell<[Option<T>; 2]>;

thread_local! {
    static COMPRESSORS: Contexts<Compressor<'static>> = RefCell::default();
    static DECOMPRESSORS: Contexts<Decompressor<'static>> = RefCell::default();
}

impl Codec {
    pub(crate) fn compress(self, bytes: &[u8]) -> Result<Vec<u8>> {
        COMPRESSORS.with_borrow_mut(|contexts| {
            let zstd =
                self.context(contexts, |primer| Compressor::with_dictionary(LEVEL, primer))?;
            Ok(zstd.compress(bytes)?)
        })
    }

    /// Replaces the content of `into`. A frame that claims over `max_bytes` is damaged.
    pub(crate) fn decompress(self, frame: &[u8], max_bytes: u64, into: &mut Vec<u8>) -> Result<()> {
        let claimed = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().unwrap_or(0);
        into.clear();
        into.reserve(claimed.min(max_bytes) as usize);
        DECOMPRESSORS.with_borrow_mut(|contexts| {
            let zstd = self.context(contexts, Decompressor::with_dictionary)?;
            zstd.decompress_to_buffer(frame, into).map(drop).map_err(Problem::damaged)
        })
    }

    fn context<T>(
        self,
        contexts: &mut [Option<T>; 2],
        new: impl FnOnce(&[u8]) -> io::Result<T>,
    ) -> io::Result<&mut T> {
        let primer = match self {
            Self::Samples => &[],
            Self::Quality => QUALITY_PRIMER,
        };
        match &mut contexts[self as usize] {
            Some(context) => Ok(context),
            slot => Ok(slot.insert(new(primer)?)),
        }
    }
}
