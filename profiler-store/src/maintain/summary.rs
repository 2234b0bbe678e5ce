//! Making the summary of some windows: their exact sum, one tier up.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use foldhash::fast::RandomState;
use lru::LruCache;
use profiler_model::cgroup::{PodPath, ends_with_pod};
use profiler_model::{Losses, label};
use rusqlite::Connection;

use crate::dictionary::{Interner, LabelSets};
use crate::error::Result;
use crate::samples::{Combine, Sum};
use crate::window::{self, FINE_LABELS, HOUR_TIER, Header, Part, PartReader, RollUp, WindowRow};
use crate::{catalog, database};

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
    let mut coarse = (summary.tier == HOUR_TIER)
        .then(|| CoarseLabels::new(db, interner, first.recording))
        .transpose()?;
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
        header.merges_pods |= own.merges_pods;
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
    header.merges_pods |= coarse.is_some_and(|coarse| coarse.has_merged_pods);
    let id = window::insert(db, database::format(db)?, summary, header, parts)?;
    let mut adopt = db.prepare_cached("UPDATE window SET parent = ? WHERE id = ?")?;
    for child in children {
        adopt.execute([id, child.id])?;
    }
    Ok(())
}

/// Maps a label set to the one without `FINE_LABELS`, and without those that end with its pod.
struct CoarseLabels<'a> {
    db: &'a Connection,
    interner: &'a mut Interner,
    sets: LabelSets<'a>,
    known: LruCache<u64, u64, RandomState>,
    /// The user's own label `pod` stays.
    has_own_pod: bool,
    has_merged_pods: bool,
}

impl<'a> CoarseLabels<'a> {
    fn new(db: &'a Connection, interner: &'a mut Interner, recording: i64) -> Result<Self> {
        let known = LruCache::with_hasher(MAX_CACHED_LABEL_SETS, RandomState::default());
        let listed = catalog::list(db, "id = ?", [recording])?;
        let has_own_pod = listed.iter().any(|it| it.recording.labels.contains_key(label::POD));
        let sets = LabelSets::new(db);
        Ok(Self { db, interner, sets, known, has_own_pod, has_merged_pods: false })
    }

    fn of(&mut self, id: u64) -> Result<u64> {
        let intern = || {
            let mut labels = self.sets.get(id)?;
            let pod = labels.get(label::CGROUP).and_then(|path| PodPath::of(path));
            let parent = pod.map(|pod| pod.parent.to_owned()).filter(|_| !self.has_own_pod);
            if let Some(parent) = parent.filter(|_| labels.contains_key(label::POD)) {
                labels.retain(|key, value| !ends_with_pod(key, value));
                labels.insert(label::CGROUP.to_owned(), parent);
                self.has_merged_pods = true;
            }
            let pairs = labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let kept = pairs.filter(|(key, _)| !FINE_LABELS.contains(key)).collect();
            self.interner.label_set(self.db, kept)
        };
        self.known.try_get_or_insert(id, intern).copied()
    }
}
