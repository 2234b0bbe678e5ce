//! Small numbers for dictionary IDs, which come in runs but have no upper limit, and reading the
//! rows that have them.

use std::collections::BinaryHeap;

use foldhash::HashMap;
use rusqlite::Connection;

use super::table::Dictionary;
use crate::error::{Problem, Result};

const PAGE: u32 = u64::BITS;
/// Stepping over more rows than this is slower than seeking.
const MAX_STEPS: u64 = 12;
const RECENT: usize = 8192;

/// A set of wanted IDs, each with a slot for side tables; ID 0 has slot 0. Slots are given out
/// a page of neighbouring IDs at a time, so that the set stays within the processor's cache.
pub(super) struct WantedIds {
    pages: Vec<Page>,
    page_at: HashMap<u64, u32>,
    /// By the low bits of a page's number, the page that was last used. It saves most hashing.
    recent: Box<[u32; RECENT]>,
}

#[derive(Clone, Copy, Default)]
struct Page {
    first_id: u64,
    /// A bit for each ID.
    wanted: u64,
}

impl Default for WantedIds {
    fn default() -> Self {
        Self {
            pages: vec![Page::default()],
            page_at: HashMap::from_iter([(0, 0)]),
            recent: Box::new([0; RECENT]),
        }
    }
}

impl WantedIds {
    /// The length of a side table.
    pub(super) fn len(&self) -> usize {
        self.pages.len() * PAGE as usize
    }

    /// Returns the ID's slot.
    #[inline]
    pub(super) fn want(&mut self, id: u64) -> u32 {
        let offset = id % u64::from(PAGE);
        let first_id = id - offset;
        let place = (id / u64::from(PAGE)) as usize % RECENT;
        if self.pages[self.recent[place] as usize].first_id != first_id {
            self.recent[place] = self.find_or_add_page(first_id);
        }
        let page = self.recent[place];
        self.pages[page as usize].wanted |= 1 << offset;
        page * PAGE + offset as u32
    }

    #[cold]
    fn find_or_add_page(&mut self, first_id: u64) -> u32 {
        *self.page_at.entry(first_id).or_insert_with(|| {
            self.pages.push(Page { first_id, wanted: 0 });
            self.pages.len() as u32 - 1
        })
    }

    /// From now on, only the IDs that have these slots are wanted.
    pub(super) fn want_only(&mut self, slots: impl IntoIterator<Item = u32>) {
        self.pages.iter_mut().for_each(|page| page.wanted = 0);
        for slot in slots {
            self.pages[(slot / PAGE) as usize].wanted |= 1 << (slot % PAGE);
        }
    }

    /// Visits the wanted rows with their ID and slot, from the highest down. `visit` may ask for
    /// lower ones.
    pub(super) fn scan(
        &mut self,
        db: &Connection,
        dictionary: Dictionary,
        mut visit: impl FnMut((u64, u32), &[u8], &mut Self) -> Result<()>,
    ) -> Result<()> {
        let table = dictionary.table();
        let sql = format!("SELECT id, data FROM {table} WHERE id <= ? ORDER BY id DESC");
        let mut query = db.prepare_cached(&sql)?;
        let mut descent = Descent::default();
        let mut next = descent.highest_below(u64::MAX, self);
        while let Some((mut reached, _)) = next {
            let mut rows = query.query([reached])?;
            while let Some((id, slot)) = next.filter(|(id, _)| reached - id <= MAX_STEPS) {
                let missing = || Problem::damaged(format_args!("{table} {id} is missing"));
                let row = rows.next()?.ok_or_else(missing)?;
                reached = row.get(0)?;
                if reached < id {
                    return Err(missing());
                } else if reached == id {
                    visit((id, slot), row.get_ref(1)?.as_blob()?, self)?;
                    next = descent.highest_below(id, self);
                }
            }
        }
        Ok(())
    }
}

/// A walk down the wanted IDs, to which lower ones may be added on the way.
#[derive(Default)]
struct Descent {
    /// The pages that have not been passed, each with its first ID.
    ahead: BinaryHeap<(u64, u32)>,
    pages_seen: usize,
}

impl Descent {
    /// The next ID but 0, and its slot. Each call must give a lower limit than the last.
    fn highest_below(&mut self, limit: u64, slots: &WantedIds) -> Option<(u64, u32)> {
        while let Some(page) = slots.pages.get(self.pages_seen) {
            self.ahead.push((page.first_id, self.pages_seen as u32));
            self.pages_seen += 1;
        }
        loop {
            let &(first_id, page) = self.ahead.peek()?;
            let passed =
                u64::MAX.unbounded_shl(limit.saturating_sub(first_id).min(PAGE.into()) as u32);
            if let Some(offset) = (slots.pages[page as usize].wanted & !passed).checked_ilog2() {
                let id = first_id + u64::from(offset);
                return (id != 0).then_some((id, page * PAGE + offset));
            }
            self.ahead.pop();
        }
    }
}
