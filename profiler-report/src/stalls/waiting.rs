//! Finds a thread's long waits, and tells them from its waits for work.

use std::sync::LazyLock;

use foldhash::HashMap;
use profiler_model::schedule::Wait;
use profiler_model::{Event, EventKind, Track, label};
use regex::Regex;

use super::stretch::{Places, Standing, Stretch};
use crate::blocking::Blockers;
use crate::tree::Node;

/// The functions in which event loops, servers and pools wait for something to do.
static IDLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
          ^(?:__)?(?:libc_|do_)?(?:epoll_p?wait2?|accept4?|sig(?:timed)?wait(?:info)?|sigsuspend)$
        | ^(?:ep_poll|worker_thread|smpboot_thread_fn|kthread_worker_fn|runtime\.(?:notet?sleep|sysmon))$
        | ThreadPoolExecutor\.getTask | ForkJoinPool\.awaitWork | BlockingQueue\.(?:take|poll)$
        | WorkerThread::run | G?C?(?:Task|Compile)(?:Manager|Queue)::get | VMThread::wait_for_operation
        | ^(?:Queue\.)?get\x20\(queue\.py\) | ::BlockingPop\b | gomp_(?:team_)?barrier_wait
    ";
    Regex::new(pattern).expect("the pattern is valid")
});
/// A wait for a lock, a disk or a CPU stands out if it is this many times the mean of the others.
const OUTLIER: u64 = 20;
const FEWEST_TO_COMPARE: u64 = 10;

pub(super) struct Search<'a> {
    places: &'a Places<'a>,
    blockers: Blockers<'a>,
    /// By stack.
    is_idle: Vec<bool>,
    shortest: u64,
}

/// All the waits of a thread in one place.
#[derive(Default)]
struct Habit {
    time: u64,
    count: u64,
}

impl<'a> Search<'a> {
    pub(super) fn new(places: &'a Places<'a>, shortest: u64) -> Self {
        let profile = places.profile;
        let is_idle = profile.stacks_holding(|frame| IDLE.is_match(profile.function_name(frame)));
        Self { places, blockers: Blockers::new(profile), is_idle, shortest }
    }

    pub(super) fn find(&self, track: &Track) -> Vec<Stretch> {
        let (mut habits, mut life) = (HashMap::<Node, Habit>::default(), 0u64);
        // A wait that outlasts a window has an event in each.
        let mut waits: Vec<Event> = Vec::new();
        for event in track.events() {
            life = life.saturating_add(event.weight);
            if !event.kind.is_wait() {
                continue;
            }
            let habit = habits.entry(self.places.of(event.stack)).or_default();
            habit.time += event.weight;
            habit.count += event.kind.wait_count(0).count;
            match waits.last_mut() {
                Some(last) if self.continues(last, &event) => {
                    // Only a census takes the stack of a wait that has not ended.
                    let weight = last.weight + event.weight;
                    *last = Event { time: last.time, weight, ..event };
                }
                _ if event.kind.lasts() => waits.push(event),
                _ => {}
            }
        }
        waits.retain(|wait| wait.weight >= self.shortest);
        let describe = |wait: Event| {
            let habit = &habits[&self.places.of(wait.stack)];
            let is_usual = 2 * habit.time > life && !self.stands_out(&wait, habit);
            let is_routine =
                is_usual || self.is_idle[wait.stack.index()] && !self.is_for_cpu(&wait);
            Stretch {
                start: wait.time,
                length: wait.weight,
                stack: self.blockers.up_to_blocker(wait.stack),
                wait: Some(wait.stack),
                labels: wait.labels,
                standing: if is_routine { Standing::Routine } else { Standing::Stall },
            }
        };
        waits.into_iter().map(describe).collect()
    }

    fn reason(&self, wait: &Event) -> Option<Wait> {
        self.places.profile.label(wait.labels, label::WAIT).and_then(Wait::from_name)
    }

    fn is_for_cpu(&self, wait: &Event) -> bool {
        self.reason(wait) == Some(Wait::RunQueue)
    }

    fn continues(&self, wait: &Event, next: &Event) -> bool {
        next.kind == EventKind::RestOfWait
            && self.is_for_cpu(wait) == self.is_for_cpu(next)
            && next.time.abs_diff(wait.end()) < self.shortest.max(10_000_000)
    }

    /// A thread that hangs spends most of its time in that one wait, where it used to pass quickly.
    fn stands_out(&self, wait: &Event, habit: &Habit) -> bool {
        let others = habit.count.saturating_sub(1);
        matches!(self.reason(wait), Some(Wait::Lock | Wait::Io | Wait::RunQueue))
            && others >= FEWEST_TO_COMPARE
            && wait.weight / OUTLIER > habit.time.saturating_sub(wait.weight) / others
    }
}
