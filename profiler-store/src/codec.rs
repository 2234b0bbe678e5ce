//! zstd, with contexts that are kept.
//!
//! A new context asks the processor for its features. In a virtual machine that traps, and takes
//! longer than compressing a small window.

use std::cell::RefCell;
use std::io;

use zstd::bulk::{Compressor, Decompressor};

use crate::error::{Problem, Result};

const LEVEL: i32 = 1;

/// What zstd knows before it meets a window's header. Part of the format.
const HEADER_PRIMER: &[u8] = br#""aggregation":"level"},"readings":1},"unit":"bytes","unit":"count","options":["frame-pointers-only","debuginfod"],"limits":["short-stacks"],"lost_switches":1,"lost":{"buffer-full":1,"throttled":1},"pids":{"these":[1,1]}},{"type":{"name":"off_cpu","unit":"nanoseconds","aggregation":"sum"}},{"type":{"name":"scheduler","unit":"nanoseconds","aggregation":"sum"}}]{"losses":{"lost":{},"lost_mappings":0},"watched":{"boot":1,"ns":4026531836,"pids":"all"},"series":[{"type":{"name":"cpu","unit":"nanoseconds","aggregation":"sum"},"period":52631578}]}"#;

/// What zstd knows before it meets the quality counts of a window of format 1.
const QUALITY_PRIMER: &[u8] = br#"{"samples":0,"frames":0,"lost":{},"cut":{"stack-copy-short":1,"no-unwind-rule":1,"broken-chain":1,"no-user-state":1},"unnamed":{"no-symbol":1,"no-perf-map":1},"chain_ends":{"zero":1,"not-a-frame":1,"unreadable":1},"lost_mappings":0,"binaries":{"[kernel]":{"samples":1,"whole":1,"bridged":0,"cut":0,"unnamed":0},"[vdso]":{"samples":2,"whole":2,"bridged":2,"cut":0,"unnamed":0},"ld-linux-x86-64.so.2":{"samples":3,"whole":3,"bridged":1,"cut":0,"unnamed":0},"libc.so.6":{"samples":"#;

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    /// The numbers of samples and events.
    Columns,
    Header,
    Quality,
}

/// A context for each codec, once it has been used.
type Contexts<T> = RefCell<[Option<T>; 3]>;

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
        contexts: &mut [Option<T>; 3],
        new: impl FnOnce(&[u8]) -> io::Result<T>,
    ) -> io::Result<&mut T> {
        let primer = match self {
            Self::Columns => &[],
            Self::Header => HEADER_PRIMER,
            Self::Quality => QUALITY_PRIMER,
        };
        match &mut contexts[self as usize] {
            Some(context) => Ok(context),
            slot => Ok(slot.insert(new(primer)?)),
        }
    }
}
