//! Finds the JVM's pauses. Its collector's threads take turns in one, so none of them shows it whole.

use foldhash::HashMap;
use profiler_model::{Event, Language, StackId, Track};

use super::running::{FEWEST_SAMPLES, Search};
use super::stretch::{Standing, Stretch};
use crate::tree::Node;

/// These run only while the application's threads are stopped.
const THREADS: [&str; 4] = ["VM Thread", "GC Thread#", "ParGC Thread#", "GC task thread"];

pub(super) const REASON: &str = "safepoint";

pub(super) fn runs_in_pauses(track: &Track) -> bool {
    THREADS.iter().any(|name| track.thread.starts_with(name))
}

/// The pauses of one process, each with the thread that ran most in it.
pub(super) fn find<'a>(search: &Search, threads: &'a [Track]) -> Vec<(&'a Track<'a>, Stretch)> {
    if !threads.iter().any(runs_in_pauses) {
        return Vec::new();
    }
    let profile = search.places.profile;
    let runs_java = |event: &Event| {
        let leaf = profile.split_leaf(event.stack);
        leaf.is_some_and(|(_, frame)| profile.function(frame).language == Language::Jvm)
    };
    // A sample of Java code, which has no track here, proves that nothing was stopped.
    let mut samples: Vec<(Event, Option<&Track>)> = Vec::new();
    for track in threads {
        let own = Some(track).filter(|track| runs_in_pauses(track));
        let telling = search.samples_of(track).filter(|it| own.is_some() || runs_java(it));
        samples.extend(telling.map(|event| (event, own)));
    }
    samples.sort_by_key(|(event, _)| event.time);
    let is_same_pause = |(one, own): &(Event, Option<_>), (next, other): &(Event, Option<_>)| {
        own.is_some()
            && other.is_some()
            && next.time.abs_diff(one.time) as f64 <= search.longest_gap(next)
    };
    samples.chunk_by(is_same_pause).filter_map(|pause| describe(search, pause)).collect()
}

fn describe<'a>(
    search: &Search,
    pause: &[(Event, Option<&'a Track<'a>>)],
) -> Option<(&'a Track<'a>, Stretch)> {
    let (first, last) = (pause.first()?.0, pause.last()?.0);
    // With several threads at work, the first and the last sample lie nearer to the ends.
    let between = last.time.abs_diff(first.time) as f64;
    let edge = search.interval.min(between / (pause.len() - 1).max(1) as f64);
    if between + edge < search.shortest.max((FEWEST_SAMPLES - 1) as f64 * search.interval) {
        return None;
    }
    let places = search.places;
    let (mut by_place, mut by_thread) = (HashMap::<Node, usize>::default(), HashMap::default());
    for (event, _) in pause {
        places
            .profile
            .stacks_from_leaf(event.stack)
            .for_each(|stack| *by_place.entry(places.of(stack)).or_default() += 1);
        *by_thread.entry(event.tid).or_insert(0) += 1;
    }
    let stacks = pause.iter().flat_map(|(event, _)| places.profile.stacks_from_leaf(event.stack));
    // The operation, or the task that took longest, says more than the templates under it.
    let rank = |&stack: &StackId| {
        let node = places.of(stack);
        let name = places.tree.name_of(node).map_or("", |name| places.tree.name(name));
        let is_operation = name.starts_with("VM_") && name.contains("::doit");
        let is_task = name.contains("Task::work");
        let named = if is_operation || is_task { by_place[&node] } else { 0 };
        (is_operation, named, 2 * by_place[&node] > pause.len(), places.depths[node])
    };
    let stack = stacks.max_by_key(rank)?;
    let (busiest, track) = pause.iter().max_by_key(|(event, _)| by_thread[&event.tid])?;
    let stretch = Stretch {
        start: first.time.saturating_sub((edge / 2.0) as i64),
        length: (between + edge) as u64,
        stack,
        wait: None,
        within: pause.iter().map(|(event, _)| event.stack).collect(),
        labels: busiest.labels,
        standing: Standing::Stall,
    };
    Some(((*track)?, stretch))
}
