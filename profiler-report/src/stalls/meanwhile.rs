//! Finds the thread that may have held a lock: the one that was busy while another waited for it.

use std::ops::Range;

use foldhash::HashMap;
use profiler_model::schedule::Wait;
use profiler_model::{Event, FunctionKind, StackId, Track};
use serde::Serialize;

use super::stretch::CallTree;
use super::waiting;
use crate::tree::Node;

/// A thread is named if it was busy for this part of the wait, and no other for half as long.
const LEAST_BUSY: f64 = 0.6;
/// It is placed in the deepest function that has this part of that time.
const MOST_OF_IT: f64 = 0.8;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Meanwhile {
    pub tid: u32,
    pub thread: String,
    pub name: String,
}

/// `others` are the other threads of the process.
pub(super) fn find<'a>(
    waits: &waiting::Search,
    others: impl Iterator<Item = &'a Track<'a>>,
    wait: &Range<i64>,
) -> Option<Meanwhile> {
    let time = |work: &[(StackId, u64)]| work.iter().map(|it| it.1 as f64).sum::<f64>();
    let mut busy = Vec::from_iter(others.map(|track| (track, work_within(waits, track, wait))));
    busy.sort_by(|a, b| time(&b.1).total_cmp(&time(&a.1)));
    let ((track, work), rest) = busy.split_first()?;
    let is_alone = rest.first().is_none_or(|(_, next)| 2.0 * time(next) < time(work));
    if !is_alone || time(work) < LEAST_BUSY * wait.end.abs_diff(wait.start) as f64 {
        return None;
    }
    let name = place_of(waits.places, work, MOST_OF_IT * time(work))?;
    Some(Meanwhile { tid: track.tid, thread: track.thread.to_owned(), name })
}

/// The time in which it could run. A wait counts only if it is like one under the lock: it takes most
/// of the time and ends just before the lock is free, as a heartbeat's sleeps do not.
fn work_within(waits: &waiting::Search, track: &Track, wait: &Range<i64>) -> Vec<(StackId, u64)> {
    let length = wait.end.abs_diff(wait.start) as f64;
    let ends_in_time = |event: &Event| {
        event.end() <= wait.end
            && wait.end.abs_diff(event.end()) as f64 <= (1.0 - MOST_OF_IT) * length
    };
    let work = |event: Event| {
        let within = event.within(wait)?;
        let is_work = match waits.reason(&event) {
            None | Some(Wait::RunQueue) => true,
            Some(Wait::Lock) => false,
            Some(_) => {
                event.kind.lasts()
                    && ends_in_time(&event)
                    && within.weight as f64 >= LEAST_BUSY * length
                    && !waits.is_idle[event.stack.index()]
            }
        };
        is_work.then_some(within)
    };
    let own = track.events().filter_map(work);
    let up_to_user = |event: &Event| match event.kind.is_wait() {
        true => waits.blockers.up_to_blocker(event.stack),
        false => event.stack,
    };
    own.map(|event| (up_to_user(&event), event.weight)).collect()
}

fn place_of(places: &CallTree, work: &[(StackId, u64)], least: f64) -> Option<String> {
    let profile = places.profile;
    let mut times = HashMap::<Node, f64>::default();
    for &(stack, weight) in work {
        for stack in profile.stacks_from_leaf(stack) {
            let leaf = profile.split_leaf(stack).map(|(_, frame)| profile.function(frame).kind);
            if leaf == Some(FunctionKind::Named) {
                *times.entry(places.of(stack)).or_default() += weight as f64;
            }
        }
    }
    let holding = times.into_iter().filter(|&(_, time)| time >= least).map(|(node, _)| node);
    let name = places.tree.name_of(holding.max_by_key(|&node| places.depths[node])?)?;
    Some(places.tree.name(name).to_owned())
}
