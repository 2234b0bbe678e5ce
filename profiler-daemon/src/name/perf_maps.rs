//! Looks generated code up in perf maps, and keeps an index of each large map while its process lives.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use profiler_binary::Source;
use profiler_model::reasons::Unnamed;
use profiler_runtime::perf_map::{self, Lookup};
use profiler_runtime::{PerfMapIndex, PerfMapVersion};

use crate::collect::PerfMap;
use crate::system::files::FileStat;
use crate::track::CodeId;

/// A smaller map is read whole in about a millisecond.
const SMALLEST_INDEXED: u64 = 256 << 10;
const MOST_INDEXES: usize = 64;
/// The indexes share these, which take some 3 MB.
const MOST_EXTENTS: usize = 48_000;

#[derive(Default)]
pub(super) struct PerfMaps {
    indexes: HashMap<CodeId, (Weak<PerfMap>, PerfMapIndex)>,
}

impl PerfMaps {
    /// `queries` must be sorted.
    pub(super) fn look_up(
        &mut self,
        map: &Arc<PerfMap>,
        queries: &[Lookup],
    ) -> Result<Vec<Option<String>>, Unnamed> {
        let (file, FileStat { device, inode, modified, size: len, .. }) = map.open()?;
        let count = self.indexes.len();
        let names = file.unless_stalled(|| match self.indexes.get_mut(&map.id) {
            Some((_, index)) => {
                let version = PerfMapVersion { device, inode, modified, len };
                index.look_up(&*file, version, queries, MOST_EXTENTS / count)
            }
            None => perf_map::look_up(file.reader(0..len), queries),
        });
        // An index is filled by the next window, since a short recording has none and would only pay.
        if len >= SMALLEST_INDEXED && count < MOST_INDEXES && !self.indexes.contains_key(&map.id) {
            self.indexes.values_mut().for_each(|(_, it)| it.shrink_to(MOST_EXTENTS / (count + 1)));
            self.indexes.insert(map.id, (Arc::downgrade(map), PerfMapIndex::default()));
        }
        names.ok_or(Unnamed::BinaryStalled)
    }

    pub(super) fn release_ended(&mut self) {
        self.indexes.retain(|_, (map, _)| map.strong_count() > 0);
    }
}
