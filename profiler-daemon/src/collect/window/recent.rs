//! The site of each address that was met lately. Most frames are found here, without a search of
//! the mappings and a hash table.

use profiler_binary::unwind::FrameAddress;

/// With the version of the mappings in which the address was looked up.
pub(crate) struct RecentSites(Box<[Option<(u64, FrameAddress, u32)>]>);

impl Default for RecentSites {
    fn default() -> Self {
        Self(vec![None; 1 << Self::BITS].into())
    }
}

impl RecentSites {
    const BITS: u32 = 10;

    fn slot(frame: FrameAddress) -> usize {
        (frame.resumes_at().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - Self::BITS)) as usize
    }

    pub(crate) fn get(&self, version: u64, frame: FrameAddress) -> Option<u32> {
        let (own_version, own_frame, site) = self.0[Self::slot(frame)]?;
        ((own_version, own_frame) == (version, frame)).then_some(site)
    }

    pub(crate) fn set(&mut self, version: u64, frame: FrameAddress, site: u32) {
        self.0[Self::slot(frame)] = Some((version, frame, site));
    }
}
