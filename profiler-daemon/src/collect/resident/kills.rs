//! Notices out-of-memory kills by the kernel's counts, and finds what ended at the same time.

use std::sync::Arc;

use foldhash::HashMap;

use super::readings::{Identity, Kill};
use crate::system::resident::KillCounter;

#[derive(Default)]
pub(super) struct KillWatch {
    /// The host's count, as far as it has been explained.
    on_host: Option<u64>,
    in_cgroups: HashMap<Arc<KillCounter>, u64>,
    /// The largest process of each cgroup that has ended since then, with its last size.
    ended: HashMap<Option<Arc<KillCounter>>, (Arc<Identity>, u64)>,
    /// Whether the count has risen, and the victim is being given time to end.
    is_waiting: bool,
}

impl KillWatch {
    pub(super) fn new() -> Self {
        Self { on_host: KillCounter::of_host().read(), ..Self::default() }
    }

    /// Kills in the cgroup count from now on.
    pub(super) fn watch(&mut self, counter: KillCounter) -> Option<Arc<KillCounter>> {
        if let Some((known, _)) = self.in_cgroups.get_key_value(&counter) {
            return Some(known.clone());
        }
        let (count, counter) = (counter.read()?, Arc::new(counter));
        self.in_cgroups.insert(counter.clone(), count);
        Some(counter)
    }

    pub(super) fn note_end(
        &mut self,
        who: Arc<Identity>,
        size: u64,
        counter: Option<Arc<KillCounter>>,
    ) {
        let largest = self.ended.entry(counter).or_insert((who.clone(), size));
        if size > largest.1 {
            *largest = (who, size);
        }
    }

    pub(super) fn has_suspects(&self) -> bool {
        self.is_waiting || !self.ended.is_empty()
    }

    /// The host's count, if it has risen. Otherwise, what has ended so far was not killed.
    pub(super) fn check(&mut self) -> Option<u64> {
        let count = KillCounter::of_host().read().filter(|&count| Some(count) > self.on_host);
        if count.is_none() {
            self.ended.clear();
            self.in_cgroups.retain(|counter, _| Arc::strong_count(counter) > 1);
        }
        count
    }

    /// Call it once all that has ended is noted. `member` finds a living process of a cgroup.
    pub(super) fn explain(
        &mut self,
        count: u64,
        Circumstances { time, is_last, watches_all }: Circumstances,
        member: impl Fn(&Arc<KillCounter>) -> Option<Arc<Identity>>,
    ) -> Vec<Kill> {
        // A kill is counted before its victim has ended.
        self.is_waiting = !self.is_waiting && !is_last;
        if self.is_waiting {
            return Vec::new();
        }
        let mut unexplained = count.saturating_sub(self.on_host.replace(count).unwrap_or(count));
        let mut kills = Vec::new();
        for (counter, known) in &mut self.in_cgroups {
            let Some(now) = counter.read().filter(|now| now >= known) else { continue };
            let ended = self.ended.remove(&Some(counter.clone()));
            if let more @ 1.. = now - std::mem::replace(known, now) {
                unexplained = unexplained.saturating_sub(more);
                let (who, last_size) = ended.unzip();
                let who = who.or_else(|| member(counter));
                kills.extend(who.map(|who| Kill {
                    time,
                    who: Some(who),
                    last_size,
                    is_in_cgroup: true,
                }));
            }
        }
        // What is left ended in cgroups that are gone, or that count nothing.
        let (who, last_size) = self.ended.drain().map(|(_, it)| it).max_by_key(|it| it.1).unzip();
        if unexplained > 0 && (watches_all || who.is_some()) {
            kills.push(Kill { time, who, last_size, is_in_cgroup: false });
        }
        kills
    }
}

pub(super) struct Circumstances {
    pub(super) time: u64,
    /// Whether there is no time to wait for a victim.
    pub(super) is_last: bool,
    pub(super) watches_all: bool,
}
