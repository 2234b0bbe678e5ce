//! What was seen of one process's heap over a stretch of time.

use foldhash::HashMap;

const UNIT: u64 = 16;

/// Tells an event from all others, and so finds its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CallId {
    pub(crate) time: u64,
    pub(crate) tid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// Probes were on all the while, so nothing like it was missed.
    Exact,
    Burst,
    /// It is a page of a large block, and was found by its fault.
    Fault,
}

/// A sampled block that has outlived its burst.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) id: CallId,
    pub(super) origin: Origin,
    pub(super) size: u64,
    /// How many bytes it stands for.
    pub(super) bytes: f64,
    pub(super) born_at: u64,
    /// When it was last known to be allocated.
    pub(super) seen_at: u64,
    /// When it was first known not to be.
    pub(super) freed_at: Option<u64>,
}

/// An estimate of a sum, from weighted samples.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub(super) sum: f64,
    pub(super) variance: f64,
}

#[derive(Default)]
pub(crate) struct Epoch {
    pub(crate) blocks: Vec<Block>,
    pub(super) length: u64,
    /// Of its anonymous and swapped bytes.
    pub(super) growth: f64,
    /// Readings of those, each after its time.
    pub(super) footprints: Vec<(u64, u64)>,
    /// When each was over.
    pub(super) bursts: Vec<u64>,
    /// By class of size: the freed bytes that are older than all that was seen allocated.
    pub(super) evicted: HashMap<u32, Estimate>,
    /// By which factor the weights of bursts may be too small.
    pub(super) uncertainty: f64,
    pub(super) has_private_heap: bool,
}

impl Block {
    /// The memory that it takes for each byte that was asked for.
    pub(super) fn overhead(&self) -> f64 {
        match self.origin {
            Origin::Fault => 1.0,
            _ => (UNIT * units_of(self.size)) as f64 / self.size.max(1) as f64,
        }
    }

    pub(super) fn is_freed(&self) -> bool {
        self.freed_at.is_some()
    }

    pub(super) fn age(&self) -> u64 {
        self.seen_at.saturating_sub(self.born_at)
    }
}

impl Estimate {
    /// A block of `size` that stands for `bytes`, or takes those away.
    pub(super) fn add(&mut self, size: u64, bytes: f64) {
        self.sum += bytes;
        self.variance += bytes.abs() * (bytes.abs() - size as f64).max(0.0);
    }
}

/// As glibc rounds a size.
fn units_of(size: u64) -> u64 {
    size.saturating_add(8).div_ceil(UNIT).max(2)
}

/// Four for each doubling.
pub(super) fn class_of(size: u64) -> u32 {
    let units = units_of(size);
    let doublings = units.ilog2().saturating_sub(2);
    4 * doublings + (units >> doublings) as u32
}
