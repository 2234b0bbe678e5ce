//! The window that is being filled, and where each event goes in it.

use profiler_model::{EventKind, Run};

use super::heap_stacks::HeapStacks;
use super::pauses::Pauses;
use super::stack_builder::StackBuilder;
use super::waiting::WaitTracker;
use super::window::{Tick, Waits, Window};
use crate::capture::Event;
use crate::heap::CallId;
use crate::system::host::Host;

pub(super) struct OpenWindow {
    pub(super) window: Box<Window>,
    pub(super) run: Option<Run>,
    /// With `--off-cpu`.
    pub(super) tracker: Option<WaitTracker>,
    /// With `--memory`.
    pub(super) heap_stacks: HeapStacks,
    pauses: Pauses,
    /// Samples since the progress was last reported, and how many of them were cut.
    pub(super) new_samples: u64,
    pub(super) newly_cut: u64,
}

impl OpenWindow {
    pub(super) fn new(
        mut window: Window,
        run: Option<Run>,
        tracks_waits: bool,
        threads: Option<u32>,
    ) -> Self {
        window.waits = match threads {
            _ if !tracks_waits => Waits::NotTracked,
            Some(_) => Waits::TrackedWithSlots,
            None => Waits::Tracked,
        };
        let tracker = tracks_waits.then(|| WaitTracker::new(threads, window.opened_at));
        let (heap_stacks, pauses) = Default::default();
        Self {
            window: Box::new(window),
            run,
            tracker,
            heap_stacks,
            pauses,
            new_samples: 0,
            newly_cut: 0,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.window.is_full() || self.heap_stacks.is_full()
    }

    pub(super) fn needs_census(&self) -> bool {
        self.tracker.as_ref().is_some_and(|tracker| tracker.needs_census)
    }

    pub(super) fn take(&mut self, time: u64, event: Event, builder: &mut StackBuilder) {
        let window = &mut *self.window;
        if time < window.opened_at && !window.follows_another {
            return;
        }
        match (event, &mut self.tracker) {
            (Event::Tick { sample, weight, counts }, tracker) => {
                let (key, span) = builder.build(sample, window);
                let others = tracker.as_ref().and_then(WaitTracker::others);
                let (tid, place) = (sample.who.tid, window.places.intern(&(key, others), |&it| it));
                let kind = self.pauses.kind_of(tid, time, counts);
                window.ticks.push(Tick { time, weight, tid, place, kind, span });
                self.new_samples += 1;
                self.newly_cut += u64::from(key.cut.is_some());
            }
            (Event::Counted { sample, weight }, _) => {
                let (key, span) = builder.build(sample, window);
                let (tid, place) = (sample.who.tid, window.places.intern(&(key, None), |&it| it));
                window.counted.push(Tick {
                    time,
                    weight,
                    tid,
                    place,
                    kind: EventKind::Sample,
                    span,
                });
            }
            (Event::HeapStack { sample }, _) => {
                let id = CallId { time, tid: sample.who.tid };
                self.heap_stacks.add(id, builder.build(sample, window).0);
            }
            (_, None) => {}
            (Event::Transition { tid, transition }, Some(tracker)) => {
                tracker.take(time, tid, transition, &mut window.schedule);
            }
            (Event::WaitStack { sample, since, chance }, Some(tracker)) => {
                window.wait_stacks += 1;
                tracker.give_stack(sample.who.tid, since, builder.build(sample, window), chance);
            }
            (Event::Identity { who, cpu_time }, Some(tracker)) => {
                tracker.identify(time, who.tid, builder.owner(who, time), cpu_time);
            }
            (Event::TransitionsLost, Some(tracker)) => tracker.note_loss(),
        }
    }

    /// Returns the window so far. Waits in progress go on in the next one.
    pub(super) fn start_next(&mut self, host: &dyn Host) -> Box<Window> {
        let next = Box::new(self.window.successor(host));
        let closed = std::mem::replace(&mut self.window, next);
        if let Some(tracker) = &mut self.tracker {
            tracker.move_stacks(|key| self.window.inherit(&closed, key));
        }
        self.heap_stacks.move_stacks(|key| self.window.inherit(&closed, key));
        self.pauses.forget_old(closed.end());
        self.window.exempt_contents_from_limits();
        closed
    }
}
