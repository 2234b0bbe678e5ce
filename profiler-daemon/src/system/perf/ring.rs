//! The ring buffer of a perf event.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

const HEADER_BYTES: usize = 8;

pub(super) struct Ring {
    /// A page of control fields, then `size` bytes of records.
    mapping: MmapRaw,
    size: usize,
    wrapped: Vec<u8>,
}

impl Ring {
    pub(super) fn map(event: &File, bytes: usize) -> io::Result<Self> {
        let page = rustix::param::page_size();
        let size = bytes.max(page).next_power_of_two();
        Ok(Self {
            mapping: MmapOptions::new().len(page + size).map_raw(event)?,
            size,
            wrapped: Vec::new(),
        })
    }

    pub(super) fn drain(&mut self, mut each: impl FnMut(u32, u16, &[u8])) {
        let (start, size) = (self.mapping.as_mut_ptr(), self.size);
        let control = start.cast::<perf_event_mmap_page>();
        // SAFETY: the mapping starts with the control page, whose positions are aligned words
        // that the kernel too accesses whole.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            )
        };
        let records = start.wrapping_add(self.mapping.len() - size);
        // SAFETY: callers stay within the ring, and between tail and head, where the kernel does not write.
        let bytes =
            |at: usize, len: usize| unsafe { std::slice::from_raw_parts(records.add(at), len) };
        let (end, mut position) = (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed));
        while position < end {
            let at = position as usize % size;
            let (kind, [misc, len]): (u32, [u16; 2]) = (
                bytemuck::pod_read_unaligned(bytes(at, 4)),
                bytemuck::pod_read_unaligned(bytes(at + 4, 4)),
            );
            let len = usize::from(len).clamp(HEADER_BYTES, size);
            let record = if at + len <= size {
                bytes(at, len)
            } else {
                self.wrapped.clear();
                self.wrapped.extend_from_slice(bytes(at, size - at));
                self.wrapped.extend_from_slice(bytes(0, at + len - size));
                &self.wrapped
            };
            each(kind, misc, &record[HEADER_BYTES..]);
            position += len as u64;
        }
        tail.store(position, Ordering::Release);
    }
}
