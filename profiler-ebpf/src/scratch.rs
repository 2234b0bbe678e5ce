//! The space in which a CPU builds its sample.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::bpf_loop;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use profiler_common::recipe::{
    Arrays, Buffer, LocalSearch, MAX_RUNTIME_FRAMES, ThreadSearch, WideFrame,
};
use profiler_common::request::{GoLabel, MAX_GO_LABELS};
use profiler_common::{
    BLOCK, FAR_BYTES, FrameRecord, MAX_TOP_BYTES, MAX_USER_FRAMES, SampleHeader, SampleSource,
    Section,
};

use crate::setting;

/// The chain, a runtime's frames, a request, the copies, a block for the smaller sections and all heads,
/// and one to spare.
const BODY_BYTES: usize = MAX_USER_FRAMES * size_of::<FrameRecord>()
    + MAX_RUNTIME_FRAMES * size_of::<WideFrame>()
    + MAX_GO_LABELS as usize * size_of::<GoLabel>()
    + MAX_TOP_BYTES
    + FAR_BYTES
    + 2 * BLOCK;

/// Loop state lives here and not on the BPF stack: the verifier does not track the values in a
/// map, so it sees one iteration where it would otherwise try a thousand.
#[repr(C)]
pub struct Scratch {
    pub header: SampleHeader,
    pub body: [u8; BODY_BYTES],
    /// How much of `body` is filled.
    pub used: u64,
    /// The user addresses that `block` holds while walking, or that are left while copying.
    pub start: u64,
    pub end: u64,
    pub stack_switches: u64,
    /// The walk so far: its records, the next one's address, and why it stopped.
    pub chain_len: u64,
    pub chain_next: u64,
    pub chain_end: u64,
    pub holes: u64,
    /// Not 0 if the daemon should read the sample at once.
    pub is_urgent: u64,
    /// A block and a word are used. The verifier cannot see that a read's offset and length
    /// add up to no more, and wants room for the largest of each.
    pub block: [u64; 2 * BLOCK / 8],
    pub runtime: RuntimeWalk,
    pub labels: LabelWalk,
    /// Not 0 while a program that can be preempted is at work here.
    pub is_taken: u64,
}

/// The state of the walk over a goroutine's labels.
#[repr(C)]
pub struct LabelWalk {
    pub left: u64,
    /// In a list, the next label. In a map, the next bucket of its array.
    pub next: u64,
    pub buckets_left: u64,
    /// The bucket at hand, or 0 in a list; and the next slot in it.
    pub bucket: u64,
    pub slot: u64,
}

/// The state of the walk over a runtime's frames.
#[repr(C)]
pub struct RuntimeWalk {
    pub recipe: u64,
    /// The address of the next frame, and how many have been taken.
    pub next: u64,
    pub frames: u64,
    pub anchor: u64,
    /// The search for the thread's state: what it looks for, where it is, and the interpreter
    /// whose states come next.
    pub threads: ThreadSearch,
    pub thread_pointer: u64,
    pub state: u64,
    pub interpreter: u64,
    /// The search around the thread pointer: what it looks for, and the next word on each side.
    pub local: LocalSearch,
    pub arrays: Arrays,
    pub root: u64,
    pub sides: [u64; 2],
    /// Where the state's pointer was found.
    pub place: u64,
    /// Not 0 until the head has been taken.
    pub is_at_head: u64,
    /// Where the array at hand ends, and what holds the next.
    pub end: u64,
    pub holder: u64,
    /// Not 0 if a load of the frame at hand could not be made.
    pub has_gap: u64,
    pub buffer: Buffer,
}

/// One for each [`SampleSource`]. A value of a per-CPU map cannot be this large. The loader sizes it.
#[map]
static SCRATCH: Array<Scratch> = Array::with_max_entries(1, 0);

/// What the body of a loop works on.
pub struct Job<'a, Memory> {
    pub scratch: &'a mut Scratch,
    pub memory: Memory,
}

/// Hides from the compiler what it knows about a value, so that it keeps the bounds check that
/// the verifier wants to see.
#[inline(always)]
pub fn opaque(value: &u64) -> u64 {
    // SAFETY: a reference is valid to read.
    unsafe { core::ptr::read_volatile(value) }
}

/// The body of a loop: 0 goes on, 1 stops.
pub type Step<Memory> = extern "C" fn(index: u64, job: &mut Job<Memory>) -> i64;

impl Scratch {
    /// # Safety
    /// The caller is that source, which does not interrupt itself.
    #[inline(always)]
    pub unsafe fn of(source: SampleSource) -> Option<&'static mut Self> {
        let slot = SCRATCH.get_ptr_mut(source.scratch_slot(setting!(cpus)))?;
        // SAFETY: nothing else uses the slot meanwhile, and any bytes are a valid `Scratch`.
        Some(unsafe { &mut *slot })
    }

    /// The place of the frame record with this number. The chain is the first section.
    #[inline(always)]
    pub fn frame_record(&mut self, number: u64) -> *mut FrameRecord {
        let first = self.body.as_mut_ptr().wrapping_add(size_of::<Section>());
        first.cast::<FrameRecord>().wrapping_add(opaque(&number) as usize % MAX_USER_FRAMES)
    }

    /// Leaves room for the head of a section, and returns where that is.
    #[inline(always)]
    pub fn begin_section(&mut self) -> u64 {
        self.used += size_of::<Section>() as u64;
        self.used - size_of::<Section>() as u64
    }

    /// Writes the head of the section that was begun `at`, whose contents are in place.
    #[inline(always)]
    pub fn end_section(&mut self, at: u64, section: Section) {
        let at = opaque(&at) as usize;
        if at <= BODY_BYTES - BLOCK {
            // SAFETY: the place lies in the body, and is a whole number of words into it.
            unsafe { self.body.as_mut_ptr().add(at).cast::<Section>().write(section) };
        }
        self.used = (at + size_of::<Section>()) as u64 + ((u64::from(section.len) + 7) & !7);
    }

    /// Room for `BLOCK` more bytes in the body.
    #[inline(always)]
    pub fn free_block(&mut self) -> Option<*mut u8> {
        let used = opaque(&self.used) as usize;
        (used <= BODY_BYTES - BLOCK).then(|| self.body.as_mut_ptr().wrapping_add(used))
    }

    #[inline(always)]
    pub fn record(&self) -> Option<&[u8]> {
        let used = opaque(&self.used) as usize;
        // SAFETY: the body follows the header without padding, and both are plain bytes.
        (used <= BODY_BYTES).then(|| unsafe {
            core::slice::from_raw_parts((&raw const *self).cast(), size_of::<SampleHeader>() + used)
        })
    }

    #[inline(always)]
    pub fn register(&self, word: u32) -> u64 {
        self.header.registers.get(word as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn repeat<Memory>(&mut self, times: usize, memory: Memory, step: Step<Memory>) {
        let mut job = Job { scratch: self, memory };
        // SAFETY: `Step` is the signature that the helper calls, with the pointer given here.
        unsafe { bpf_loop(times as u32, step as *mut c_void, (&raw mut job).cast(), 0) };
    }
}
