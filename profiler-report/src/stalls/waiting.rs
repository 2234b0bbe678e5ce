//! Finds a thread's long waits, and tells them from its waits for work.

use std::sync::LazyLock;

use foldhash::HashMap;
use profiler_model::schedule::Wait;
use profiler_model::{Event, EventKind, FunctionKind, Language, Track, label};
use regex::Regex;

use super::stretch::{CallTree, Standing, Stretch};
use crate::blocking::Blockers;
use crate::tree::{Node, ROOT};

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
    pub(super) places: &'a CallTree<'a>,
    pub(super) blockers: Blockers<'a>,
    /// By stack.
    pub(super) is_idle: Vec<bool>,
    /// By stack, without the kernel's frames, which differ for a wait that has not ended.
    user_places: Vec<Node>,
    shortest: u64,
}

/// All the waits of a thread in one place.
#[derive(Default)]
struct Habit {
    time: u64,
    count: u64,
}

impl<'a> Search<'a> {
    pub(super) fn new(places: &'a CallTree<'a>, shortest: u64) -> Self {
        let profile = places.profile;
        let holding =
            |is_it: fn(&str) -> bool| profile.stacks_holding(|it| is_it(profile.function_name(it)));
        // Node waits for a child in a loop of its own, while the application's stands still.
        let is_nested = holding(|name| name.contains("SyncProcessRunner"));
        let is_idle = holding(|name| IDLE.is_match(name)).into_iter().zip(is_nested);
        let is_idle = is_idle.map(|(is_idle, is_nested)| is_idle && !is_nested).collect();
        let mut user_places = Vec::with_capacity(profile.stack_ids().len());
        for stack in profile.stack_ids() {
            let is_user = |frame| {
                let function = profile.function(frame);
                function.language != Language::Kernel && function.kind != FunctionKind::Marker
            };
            user_places.push(match profile.split_leaf(stack) {
                Some((parent, frame)) if !is_user(frame) => user_places[parent.index()],
                _ => places.of(stack),
            });
        }
        Self { places, blockers: Blockers::new(profile), is_idle, user_places, shortest }
    }

    pub(super) fn find(&self, track: &Track) -> Vec<Stretch> {
        let (mut habits, mut life) = (HashMap::<_, Habit>::default(), 0u64);
        // A wait that outlasts a window has an event in each.
        let mut waits: Vec<Event> = Vec::new();
        for event in track.events() {
            life = life.saturating_add(event.weight);
            if !event.kind.is_wait() {
                continue;
            }
            let habit = habits.entry(self.place(&event)).or_default();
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
        let ends = track.events().next().zip(track.events().next_back());
        let (first, last) = ends.map_or((0, 0), |(first, last)| (first.time, last.end()));
        let life = life.max(last.abs_diff(first));
        let describe = |wait: Event| {
            let is_enclosed = first < wait.time && wait.end() < last.saturating_sub(1_000_000);
            let is_routine = self.is_routine(&wait, &habits[&self.place(&wait)], life, is_enclosed);
            Stretch {
                start: wait.time,
                length: wait.weight,
                stack: self.blockers.up_to_blocker(wait.stack),
                wait: Some(wait.stack),
                within: vec![wait.stack],
                labels: wait.labels,
                standing: if is_routine { Standing::Routine } else { Standing::Stall },
            }
        };
        waits.into_iter().map(describe).collect()
    }

    pub(super) fn reason(&self, wait: &Event) -> Option<Wait> {
        self.places.profile.label(wait.labels, label::WAIT).and_then(Wait::from_name)
    }

    fn place(&self, wait: &Event) -> (Node, Option<Wait>) {
        (self.user_places[wait.stack.index()], self.reason(wait))
    }

    /// `is_enclosed` says whether the thread was seen to do other things before and after it.
    fn is_routine(&self, wait: &Event, habit: &Habit, life: u64, is_enclosed: bool) -> bool {
        let (place, reason) = self.place(wait);
        let [elsewhere, there] = [life, habit.time].map(|time| time.saturating_sub(wait.weight));
        match reason {
            Some(Wait::Poll | Wait::Peer | Wait::Other) | None => {
                self.is_idle[wait.stack.index()] || place == ROOT || 2 * habit.time > life
            }
            Some(Wait::Io | Wait::Sleep) if self.is_idle[wait.stack.index()] => true,
            Some(Wait::Io | Wait::Sleep) if !is_enclosed => {
                2 * habit.time > life && !self.stands_out(wait, habit)
            }
            // A hang takes most of its thread's time, so it must not count toward what is usual.
            _ => (2 * there > elsewhere || elsewhere < life / 10) && !self.stands_out(wait, habit),
        }
    }

    fn is_for_cpu(&self, wait: &Event) -> bool {
        self.reason(wait) == Some(Wait::RunQueue)
    }

    fn continues(&self, wait: &Event, next: &Event) -> bool {
        matches!(next.kind, EventKind::RestOfWait(_))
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
