//! Making the summary of some windows: their exact sum, one tier up.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use foldhash::fast::RandomState;
use lru::LruCache;
use profiler_model::Losses;
use rusqlite::Connection;

use crate::database;
use crate::dictionary::{Interner, LabelSets};
use crate::error::Result;
use crate::samples::{Combine, Sum};
use crate::window::{self, FINE_LABELS, HOUR_TIER, Header, Part, PartReader, RollUp, WindowRow};

/// How many windows are summed at once.
const BATCH: usize = 8;
const MAX_CACHED_LABEL_SETS: NonZeroUsize = NonZeroUsize::new(28_000).unwrap();

pub(super) fn summarize(
    db: &Connection,
    interner: &mut Interner,
    children: &[WindowRow],
) -> Result<()> {
    let [first, ..] = children else { return Ok(()) };
    let summary = WindowRow {
        recording: first.recording,
        tier: first.tier + 1,
        children: children.len(),
        sequence: children.last().and_then(|last| last.sequence),
        start: children.iter().map(|child| child.start).fold(first.start, i64::min),
        end: children.iter().map(|child| child.end).fold(first.end, i64::max),
        duration: window::total_duration(children),
        count: children.iter().fold(0, |sum, child| sum.saturating_add(child.count)),
        ..WindowRow::default()
    };
    interner.refresh(db)?;
    let mut coarse = (summary.tier == HOUR_TIER).then(|| CoarseLabels::new(db, interner));
    let relabel = &mut |id| coarse.as_mut().map_or(Ok(id), |coarse| coarse.of(id)).map(Some);

    let mut reader = PartReader::new(db);
    let mut header = Header::new(Losses::default(), reader.header(first)?.watched);
    let mut sums = BTreeMap::<Part, Sum>::new();
    let mut marks = BTreeMap::<Part, Vec<u8>>::new();
    for child in children {
        let own = reader.header(child)?;
        // The summary's index for each of the child's series.
        let indexes: Vec<_> = own.series.iter().map(|measure| header.add_series(measure)).collect();
        let mut add = |part, combine, blob| {
            sums.entry(part).or_insert_with(|| Sum::new(BATCH, combine)).add(blob, relabel)
        };
        for (series, &index) in indexes.iter().enumerate() {
            let combine = Combine::of(&own.series[series].sample_type);
            add(Part::Samples(index), combine, reader.samples(child, &own, series)?)?;
        }
        for part in child.parts(db)? {
            match part.roll_up() {
                RollUp::Column { series, combine, name } => {
                    if let (Some(&series), Some(blob)) =
                        (indexes.get(series), child.part(db, &part)?)
                    {
                        add(
                            Part::Column { series, combine, name: name.to_owned() },
                            combine,
                            blob,
                        )?;
                    }
                }
                RollUp::Concatenate => {
                    let bytes = child.part(db, &part)?.unwrap_or_default();
                    marks.entry(part).or_default().extend(bytes);
                }
                RollUp::Rebuild | RollUp::Leave => {}
            }
        }
        header.losses.merge(&own.losses);
        // What was watched is known only if every child says so.
        header.watched = header.watched.zip(own.watched).map(|(sum, more)| sum.merge(more));
        if let Some(watched) = header.watched.as_mut().filter(|_| summary.tier >= HOUR_TIER) {
            watched.coarsen();
        }
    }
    let mut parts = Vec::from_iter(marks);
    for (part, sum) in sums {
        parts.push((part, sum.encode(relabel)?));
    }
    let id = window::insert(db, database::format(db)?, summary, header, parts)?;
    let mut adopt = db.prepare_cached("UPDATE window SET parent = ? WHERE id = ?")?;
    for child in children {
        adopt.execute([id, child.id])?;
    }
    Ok(())
}

/// Maps a label set to the one without `FINE_LABELS`.
struct CoarseLabels<'a> {
    db: &'a Connection,
    interner: &'a mut Interner,
    sets: LabelSets<'a>,
    known: LruCache<u64, u64, RandomState>,
}

impl<'a> CoarseLabels<'a> {
    fn new(db: &'a Connection, interner: &'a mut Interner) -> Self {
        let known = LruCache::with_hasher(MAX_CACHED_LABEL_SETS, RandomState::default());
        Self { db, interner, sets: LabelSets::new(db), known }
    }

    fn of(&mut self, id: u64) -> Result<u64> {
        let intern = || {
            let labels = self.sets.get(id)?;
            let pairs = labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let kept = pairs.filter(|(key, _)| !FINE_LABELS.contains(key)).collect();
            self.interner.label_set(self.db, kept)
        };
        self.known.try_get_or_insert(id, intern).copied()
    }
}
