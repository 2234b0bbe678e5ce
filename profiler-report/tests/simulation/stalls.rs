//! Stalls on made-up threads, whose true stalls are known.

use std::time::Duration;

use fastrand::Rng;
use profiler_model::filter::Filter;
use profiler_model::{Event, EventKind, FunctionKind, Profile, SampleType};
use profiler_report::{Stall, StallOptions, stalls};

const MILLISECOND: i64 = 1_000_000;

struct Host {
    profile: Profile,
    /// In nanoseconds.
    period: i64,
    length: i64,
    /// Whether samples say if their thread has paused.
    knows_pauses: bool,
}

impl Host {
    fn new(frequency: i64, seconds: i64, knows_pauses: bool) -> Self {
        let (period, length) = (1000 * MILLISECOND / frequency, 1000 * MILLISECOND * seconds);
        Self { profile: Profile::default(), period, length, knows_pauses }
    }

    fn event(&mut self, tid: u32, stack: &str, labels: &[(&str, &str)], event: Event) {
        let profile = &mut self.profile;
        let frames: Vec<_> = stack
            .split(';')
            .map(|name| profile.intern_stand_in(name, FunctionKind::Named))
            .collect();
        let stack = profile.intern_stack(frames);
        let labels = profile.intern_labels([("pid", "1")].iter().chain(labels).copied());
        profile.add_event(Event { tid, stack, labels, ..event });
    }

    /// `doing` gives the stack at a millisecond, and whether the thread has just paused.
    fn run(&mut self, tid: u32, mut doing: impl FnMut(i64) -> Option<(&'static str, bool)>) {
        let mut ran = false;
        for time in (self.period / 3..self.length).step_by(self.period as usize) {
            let now = doing(time / MILLISECOND);
            if let Some((stack, has_paused)) = now {
                let kind = match ran && !has_paused {
                    _ if !self.knows_pauses => EventKind::Sample,
                    true => EventKind::SampleWithoutPause,
                    false => EventKind::SampleAfterPause,
                };
                let weight = self.period as u64;
                self.event(tid, stack, &[], Event { time, kind, weight, ..Event::default() });
            }
            ran = now.is_some();
        }
    }

    fn wait(
        &mut self,
        tid: u32,
        stack: &str,
        reason: &str,
        kind: EventKind,
        [start, end]: [i64; 2],
    ) {
        let series = self.profile.intern_series(SampleType::OFF_CPU);
        let (time, weight) = (start * MILLISECOND, ((end - start) * MILLISECOND) as u64);
        let event = Event { time, kind, series, weight, ..Event::default() };
        self.event(tid, stack, &[("wait", reason)], event);
    }

    fn stalls(&self) -> Vec<Stall> {
        let (shortest, filter) = (Duration::from_millis(100), &Filter::default());
        let range = 0..self.length;
        stalls(
            &self.profile,
            &StallOptions { range, shortest, limit: 99, with_routine: false, filter },
        )
        .rows
    }
}

/// A server that is busy for this share of the time, and stalls for so long every 2 s.
fn server(frequency: i64, busy: f64, stall: i64, knows_pauses: bool, seed: u64) -> Host {
    let (mut host, mut rng) = (Host::new(frequency, 30, knows_pauses), Rng::with_seed(seed));
    host.run(1, |now| match now % 2000 - 700 {
        into if (0..stall).contains(&into) => {
            let stacks = ["main;turn;rebuild;load", "main;turn;rebuild;sort"];
            Some((stacks[usize::from(into > stall * 2 / 3)], false))
        }
        _ if rng.f64() < busy => {
            let stacks = ["main;turn;handle;parse", "main;turn;handle;reply", "main;turn;log"];
            Some((stacks[rng.usize(..3)], busy < 0.7))
        }
        _ => None,
    });
    host
}

#[test]
fn every_stall_is_found_and_named_at_any_load_and_its_length_is_within_two_periods() {
    for (frequency, stall) in [(97, 200), (19, 300), (999, 200)] {
        for (seed, busy) in (0..).zip([0.0, 0.1, 0.3, 0.6, 1.0]) {
            for knows_pauses in [true, false] {
                let host = server(frequency, busy, stall, knows_pauses, seed);
                let (found, case) =
                    (host.stalls(), format!("{frequency} Hz {busy} {knows_pauses}"));
                assert_eq!(found.len(), 1, "{case}: {found:?}");
                assert_eq!((&*found[0].name, found[0].count), ("rebuild", 15), "{case}");
                assert!(found[0].every.unwrap().abs_diff(2_000_000_000) <= host.period as u64);
                for one in &found[0].occurrences {
                    let error = (one.duration as i64 - stall * MILLISECOND).abs();
                    assert!(error <= 2 * host.period, "{case}: {one:?}");
                }
            }
        }
    }
}

#[test]
fn chance_alone_hardly_ever_makes_a_stall() {
    let mut alarms = [0; 2];
    for seed in 0..300 {
        let (frequency, busy) = ([19, 97][seed % 2], [0.1, 0.3, 0.6, 0.9, 1.0][seed % 5]);
        for knows_pauses in [false, true] {
            let found = server(frequency, busy, 0, knows_pauses, seed as u64).stalls();
            alarms[usize::from(knows_pauses)] += usize::from(!found.is_empty());
        }
    }
    assert!(alarms.iter().all(|&alarms| alarms <= 6), "{alarms:?} of 300");
}

#[test]
fn a_loop_in_step_with_the_timer_is_no_stall() {
    let mut host = Host::new(97, 30, true);
    host.run(1, |now| (now % 10 < 4).then_some(("main;tick", true)));
    assert!(host.stalls().is_empty());
}

#[test]
fn busy_threads_the_phases_of_a_job_and_an_idle_pool_do_not_drown_a_stall() {
    let mut host = server(97, 0.2, 200, true, 1);
    host.run(2, |_| Some(("main;spin", false)));
    host.run(3, |now| {
        Some((["main;read", "main;solve", "main;write"][now as usize / 10_000], false))
    });
    for tid in 10..50 {
        for start in (0..30_000).step_by(3000) {
            host.wait(tid, "worker;take;[waiting]", "peer", EventKind::Wait, [start, start + 2999]);
        }
    }
    assert_eq!(Vec::from_iter(host.stalls().iter().map(|it| &it.name)), ["rebuild"]);
}

#[test]
fn a_wait_is_whole_across_windows_and_a_hang_stands_out_from_its_usual_lock() {
    let mut host = Host::new(97, 30, true);
    for tid in [1, 2] {
        host.wait(tid, "main;nap;[sleeping]", "sleep", EventKind::Wait, [0, 9900]);
        host.wait(tid, "main;update;[lock]", "lock", EventKind::Wait, [9900, 10_000]);
        host.wait(tid, "main;update;[lock]", "lock", EventKind::RestOfWait(100), [10_000, 10_150]);
        // As much time again, in thousands of short waits.
        host.wait(tid, "main;count;[lock]", "lock", EventKind::ShortWaits(5000), [11_000, 11_250]);
    }
    host.wait(3, "main;commit;[lock]", "lock", EventKind::ShortWaits(900), [0, 100]);
    host.wait(3, "main;commit;[lock]", "lock", EventKind::Wait, [2000, 30_000]);
    let found = host.stalls();
    let rows =
        found.iter().map(|it| (&*it.name, it.longest.duration / 1_000_000, it.count, it.threads));
    assert_eq!(Vec::from_iter(rows), [("commit", 28_000, 1, 1), ("update", 250, 1, 2)]);
}

#[test]
fn a_freeze_that_fills_most_of_the_range_is_the_first_row() {
    for busy in [false, true] {
        let mut host = Host::new(97, 6, true);
        host.run(1, |now| match now {
            1000..4400 => Some(("main;turn;script", false)),
            _ => (busy || now % 3 == 0).then_some(("main;turn;get", !busy)),
        });
        host.wait(2, "main;epoll_wait;[events]", "poll", EventKind::Wait, [0, 1000]);
        host.wait(2, "main;debug;nanosleep;[sleeping]", "sleep", EventKind::Wait, [1000, 4300]);
        host.wait(2, "main;epoll_wait;[events]", "poll", EventKind::Wait, [4300, 5000]);
        // PostgreSQL waits for its locks where it also waits for work.
        host.wait(2, "main;ProcSleep;epoll_wait;[lock]", "lock", EventKind::Wait, [5000, 5800]);
        let mut names = Vec::from_iter(host.stalls().into_iter().map(|it| it.path[1..].join(";")));
        names.sort();
        assert_eq!(
            names,
            ["ProcSleep;epoll_wait;[lock]", "debug;nanosleep;[sleeping]", "turn;script"]
        );
    }
}

#[test]
fn a_rush_of_requests_is_no_stall_of_the_loop_that_serves_them() {
    let (mut host, mut rng) = (Host::new(97, 30, true), Rng::with_seed(1));
    host.run(1, |now| {
        let is_rush = now % 3000 < 150;
        let stack = ["main;turn;read", "main;turn;get", "main;turn;write"][rng.usize(..3)];
        (is_rush || rng.f64() < 0.1).then_some((stack, !is_rush))
    });
    assert!(host.stalls().is_empty(), "{:?}", host.stalls());
}

#[test]
fn stalls_at_odd_times_have_no_interval() {
    let mut host = Host::new(97, 30, true);
    let is_stalled = |now| [1000, 4300, 13_100].iter().any(|&at| (at..at + 300).contains(&now));
    host.run(1, |now| is_stalled(now).then_some(("main;loop;command;keys", false)));
    let found = host.stalls();
    assert_eq!((found[0].count, found[0].every), (3, None));
}

#[test]
fn a_stall_is_one_row_whether_or_not_its_samples_all_fall_into_its_main_callee() {
    let mut host = Host::new(19, 60, true);
    host.run(1, |now| match now % 6013 - 700 {
        0..75 => Some(("main;turn;rebuild;load", false)),
        75..600 => Some(("main;turn;rebuild;sort", false)),
        _ => (now % 500 < 60).then_some(("main;turn;handle", true)),
    });
    let rows = Vec::from_iter(host.stalls().into_iter().map(|row| (row.name, row.count)));
    assert_eq!(rows, [("rebuild".to_owned(), 10)]);
}

#[test]
fn each_stall_is_measured_at_the_rate_at_which_its_thread_was_sampled() {
    let mut host = Host::new(997, 30, true);
    host.run(1, |now| (1000..1200).contains(&now).then_some(("main;turn;fine", false)));
    host.period = 1000 * MILLISECOND / 19;
    host.run(2, |now| match now {
        5000..6000 => Some(("main;turn;coarse", false)),
        _ => (now % 2000 < 60).then_some(("main;turn;handle", true)),
    });
    let found = host.stalls();
    let rows = found.iter().map(|it| (&*it.name, (it.longest.duration as f64 / 1e8).round()));
    assert_eq!(Vec::from_iter(rows), [("coarse", 10.0), ("fine", 2.0)]);
}

#[test]
fn a_wait_for_a_lock_names_the_only_thread_that_was_busy_meanwhile() {
    let busy_meanwhile = |set_up: fn(&mut Host)| {
        let mut host = Host::new(97, 30, true);
        host.wait(1, "main;epoll_wait;[events]", "poll", EventKind::Wait, [0, 2000]);
        host.wait(1, "main;get;[lock]", "lock", EventKind::Wait, [2000, 2500]);
        host.wait(1, "main;epoll_wait;[events]", "poll", EventKind::Wait, [2500, 30_000]);
        host.wait(4, "timer;tick;[sleeping]", "sleep", EventKind::Wait, [0, 30_000]);
        for start in (0..30_000).step_by(20) {
            host.wait(5, "heartbeat;[sleeping]", "sleep", EventKind::Wait, [start, start + 20]);
        }
        set_up(&mut host);
        let row = host.stalls().into_iter().find(|it| it.name == "get").unwrap();
        row.meanwhile.map(|it| (it.tid, it.name))
    };
    fn reload(host: &mut Host) {
        let stacks = ["worker;reload;parse", "worker;reload;index"];
        host.run(2, |now| {
            (1900..2500).contains(&now).then(|| (stacks[usize::from(now > 2250)], false))
        });
    }
    assert_eq!(busy_meanwhile(reload), Some((2, "reload".to_owned())));
    let flush =
        |host: &mut Host| host.wait(2, "worker;flush;[disk]", "io", EventKind::Wait, [1950, 2499]);
    assert_eq!(busy_meanwhile(flush), Some((2, "flush".to_owned())));
    assert_eq!(busy_meanwhile(|_| {}), None);
    let with_another = |host: &mut Host| {
        reload(host);
        host.run(3, |_| Some(("worker;spin", false)));
    };
    assert_eq!(busy_meanwhile(with_another), None);
}
