//! Reading label sets by their ID.

use std::num::NonZeroUsize;

use foldhash::fast::RandomState;
use lru::LruCache;
use profiler_model::Labels;
use rusqlite::Connection;

use crate::error::Result;
use crate::varint::Numbers;

/// Keys, units and cgroups recur; process IDs do not, and must not pile up.
const MAX_CACHED_STRINGS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
const LABEL_SET: &str = "SELECT data FROM label_set WHERE id = ?";
const STRING: &str = "SELECT data FROM string WHERE id = ?";

pub(crate) struct LabelSets<'a> {
    db: &'a Connection,
    strings: LruCache<u64, String, RandomState>,
}

impl<'a> LabelSets<'a> {
    pub(crate) fn new(db: &'a Connection) -> Self {
        Self { db, strings: LruCache::with_hasher(MAX_CACHED_STRINGS, RandomState::default()) }
    }

    pub(crate) fn get(&mut self, id: u64) -> Result<Labels> {
        let data = row_data(self.db, LABEL_SET, id)?;
        let mut strings = Numbers(&data);
        let mut labels = Labels::new();
        while let Some(key) = strings.next() {
            let key = self.string(key)?.to_owned();
            labels.insert(key, self.string(strings.expect()?)?.to_owned());
        }
        Ok(labels)
    }

    /// Which of `keys` the label set has. It reads no values, which seldom recur.
    pub(crate) fn has_keys<const N: usize>(
        &mut self,
        id: u64,
        keys: [&str; N],
    ) -> Result<[bool; N]> {
        let mut found = [false; N];
        for key in Numbers(&row_data(self.db, LABEL_SET, id)?).step_by(2) {
            let key = self.string(key)?;
            if let Some(at) = keys.iter().position(|&wanted| wanted == key) {
                found[at] = true;
            }
        }
        Ok(found)
    }

    fn string(&mut self, id: u64) -> Result<&str> {
        let read = || {
            row_data(self.db, STRING, id).map(|data| String::from_utf8_lossy(&data).into_owned())
        };
        self.strings.try_get_or_insert(id, read).map(String::as_str)
    }
}

fn row_data(db: &Connection, sql: &str, id: u64) -> Result<Vec<u8>> {
    if id == 0 {
        return Ok(Vec::new());
    }
    Ok(db.prepare_cached(sql)?.query_row([id], |row| row.get(0))?)
}
