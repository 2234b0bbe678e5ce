//! The window that is being filled, and where each event goes in it.

use profiler_model::{Cost, TimeKind};
use profiler_store::Run;

use crate::clock::{self, SECOND};
use crate::placer::Placer;
use crate::sampler::Event;
use crate::waiting::Tracker;
use crate::window::Window;

pub(super) struct Open {
    pub(super) window: Box<Window>,
    pub(super) run: Option<Run>,
    /// With `--off-cpu`.
    pub(super) tracker: Option<Tracker>,
    /// Before this, it is not offered to the namer again.
    pub(super) next_attempt: u64,
    /// Since they were last reported.
    pub(super) samples: u64,
    pub(super) cut: u64,
}

impl Open {
    pub(super) fn new(window: Window, run: Option<Run>, threads: Option<u32>) -> Self {
        let tracker =
            (window.meta.kind != TimeKind::Cpu).then(|| Tracker::new(threads, window.opened_at));
        Self { window: Box::new(window), run, tracker, next_attempt: 0, samples: 0, cut: 0 }
    }

    pub(super) fn take(&mut self, time: u64, event: Event, placer: &mut Placer) {
        let window = &mut *self.window;
        if time < window.opened_at && !window.follows_another {
            return;
        }
        match (event, &mut self.tracker) {
            (Event::Sample(sample), tracker) => {
                let (key, others) =
                    (placer.place(sample, window), tracker.as_ref().and_then(Tracker::others));
                *window.costs.entry((key, others)).or_default() +=
                    Cost { count: 1, value: sample.weight };
                self.samples += 1;
                self.cut += u64::from(key.cut.is_some());
            }
            (_, None) => {}
            (Event::Step { tid, step }, Some(tracker)) => {
                tracker.take(time, tid, step, &mut window.schedule)
            }
            (Event::WaitStack { sample, since, chance }, Some(tracker)) => {
                window.wait_stacks += 1;
                tracker.give_stack(sample.who.tid, since, placer.place(sample, window), chance);
            }
            (Event::Identity { who, cpu_time }, Some(tracker)) => {
                tracker.identify(time, who.tid, placer.owner(who, time), cpu_time);
            }
            (Event::StepsLost, Some(tracker)) => tracker.note_loss(),
        }
    }

    /// For a window that the namer had no room for. Closing one with waits costs a census.
    pub(super) fn take_back(&mut self, window: Box<Window>) {
        self.replace_window(window);
        if self.tracker.is_some() {
            self.next_attempt = clock::now() + SECOND;
        }
    }

    /// Returns the old one. Waits in progress go on in the new one.
    pub(super) fn replace_window(&mut self, new: Box<Window>) -> Box<Window> {
        let old = std::mem::replace(&mut self.window, new);
        if let Some(tracker) = &mut self.tracker {
            tracker.move_stacks(|key| self.window.inherit(&old, key));
        }
        old
    }
}
