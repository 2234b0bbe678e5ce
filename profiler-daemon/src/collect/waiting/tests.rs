//! The accounting, on made-up schedules whose answers are known.

use profiler_model::schedule::Wait;
use proptest::prelude::*;

use super::slots::SlotTotals;
use super::*;
use crate::capture::{ThreadState, Transition};
use crate::collect::stack_key::Owner;

const MILLISECOND: u64 = 1_000_000;
const THREADS: u32 = 64;
const RUNS: Transition = Transition::Enters(ThreadState::Running);

fn blocks(reason: Wait) -> Transition {
    Transition::Enters(ThreadState::Blocked(reason))
}

/// Takes (millisecond, thread, transition) in any order, and closes a window every 70 ms.
fn account(slots: u32, mut events: Vec<(u64, u32, Transition)>) -> Schedule {
    events.sort_by_key(|&(time, ..)| time);
    let (mut tracker, mut schedule) = (WaitTracker::new(Some(slots), 0), Schedule::default());
    let mut window_end = 70;
    for (time, tid, transition) in events {
        while window_end < time {
            tracker.close(window_end * MILLISECOND, &mut schedule);
            window_end += 70;
        }
        tracker.identify(time * MILLISECOND, tid, Owner::default(), None);
        tracker.take(time * MILLISECOND, tid, transition, &mut schedule);
    }
    tracker.close(0, &mut schedule);
    schedule
}

fn charged(schedule: &Schedule, part: impl Fn(&Charge) -> f64) -> f64 {
    schedule.threads.iter().flat_map(|thread| &thread.waits).map(part).sum()
}

/// Idle slot time in milliseconds: alone, serial, imbalance, lock, sleep, and waiting for a CPU.
fn idle(schedule: &Schedule) -> [u64; 6] {
    let [alone, serial, imbalance] = [0, 1, 2].map(|phase| {
        schedule.slots.vacant[phase] + charged(schedule, |charge| charge.amounts.slots_spare[phase])
    });
    let [lock, sleep] = [Wait::Lock, Wait::Sleep].map(|reason| {
        charged(
            schedule,
            |charge| if charge.reason == reason { charge.amounts.slots_blocked } else { 0.0 },
        )
    });
    let ready = charged(schedule, |charge| charge.amounts.slots_ready);
    [alone, serial, imbalance, lock, sleep, ready]
        .map(|time| (time / MILLISECOND as f64).round() as u64)
}

/// Thread 0 starts the workers at `start` and joins them, and a timer thread sleeps throughout.
fn program(
    start: u64,
    end: u64,
    worker: impl Fn(u32) -> Vec<(u64, Transition)>,
) -> Vec<(u64, u32, Transition)> {
    let mut events = vec![
        (0, 0, RUNS),
        (start, 0, Transition::Enters(ThreadState::Joining)),
        (0, 1000, blocks(Wait::Sleep)),
    ];
    for tid in 1..=THREADS {
        events.extend(worker(tid).into_iter().map(|(time, transition)| (time, tid, transition)));
    }
    events.extend(
        [0, 1000].into_iter().flat_map(|tid| [(end, tid, RUNS), (end, tid, Transition::Ends)]),
    );
    events
}

#[test]
fn a_serial_start_leaves_all_slots_but_one_idle() {
    let events = program(100, 110, |_| vec![(100, RUNS), (110, Transition::Ends)]);
    assert_eq!(idle(&account(THREADS, events)), [63 * 100, 0, 0, 0, 0, 0]);
}

#[test]
fn one_lock_takes_every_slot_but_its_holders_and_the_joiner_takes_none() {
    // Each holds it twice for 1 ms, in turn. In the second round they drop out one by one.
    let events = program(0, 128, |tid| {
        let turn = u64::from(tid - 1);
        vec![
            (0, blocks(Wait::Lock)),
            (turn, RUNS),
            (turn + 1, blocks(Wait::Lock)),
            (turn + 64, RUNS),
            (turn + 65, Transition::Ends),
        ]
    });
    let (contending, gone) = (63 * 64 + (0..64).sum::<u64>(), (0..63).sum::<u64>());
    assert_eq!(idle(&account(THREADS, events)), [63, 0, gone, contending, 0, 0]);
}

#[test]
fn workers_that_reach_a_barrier_early_are_imbalance() {
    let events = program(0, 200, |tid| {
        let done = if tid <= 16 { 200 } else { 50 };
        vec![(0, RUNS), (done, blocks(Wait::Peer)), (200, RUNS), (200, Transition::Ends)]
    });
    assert_eq!(idle(&account(THREADS, events)), [0, 0, 48 * 150, 0, 0, 0]);
}

#[test]
fn workers_that_sleep_or_wait_for_a_cpu_take_their_own_slots() {
    let events = program(0, 100, |tid| match tid % 2 {
        0 => vec![
            (0, RUNS),
            (40, blocks(Wait::Sleep)),
            (90, Transition::Wakes),
            (100, RUNS),
            (100, Transition::Ends),
        ],
        _ => vec![(0, RUNS), (100, Transition::Ends)],
    });
    assert_eq!(idle(&account(THREADS, events)), [0, 0, 0, 0, 32 * 50, 32 * 10]);
}

#[test]
fn the_time_around_lost_events_is_unaccounted() {
    let (mut tracker, mut schedule) = (WaitTracker::new(Some(2), 0), Schedule::default());
    for (tid, transition) in [(1, RUNS), (2, blocks(Wait::Lock))] {
        tracker.identify(0, tid, Owner::default(), None);
        tracker.take(0, tid, transition, &mut schedule);
    }
    tracker.take(10, 1, RUNS, &mut schedule);
    tracker.note_loss();
    tracker.begin_census();
    tracker.take(50, 1, Transition::Found { state: ThreadState::Running, since: 0 }, &mut schedule);
    tracker.end_census(&mut schedule);
    tracker.close(60, &mut schedule);
    assert_eq!(
        (schedule.slots.unknown, charged(&schedule, |charge| charge.amounts.slots_blocked)),
        (80.0, 10.0)
    );
    assert_eq!(
        schedule
            .threads
            .iter()
            .map(|thread| (thread.tid, thread.running, thread.unknown))
            .collect::<Vec<_>>(),
        [(2, 0.0, 40.0), (1, 20.0, 40.0)]
    );
}

#[test]
fn time_that_the_kernel_did_not_charge_was_stolen() {
    let (mut tracker, mut schedule) = (WaitTracker::new(None, 0), Schedule::default());
    tracker.identify(0, 1, Owner::default(), Some(500));
    tracker.take(0, 1, RUNS, &mut schedule);
    tracker.identify(100, 1, Owner::default(), Some(570));
    tracker.take(100, 1, Transition::Ends, &mut schedule);
    assert_eq!((schedule.threads[0].running, schedule.threads[0].stolen), (70.0, 30.0));
}

proptest! {
    #![proptest_config(crate::seeded_proptest())]

    #[test]
    fn all_slots_and_all_of_each_threads_life_are_accounted_for(
        slots in 1..=THREADS,
        transitions in prop::collection::vec((0..3_u64, 1..=THREADS, 0..8_usize), 1..600),
    ) {
        let choices = [RUNS, RUNS, Transition::Wakes, Transition::Enters(ThreadState::Ready), Transition::Enters(ThreadState::Joining), blocks(Wait::Lock), blocks(Wait::Io), blocks(Wait::Peer)];
        let mut events: Vec<_> = (1..=THREADS).map(|tid| (0, tid, Transition::Wakes)).collect();
        let mut now = 0;
        for (pause, tid, choice) in transitions {
            now += pause;
            events.push((now, tid, choices[choice]));
        }
        let (schedule, life) = (account(slots, events), (now * MILLISECOND) as f64);
        let running: f64 = schedule.threads.iter().map(|thread| thread.running).sum();
        let claimed = charged(&schedule, |Charge { amounts, .. }| amounts.slots_blocked + amounts.slots_ready + amounts.slots_spare.iter().sum::<f64>());
        let SlotTotals { vacant, unknown, excess, wall } = schedule.slots;
        prop_assert_eq!(wall, life);
        prop_assert!((running + claimed + vacant.iter().sum::<f64>() + unknown - excess - f64::from(slots) * life).abs() < 1.0);
        let unknown: f64 = schedule.threads.iter().map(|thread| thread.unknown).sum();
        let waited = charged(&schedule, |charge| charge.amounts.blocked + charge.amounts.ready);
        prop_assert!((running + waited + unknown - f64::from(THREADS) * life).abs() < 1.0);
    }
}
