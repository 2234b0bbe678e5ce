//! What a real kernel sent while `nest` ran. The answers come from the records' own fields, `nm`,
//! and the program's source.

use std::collections::{BTreeMap, BTreeSet};

use perf_event_open_sys::bindings as sys;
use profiler_common::scheduler::{Switch, Wake};
use profiler_common::{SampleHeader, record};
use profiler_model::reasons::Guess;
use profiler_model::{Cost, Profile, SampleType};
use proptest::prelude::*;

use super::nest;
use super::pipeline::{OPTIONS, Replay, costs};
use super::records::{MILLISECOND, RIP, Raw, read_tape};
use crate::capture::bpf::records::Decoder;
use crate::capture::{Selectors, side_band};
use crate::collect::CollectorOptions;

const CALLERS: [(&str, &str); 7] = [
    ("main", "_start"),
    ("framed_caller", "_start;main"),
    ("framed_leaf", "_start;main;framed_caller"),
    ("frameless_caller", "_start;main"),
    ("frameless_leaf", "_start;main;frameless_caller"),
    ("in_child", "_start;main"),
    ("nap", "_start;main"),
];

fn tape() -> Vec<Raw> {
    read_tape(include_bytes!("fixtures/kernel-records"))
}

/// The ID of the command, and when it called `exec`.
fn command() -> (u32, u64) {
    let is_exec = |raw: &Raw| {
        raw.source == sys::PERF_RECORD_COMM
            && u32::from(raw.misc) & sys::PERF_RECORD_MISC_COMM_EXEC != 0
            && raw.bytes()[8..].starts_with(b"nest")
    };
    let exec = tape().into_iter().find(is_exec).unwrap();
    (bytemuck::pod_read_unaligned(&exec.bytes()[..4]), exec.time())
}

fn replay(uses_unwind_tables: bool) -> Profile {
    let options = CollectorOptions { tracks_waits: true, uses_unwind_tables, ..OPTIONS };
    let mut replay = Replay::new(tape(), options, Some(Selectors::default()));
    let (pid, exec_time) = command();
    replay.skip_to(exec_time - 1);
    replay.watcher.ask(move |watcher| watcher.adopt_before_exec(pid));
    replay.collector.begin(None, None);
    replay.only_window(tape().iter().map(Raw::time).max().unwrap() / MILLISECOND + 1)
}

/// (process, function, weight) of each tick in the program's own code.
fn ticks() -> Vec<(u32, &'static str, u64)> {
    let tick = |raw: &Raw| {
        let header =
            raw.of_kind::<SampleHeader>(record::SAMPLE).filter(|it| it.has_user_state != 0)?;
        Some((header.pid, nest::function_at(header.registers[RIP])?, header.weight.into()))
    };
    tape().iter().filter_map(tick).collect()
}

fn ticks_in(function: &str) -> u64 {
    let count = ticks().iter().filter(|(_, name, _)| *name == function).count() as u64;
    assert!(count >= 3, "the capture has only {count} ticks in {function}");
    count
}

#[test]
fn every_tick_has_the_stack_of_the_source_and_its_own_weight() {
    let mut expected = BTreeMap::<String, Cost>::new();
    for (pid, function, value) in ticks() {
        let (_, callers) = CALLERS.iter().find(|(name, _)| *name == function).unwrap();
        *expected.entry(format!("{pid};{callers};{function}")).or_default() +=
            Cost { count: 1, value };
    }
    let mut found = costs(&replay(true), &SampleType::CPU);
    // In `exec` and `exit` there are only the kernel's frames.
    found.retain(|stack, _| stack.contains(';'));
    assert_eq!(found, expected);
    assert!(ticks_in("framed_leaf") + ticks_in("frameless_leaf") + ticks_in("in_child") > 20);
}

#[test]
fn the_stacks_are_whole_and_those_without_frame_pointers_count_as_bridged() {
    let profile = replay(true);
    let quality = profile.quality().unwrap();
    assert_eq!((quality.whole(), quality.named()), (quality.samples, quality.samples));
    assert_eq!(quality.binaries["nest"].bridged, ticks_in("frameless_leaf"));
    let pids: BTreeSet<_> = ticks().iter().map(|&(pid, ..)| pid).collect();
    assert_eq!((pids.len(), profile.coverage.unwrap().pids), (2, Some(pids)));
}

#[test]
fn frame_pointers_alone_lose_callers_and_say_so() {
    let (profile, (pid, _)) = (replay(false), command());
    let stack = format!("{pid};_start;frameless_leaf");
    assert_eq!(costs(&profile, &SampleType::CPU)[&stack].count, ticks_in("frameless_leaf"));
    let guesses = BTreeMap::from([(Guess::FramePointersOnly, ticks_in("frameless_leaf"))]);
    assert_eq!(profile.quality().unwrap().guesses, guesses);
}

#[test]
fn a_wait_lasts_from_its_switch_to_its_wake_up() {
    let (tape, (pid, _)) = (tape(), command());
    let blocked_in = |syscall: libc::c_long| {
        let mut switches = tape.iter().filter_map(|raw| raw.of_kind::<Switch>(record::SWITCH));
        let is_it = |it: &Switch| {
            it.leaving == pid && it.cause.state != 0 && it.cause.syscall == syscall as i16
        };
        let from = switches.find(is_it).unwrap().time;
        let mut wakes = tape.iter().filter_map(|raw| raw.of_kind::<Wake>(record::WAKE));
        wakes.find(|it| it.tid == u64::from(pid) && it.time > from).unwrap().time - from
    };
    let waits = costs(&replay(true), &SampleType::OFF_CPU);
    let nap = waits[&format!("{pid};_start;main;nap;[sleeping]")];
    assert_eq!(nap, Cost { count: 1, value: blocked_in(libc::SYS_nanosleep) });
    assert!(nap.value >= 29 * MILLISECOND);
    let for_child = waits[&format!("{pid};_start;main;[waiting for other threads]")];
    assert_eq!(for_child, Cost { count: 1, value: blocked_in(libc::SYS_wait4) });
}

#[test]
fn fuzz_a_damaged_record_is_decoded_or_dropped() {
    let tape = tape();
    let byte = prop_oneof![any::<u8>(), 0..12_u8, Just(0xff)];
    let edits = prop::collection::vec((0..600_usize, 1..9_usize, byte), 1..6);
    let cuts = prop::option::weighted(0.2, 0..600_usize);
    proptest!(crate::seeded_proptest(), |(record in 0..tape.len(), edits in edits, cut in cuts)| {
        let (raw, len) = (&tape[record], tape[record].bytes().len());
        let mut words = vec![0_u64; len.div_ceil(8)];
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..len];
        bytes.copy_from_slice(raw.bytes());
        for (at, count, byte) in edits {
            bytes.iter_mut().skip(at % len).take(count).for_each(|old| *old = byte);
        }
        let bytes = &bytes[..cut.map_or(len, |cut| cut % len)];
        let mut events = 0;
        let outcome = Decoder::default().decode(bytes, &mut |_, _| {
            events += 1;
            true
        });
        prop_assert!(outcome.is_some() || events == 0);
        side_band::parse(raw.source, raw.misc, bytes);
    });
}
