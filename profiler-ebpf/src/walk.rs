//! Follows the frame-pointer chain, reading the stack a block at a time.

use profiler_common::{
    BLOCK, FrameRecord, MAX_STACK_SWITCHES, MAX_USER_FRAMES, Section, chain_end, tag,
};

use crate::memory::UserMemory;
use crate::scratch::{Job, Scratch, opaque};
use crate::setting;

const RECORD_BYTES: u64 = size_of::<FrameRecord>() as u64;
const IN_BLOCK: u64 = BLOCK as u64 - 1;
/// Nothing is mapped below the first, and no stack lies above the second.
const STACK_ADDRESSES: core::ops::Range<u64> = 0x1_0000..1 << 52;

/// Starts the body with the section of frame records.
#[inline(always)]
pub fn follow_chain(scratch: &mut Scratch, memory: impl UserMemory) {
    scratch.chain_next = scratch.register(setting!(fp_word));
    scratch.chain_end = chain_end::TOO_DEEP.into();
    (scratch.start, scratch.end, scratch.stack_switches, scratch.chain_len) = (0, 0, 0, 0);
    scratch.repeat(MAX_USER_FRAMES, memory, step);
    let len = (scratch.chain_len * RECORD_BYTES) as u32;
    let (address, detail) = (scratch.chain_next, scratch.chain_end);
    scratch.end_section(0, Section { tag: tag::CHAIN, len, address, detail });
}

extern "C" fn step<Memory: UserMemory>(_: u64, job: &mut Job<Memory>) -> i64 {
    match take_record(job.scratch, job.memory) {
        Ok(()) => 0,
        Err(end) => {
            job.scratch.chain_end = end.into();
            1
        }
    }
}

#[inline(always)]
fn take_record(scratch: &mut Scratch, memory: impl UserMemory) -> Result<(), u16> {
    let address = scratch.chain_next;
    if address < scratch.start
        || address.saturating_add(RECORD_BYTES) > scratch.end
        || !address.is_multiple_of(8)
    {
        read_block(scratch, memory, address)?;
    }
    // A record may not be met twice without being counted as a switch.
    scratch.start = address + RECORD_BYTES;
    let word = ((opaque(&scratch.chain_next) & IN_BLOCK) / 8) as usize;
    let record = FrameRecord { address, return_address: scratch.block[word + 1] };
    scratch.chain_next = scratch.block[word];

    // SAFETY: the body is aligned for records and has room for `MAX_USER_FRAMES` of them.
    unsafe { scratch.frame_record(scratch.chain_len).write(record) };
    scratch.chain_len += 1;
    Ok(())
}

/// Reads from `address` to the end of its block, into the same place in `scratch.block`.
#[inline(always)]
fn read_block(scratch: &mut Scratch, memory: impl UserMemory, address: u64) -> Result<(), u16> {
    if address == 0 {
        return Err(chain_end::ZERO);
    }
    scratch.stack_switches += u64::from(address < scratch.start);
    if !address.is_multiple_of(8)
        || !STACK_ADDRESSES.contains(&address)
        || scratch.stack_switches > MAX_STACK_SWITCHES.into()
    {
        return Err(chain_end::NOT_A_FRAME);
    }
    let offset = opaque(&scratch.chain_next) & IN_BLOCK & !7;
    let len = (BLOCK as u64 - offset).max(RECORD_BYTES);
    let target = scratch.block.as_mut_ptr().cast::<u8>().wrapping_add(offset as usize);
    // SAFETY: `offset + len` is at most a block and a word.
    if !unsafe { memory.read(target, len, address) } {
        return Err(chain_end::UNREADABLE);
    }
    scratch.end = address + len;
    Ok(())
}
