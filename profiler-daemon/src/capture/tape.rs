//! Writes the kernel's records to a file as they come, for the replay tests to read.
//!
//! Each is a header of three 32-bit words (source, `misc` field, length) and then its bytes. The
//! source is a side-band record's type, or [`SAMPLE_RING`].

use std::fs::File;
use std::io::Write;
use std::sync::OnceLock;

use perf_event_open_sys::bindings as sys;

const SAMPLE_RING: u32 = 0;

static TAPE: OnceLock<File> = OnceLock::new();

pub(super) fn start() -> std::io::Result<()> {
    let _ = TAPE.set(File::create("kernel-records")?);
    Ok(())
}

pub(super) fn keep_sample(record: &[u8]) {
    keep(SAMPLE_RING, record, 0);
}

/// Leaves out what is of the kernel's own code, and of processes outside our PID namespace.
pub(super) fn keep_side_band(kind: u32, body: &[u8], misc: u16) {
    let is_of_stranger = body.starts_with(&0_u32.to_ne_bytes());
    if kind != sys::PERF_RECORD_KSYMBOL && !is_of_stranger {
        keep(kind, body, misc);
    }
}

fn keep(source: u32, bytes: &[u8], misc: u16) {
    if let Some(mut tape) = TAPE.get() {
        let header = [source, misc.into(), bytes.len() as u32];
        let _ = tape.write_all(&[bytemuck::bytes_of(&header), bytes].concat());
    }
}
