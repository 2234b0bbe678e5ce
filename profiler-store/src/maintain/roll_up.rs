//! Summing windows into minutes, minutes into hours and hours into days.
//!
//! A summary is made as soon as its time is over, and its children stay until they expire: so a
//! long range is quick to read, and disk can be freed at any moment without summing anything.

use std::collections::BTreeSet;

use foldhash::HashMap;
use profiler_model::Quality;
use rusqlite::{Connection, params};

use super::{Chore, IN_CARE};
use crate::dictionary::{Interner, LabelSets};
use crate::error::Result;
use crate::samples::{Encoder, Entry, Sum};
use crate::time::{self, DAY, HOUR, MINUTE};
use crate::watched::Watched;
use crate::window::{self, CPU, CPU_TOTALS, FINE_LABELS, HOUR_TIER, MAX_SEAM, QUALITY, Window};

/// What a summary of tier 0, 1 and 2 spans. They are aligned in UTC, which has no summer time.
const SPANS: [i64; 3] = [MINUTE, HOUR, DAY];
/// A summary expires whole, so its span must be small beside the age that is kept.
const MIN_SUMMARIES_KEPT: i64 = 12;
const MAX_CHILDREN: usize = 600;
/// How many windows are summed at once.
const BATCH: usize = 8;
const MAX_CACHED_LABEL_SETS: usize = 28_000;
/// A summary keeps the quality counts of the binaries with the most samples.
const MAX_BINARIES: usize = 1000;

impl Chore<'_> {
    pub(super) fn top_tier(&self) -> usize {
        let max_span = time::length(self.retention.max_age) / MIN_SUMMARIES_KEPT;
        SPANS.iter().take_while(|&&span| span <= max_span).count()
    }

    /// Makes one summary, if any is due.
    pub(super) fn roll_up(&self, interner: &mut Interner) -> Result<bool> {
        let tiers = self.top_tier();
        for (recording, mut is_over) in self.recordings_to_roll_up(tiers)? {
            for (tier, &span) in SPANS.iter().enumerate().take(tiers) {
                let sql = "parent IS NULL AND recording = ? AND tier = ? ORDER BY id LIMIT ?";
                let waiting =
                    Window::select(self.db, sql, params![recording, tier, MAX_CHILDREN + 1])?;
                let together = |a: &Window, b: &Window| belong_together(a, b, span);
                let Some(group) = waiting.chunk_by(together).next() else { continue };
                if is_over || group.len() < waiting.len() || group.len() > MAX_CHILDREN {
                    summarize(self.db, interner, group)?;
                    return Ok(true);
                }
                is_over = false;
            }
        }
        Ok(false)
    }

    /// Those with windows that have no summary, each with whether its recorder is gone. Commands
    /// and short recordings stay as they are, with all their labels and blocks for a diff.
    fn recordings_to_roll_up(&self, tiers: usize) -> Result<Vec<(i64, bool)>> {
        let mut query = self.db.prepare_cached(&format!(
            "SELECT id, id != ?1 AND (finished OR alive_until < ?3) FROM recording AS this
             WHERE id IN ({IN_CARE}) AND (kind = 'service' OR kind = 'attached' AND recorded > ?4)
             AND EXISTS (SELECT 1 FROM window
                         WHERE parent IS NULL AND recording = this.id AND tier < ?5)"
        ))?;
        let long = time::length(self.retention.windows_for);
        let with = params![self.care.0, self.care.1, self.now, long, tiers];
        Ok(query.query_map(with, |row| row.try_into())?.collect::<Result<_, _>>()?)
    }
}

/// Whether `next` follows `window` within one summary of this span.
pub(super) fn belong_together(window: &Window, next: &Window, span: i64) -> bool {
    window.middle().div_euclid(span) == next.middle().div_euclid(span)
        && window.end.abs_diff(next.start) <= MAX_SEAM as u64
}

fn summarize(db: &Connection, interner: &mut Interner, children: &[Window]) -> Result<()> {
    let [first, ..] = children else { return Ok(()) };
    let summary = Window {
        recording: first.recording,
        tier: first.tier + 1,
        children: children.len(),
        sequence: children.last().and_then(|last| last.sequence),
        start: children.iter().map(|child| child.start).fold(first.start, i64::min),
        end: children.iter().map(|child| child.end).fold(first.end, i64::max),
        duration: window::total_duration(children),
        period: window::common_period(children),
        count: children.iter().fold(0, |sum, child| sum.saturating_add(child.count)),
        ..Window::default()
    };
    let kinds = sample_kinds(db, children)?;
    let watched = sum_watched(db, children, summary.tier)?;
    let mut parts = vec![(QUALITY, window::pack_quality(&sum_quality(db, children)?, watched)?)];
    interner.refresh(db)?;
    for kind in &kinds {
        let mut coarse =
            CoarseLabels { db, interner, sets: LabelSets::new(db), known: HashMap::default() };
        let mut sum = Sum::new(BATCH, |id| {
            if summary.tier == HOUR_TIER { coarse.of(id).map(Some) } else { Ok(Some(id)) }
        });
        for child in children {
            child.part(db, kind)?.map_or(Ok(()), |blob| sum.add(blob))?;
        }
        let samples = sum.encode()?;
        if kind == CPU {
            parts.push((CPU_TOTALS, encode_totals(&samples)?));
        }
        parts.push((kind, samples));
    }
    let id = summary.insert(db, &parts)?;
    let mut adopt = db.prepare_cached("UPDATE window SET parent = ? WHERE id = ?")?;
    for child in children {
        adopt.execute([id, child.id])?;
    }
    Ok(())
}

/// All kinds of samples are summed alike, also those that this version does not read.
fn sample_kinds(db: &Connection, windows: &[Window]) -> Result<BTreeSet<String>> {
    let mut query = db.prepare_cached("SELECT kind FROM part WHERE window = ?")?;
    let mut kinds = BTreeSet::new();
    for window in windows {
        for kind in query.query_map([window.id], |row| row.get(0))? {
            kinds.insert(kind?);
        }
    }
    kinds.retain(|kind| kind != QUALITY && kind != CPU_TOTALS);
    Ok(kinds)
}

fn sum_quality(db: &Connection, windows: &[Window]) -> Result<Quality> {
    let mut sum = Quality::default();
    for window in windows {
        sum.merge(&window.quality(db)?);
        sum.keep_busiest_binaries(MAX_BINARIES);
    }
    Ok(sum)
}

/// None unless each of the windows says what was watched.
fn sum_watched(db: &Connection, windows: &[Window], tier: u8) -> Result<Option<Watched>> {
    let mut sum: Option<Watched> = None;
    for window in windows {
        let Some(mut watched) = window.watched(db)? else { return Ok(None) };
        if let Some(earlier) = sum {
            watched = earlier.merge(watched);
        }
        if tier >= HOUR_TIER {
            watched.coarsen();
        }
        sum = Some(watched);
    }
    Ok(sum)
}

fn encode_totals(samples: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = Encoder::default();
    for (labels, cost) in window::totals(samples)? {
        encoder.push(Entry { stack: 0, labels, cost })?;
    }
    encoder.finish()
}

/// Maps a label set to the one without `FINE_LABELS`.
struct CoarseLabels<'a> {
    db: &'a Connection,
    interner: &'a mut Interner,
    sets: LabelSets<'a>,
    known: HashMap<u64, u64>,
}

impl CoarseLabels<'_> {
    fn of(&mut self, id: u64) -> Result<u64> {
        if let Some(&coarse) = self.known.get(&id) {
            return Ok(coarse);
        }
        if self.known.len() == MAX_CACHED_LABEL_SETS {
            self.known.clear();
        }
        let labels = self.sets.get(id)?;
        let pairs = labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let kept = pairs.filter(|(key, _)| !FINE_LABELS.contains(key)).collect();
        let coarse = self.interner.label_set(self.db, kept)?;
        self.known.insert(id, coarse);
        Ok(coarse)
    }
}
