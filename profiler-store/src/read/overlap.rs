//! Counting each process once where several recorders watched it at the same time.
//!
//! Recordings are ranked by how much of the range they cover. A window loses the samples of each
//! process that shows in a window of a higher recording at the same time.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use profiler_model::{TimeKind, label};
use rusqlite::Connection;

use crate::catalog::Listed;
use crate::dictionary::LabelSets;
use crate::error::Result;
use crate::samples::Sum;
use crate::window::{HOUR_TIER, MAX_SEAM, Window};
use crate::{Labels, Note, time};

#[derive(Default)]
pub(super) struct Overlap {
    /// By window: the label sets that are left out.
    hidden: HashMap<i64, HashSet<u64>>,
    /// By window: how long higher recordings ran beside it.
    shared: HashMap<i64, i64>,
    hidden_samples: u64,
    clock_set_back: bool,
}

/// The label sets of one window, each with its samples and its process: by ID, and by kind for
/// the tiers that have no IDs.
type Processes = Vec<(u64, u64, [String; 2])>;

impl Overlap {
    /// `windows` are in order of start.
    pub(super) fn find(db: &Connection, windows: &[Window], recordings: &[Listed]) -> Result<Self> {
        let mut overlap = Self::default();
        let rivals = overlap.rivals(windows, recordings);
        let mut label_sets = LabelSets::new(db);
        let mut names = HashMap::default();
        let mut processes = |window: &Window| -> Result<Processes> {
            let mut found = Vec::new();
            for (id, cost) in window.totals(db)? {
                let name = match names.entry(id) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => slot.insert(process_names(&label_sets.get(id)?)),
                };
                found.push((id, cost.count, name.clone()));
            }
            Ok(found)
        };
        for (window, higher) in rivals {
            let own = processes(window)?;
            let mut hidden = HashSet::default();
            for rival in &higher {
                let by_kind = usize::from(window.tier.max(rival.tier) >= HOUR_TIER);
                let theirs = processes(rival)?;
                let counted: HashSet<_> = (theirs.iter())
                    .filter(|(id, ..)| !overlap.hides(rival, *id))
                    .map(|(.., names)| &names[by_kind])
                    .collect();
                for (id, samples, names) in &own {
                    if counted.contains(&names[by_kind]) && hidden.insert(*id) {
                        overlap.hidden_samples = overlap.hidden_samples.saturating_add(*samples);
                    }
                }
            }
            overlap.hidden.insert(window.id, hidden);
            overlap.shared.insert(window.id, shared_time(window, &higher));
        }
        Ok(overlap)
    }

    /// Each window that has higher ones beside it, with those. Higher recordings come first.
    fn rivals<'a>(
        &mut self,
        windows: &'a [Window],
        recordings: &[Listed],
    ) -> Vec<(&'a Window, Vec<&'a Window>)> {
        let lives: HashMap<_, _> = recordings.iter().map(|one| (one.row, one.sequences)).collect();
        let ran_together = |a: i64, b: i64| match (lives.get(&a), lives.get(&b)) {
            (Some(first), Some(second)) => a != b && first.0 < second.1 && second.0 < first.1,
            _ => false,
        };
        let mut covered = HashMap::<i64, i128>::default();
        for window in windows {
            *covered.entry(window.recording).or_default() += i128::from(window.duration);
        }
        let rank = |window: &Window| (-covered[&window.recording], window.recording);

        let mut rivals = HashMap::<i64, (&Window, Vec<&Window>)>::default();
        for (at, first) in windows.iter().enumerate() {
            for second in windows[at + 1..].iter().take_while(|second| second.start < first.end) {
                if ran_together(first.recording, second.recording) {
                    let (high, low) =
                        if rank(first) < rank(second) { (first, second) } else { (second, first) };
                    rivals.entry(low.id).or_insert((low, Vec::new())).1.push(high);
                } else if first.end.min(second.end).saturating_sub(second.start) > MAX_SEAM {
                    self.clock_set_back = true;
                }
            }
        }
        let mut rivals: Vec<_> = rivals.into_values().collect();
        rivals.sort_by_key(|(window, _)| rank(window));
        rivals
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = Note> + use<> {
        let samples = self.hidden_samples;
        let overlap = (samples > 0).then_some(Note::Overlap { samples });
        overlap.into_iter().chain(self.clock_set_back.then_some(Note::ClockSetBack))
    }

    /// Whether a higher recording ran beside the window, so that no summary can stand in for it.
    pub(super) fn touches(&self, window: &Window) -> bool {
        self.shared.contains_key(&window.id)
    }

    pub(super) fn hides(&self, window: &Window, labels: u64) -> bool {
        self.hidden.get(&window.id).is_some_and(|hidden| hidden.contains(&labels))
    }

    pub(super) fn visible_samples(&self, db: &Connection, window: &Window) -> Result<Vec<u8>> {
        let samples = window.cpu_samples(db)?;
        if !self.touches(window) {
            return Ok(samples);
        }
        let mut visible = Sum::new(1, |id| Ok((!self.hides(window, id)).then_some(id)));
        visible.add(samples)?;
        visible.encode()
    }

    /// The time during which any recorder ran.
    pub(super) fn duration(&self, windows: &[Window]) -> i64 {
        windows.iter().fold(0, |sum, window| {
            let shared = self.shared.get(&window.id).copied().unwrap_or(0);
            sum.saturating_add(window.duration.saturating_sub(shared).max(0))
        })
    }
}

fn process_names(labels: &Labels) -> [String; 2] {
    let name = |keys: &[&str]| {
        let values = keys.iter().map(|&key| labels.get(key).map_or("", String::as_str));
        // A recorder of CPU time alone does not stand in for one of waits.
        let is_cpu = TimeKind::Cpu.includes(|key| labels.contains_key(key));
        values.chain([if is_cpu { "" } else { label::WAIT }]).collect::<Vec<_>>().join("\0")
    };
    [name(&[label::HOST, label::PID]), name(&[label::HOST, label::COMM, label::UID, label::CGROUP])]
}

/// How much of `window` lies within any of `others`.
fn shared_time(window: &Window, others: &[&Window]) -> i64 {
    let within = |other: &&Window| (other.start.max(window.start), other.end.min(window.end));
    let mut spans: Vec<_> = others.iter().map(within).collect();
    spans.sort_unstable();
    time::covered(spans)
}
