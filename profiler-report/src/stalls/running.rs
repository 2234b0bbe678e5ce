//! Finds where a thread ran without pause in one function, from its samples.

use std::ops::Range;

use foldhash::HashMap;
use profiler_model::{Event, EventKind, Extent, FunctionKind, StackId, Track};
use statrs::function::factorial::ln_binomial;

use super::rates;
use super::stretch::{CallTree, Standing, Stretch};
use crate::tree::{Node, ROOT, Tree};

/// Fewer samples in a row say nothing, however long each stands for.
pub(super) const FEWEST_SAMPLES: usize = 4;
/// Of the stretches that are reported for one function, this share may be chance.
const FALSE_SHARE: f64 = 0.01;
/// In sampling intervals. CPUs have timers of their own, so a thread that moves can miss a tick.
const LONGEST_GAP: f64 = 2.5;
/// In nanoseconds: how long a thread that has not paused may have gone without a CPU.
const LONGEST_PREEMPTION: f64 = 100e6;
/// A run of a thread's main loop is a stall if it is this many times the mean of its short ones.
const OUTLIER: usize = 30;
/// In nanoseconds: how long a launcher may take to start the thread that starts the program.
const LAUNCH: f64 = 30e6;
/// A process's first stretch is its start-up if a command was recorded, or if only one of these holds it.
const ENTRY_FUNCTIONS: [&str; 4] =
    ["_start", "__libc_start_main", "__libc_start_call_main", "main"];
/// Threads whose long stretches hold nobody up: the JVM's compilers, and its concurrent collectors.
const BACKGROUND_THREADS: [&str; 5] = ["C1 Compiler", "C2 Compiler", "JVMCI", "G1 Conc", "ZWorker"];

pub(super) struct Search<'a> {
    pub(super) places: &'a CallTree<'a>,
    /// The time between two samples, and the least that is reported, in nanoseconds.
    pub(super) interval: f64,
    pub(super) shortest: f64,
    /// Those of the samples that were taken at this interval.
    pub(super) weights: Range<u64>,
    /// How many samples a thread would have that ran all the time.
    pub(super) slots: f64,
    /// By stack, whether it has lost its root.
    pub(super) is_cut: &'a [bool],
}

/// Consecutive samples that all pass through one node.
struct Run {
    node: Node,
    samples: Range<usize>,
    /// The samples around it between two pauses.
    burst: Range<usize>,
    is_stall: bool,
}

/// How one node occurs in a thread.
#[derive(Clone, Copy, Default)]
struct Use {
    samples: usize,
    runs: usize,
    long_runs: usize,
    /// The samples of the runs that are not long, and of the longest.
    in_short_runs: usize,
    longest: usize,
}

struct Thread<'a> {
    search: &'a Search<'a>,
    samples: Vec<Event>,
    uses: HashMap<Node, Use>,
    /// Those that are long enough. A run comes after the runs inside it.
    runs: Vec<Run>,
}

impl Search<'_> {
    /// `life` is from the first event of the thread's process to its last.
    pub(super) fn find(&self, track: &Track, life: &Range<i64>) -> Vec<Stretch> {
        let samples = Vec::from_iter(self.samples_of(track));
        let mut thread =
            Thread { search: self, samples, uses: HashMap::default(), runs: Vec::new() };
        let ends = (1..=thread.samples.len()).filter(|&end| !self.goes_on(&thread.samples, end));
        let bursts = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end));
        let (long, short): (Vec<_>, Vec<_>) = bursts.partition(|burst| thread.is_long(burst));
        for burst in long {
            thread.find_runs(burst, |node| node);
        }
        if thread.runs.is_empty() {
            return Vec::new();
        }
        // Most samples are in short bursts, where only the nodes that have a long run matter.
        let mut nearest: HashMap<_, _> = thread.runs.iter().map(|it| (it.node, it.node)).collect();
        for burst in short {
            thread.find_runs(burst, |node| nearest_known(&self.places.tree, &mut nearest, node));
        }
        thread.judge();
        let is_background = BACKGROUND_THREADS.iter().any(|name| track.thread.starts_with(name));
        let mut found = thread.stretches(life);
        found.iter_mut().filter(|_| is_background).for_each(|it| it.standing = Standing::Routine);
        found
    }

    pub(super) fn samples_of(&self, track: &Track) -> impl Iterator<Item = Event> {
        track.events().filter(|it| rates::is_sample(it) && self.weights.contains(&it.weight))
    }

    /// Whether there is a sample `at`, and no pause between it and the one before.
    fn goes_on(&self, samples: &[Event], at: usize) -> bool {
        let Some(next) = samples.get(at) else { return false };
        let gap = next.time.abs_diff(samples[at - 1].time) as f64;
        let is_steady = |at: Option<usize>| {
            at.and_then(|at| samples.get(at))
                .is_some_and(|it| it.kind == EventKind::SampleWithoutPause)
        };
        // One short block amid steady running, as for a collector's helpers, ends nothing.
        let is_amid_running =
            || [-2, -1, 1, 2].into_iter().all(|by| is_steady(at.checked_add_signed(by)));
        gap <= self.longest_gap(next)
            && (next.kind != EventKind::SampleAfterPause || is_amid_running())
    }

    /// How long before `sample` the last one of the same stretch may be.
    pub(super) fn longest_gap(&self, sample: &Event) -> f64 {
        let may_have_queued = sample.kind == EventKind::SampleWithoutPause;
        LONGEST_GAP * self.interval + if may_have_queued { LONGEST_PREEMPTION } else { 0.0 }
    }
}

impl Thread<'_> {
    fn length(&self, samples: &Range<usize>) -> f64 {
        let (first, last) = (&self.samples[samples.start], &self.samples[samples.end - 1]);
        last.time.abs_diff(first.time) as f64 + self.search.interval
    }

    /// A sample whose stack was cut, between two whole ones, is taken to be where both are.
    fn place(&self, at: usize, burst: &Range<usize>) -> Node {
        let Search { places, is_cut, .. } = self.search;
        let stack = |at: usize| self.samples[at].stack;
        let is_whole = |at: usize| !is_cut[stack(at).index()];
        if !is_whole(at)
            && at > burst.start
            && at + 1 < burst.end
            && is_whole(at - 1)
            && is_whole(at + 1)
        {
            return places.tree.common(places.of(stack(at - 1)), places.of(stack(at + 1)));
        }
        places.of(stack(at))
    }

    fn is_long(&self, samples: &Range<usize>) -> bool {
        samples.len() >= FEWEST_SAMPLES && self.length(samples) >= self.search.shortest
    }

    /// `shorten` may put a caller in the place of each sample's node.
    fn find_runs(&mut self, burst: Range<usize>, mut shorten: impl FnMut(Node) -> Node) {
        let CallTree { tree, depths, .. } = self.search.places;
        // By depth, the first sample of the run that is open.
        let (mut starts, mut last) = (Vec::<usize>::new(), ROOT);
        for at in burst.start..=burst.end {
            let next = if at < burst.end { shorten(self.place(at, &burst)) } else { ROOT };
            let common = tree.common(last, next);
            while last != common
                && let Some(start) = starts.pop()
            {
                self.close(last, start..at, &burst);
                last = tree.split(last).map_or(ROOT, |(parent, _)| parent);
            }
            starts.resize(depths[next] as usize, at);
            last = next;
        }
    }

    fn close(&mut self, node: Node, samples: Range<usize>, burst: &Range<usize>) {
        let is_long = self.is_long(&samples);
        let used = self.uses.entry(node).or_default();
        used.samples += samples.len();
        used.runs += 1;
        used.longest = used.longest.max(samples.len());
        used.in_short_runs += if is_long { 0 } else { samples.len() };
        if is_long {
            used.long_runs += 1;
            self.runs.push(Run { node, samples, burst: burst.clone(), is_stall: false });
        }
    }

    /// Marks the runs that their function's share of the thread's time does not explain.
    fn judge(&mut self) {
        let mut by_node = HashMap::<Node, Vec<(f64, usize)>>::default();
        for (at, run) in self.runs.iter().enumerate() {
            by_node.entry(run.node).or_default().push((self.expected_by_chance(run), at));
        }
        let rests_often = (self.samples.len() as f64) < 0.6 * self.search.slots;
        for (node, mut runs) in by_node {
            if self.share(node) > 0.5 {
                continue;
            }
            runs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let is_rare = |&rank: &usize| runs[rank].0 <= FALSE_SHARE * (rank + 1) as f64;
            let rare = (0..runs.len()).rfind(is_rare).map_or(0, |rank| rank + 1);
            for (rank, &(_, at)) in runs.iter().enumerate() {
                let Run { samples, burst, .. } = &self.runs[at];
                // That a thread which mostly rests ran this long is no matter of chance.
                let is_known = rests_often
                    && self.samples[samples.end - 1].kind == EventKind::SampleWithoutPause
                    && 5 * samples.len() >= 4 * burst.len();
                self.runs[at].is_stall =
                    (rank < rare || is_known) && !self.is_main_loop(&self.runs[at]);
            }
        }
    }

    /// Of the thread's time. A freeze that fills much of the range must not count toward it.
    fn share(&self, node: Node) -> f64 {
        let (Use { samples, longest, .. }, slots) = (self.uses[&node], self.search.slots);
        let is_freeze = (0.25 * slots..0.95 * slots).contains(&(longest as f64));
        let left_out = if is_freeze { longest - 1 } else { 0 };
        ((samples - left_out) as f64 / (slots - left_out as f64)).min(1.0)
    }

    /// A run of the function that holds all of a thread's many short bursts is a rush of work.
    fn is_main_loop(&self, run: &Run) -> bool {
        let used = self.uses[&run.node];
        let short_runs = used.runs - used.long_runs;
        10 * used.samples >= 9 * self.samples.len()
            && short_runs > 2 * used.long_runs
            && run.samples.len() * short_runs < OUTLIER * used.in_short_runs
    }

    /// How many such runs there would be if each tick met the function by lot.
    fn expected_by_chance(&self, run: &Run) -> f64 {
        let (share, hits) = (self.share(run.node), run.samples.len() as u64);
        let ticks = ((self.length(&run.samples) / self.search.interval).round() as u64).max(hits);
        let chance = (ln_binomial(ticks - 2, hits - 2) + hits as f64 * share.ln()).exp();
        (self.search.slots * (1.0 - share)).max(1.0) * chance
    }

    /// Of runs that lie inside each other, one is reported.
    fn stretches(&self, life: &Range<i64>) -> Vec<Stretch> {
        let mut inner: Vec<Vec<usize>> = Vec::new();
        let mut outermost: Vec<usize> = Vec::new();
        for (at, run) in self.runs.iter().enumerate() {
            let first =
                outermost.partition_point(|&it| self.runs[it].samples.start < run.samples.start);
            inner.push(outermost.split_off(first));
            outermost.push(at);
        }
        let mut found = Vec::new();
        for top in outermost {
            let (before, mut open) = (found.len(), vec![top]);
            while let Some(at) = open.pop() {
                match self.runs[at].is_stall {
                    true => found.push(self.describe(self.deepest(at, &inner), life)),
                    false => open.extend(&inner[at]),
                }
            }
            if found.len() == before {
                let stretch = self.describe(self.deepest(top, &inner), life);
                found.push(Stretch { standing: Standing::Routine, ..stretch });
            }
        }
        self.join(found)
    }

    /// One odd sample must not make two stalls of one.
    fn join(&self, mut found: Vec<Stretch>) -> Vec<Stretch> {
        let Search { places, interval, .. } = *self.search;
        found.sort_by_key(|stretch| stretch.start);
        found.dedup_by(|next, last| {
            let offset = next.start.abs_diff(last.start);
            let is_same = places.of(next.stack) == places.of(last.stack)
                && next.standing == last.standing
                && offset as f64 <= last.length as f64 + 1.5 * interval;
            if is_same {
                last.length = offset + next.length;
                last.within.append(&mut next.within);
            }
            is_same
        });
        found
    }

    /// The deepest run that holds the stretch, apart from the ordinary work at its edges.
    fn deepest(&self, top: usize, inner: &[Vec<usize>]) -> &Run {
        let (mut at, mut whole) = (top, self.runs[top].samples.len());
        loop {
            let run = &self.runs[at];
            let Some(&next) = inner[at].iter().max_by_key(|&&it| self.runs[it].samples.len())
            else {
                return run;
            };
            let (kept, used) = (self.runs[next].samples.len(), self.uses[&run.node]);
            let is_all_but_edge = whole - kept <= (whole / 10).max(1);
            let is_ordinary = 4 * used.in_short_runs >= used.samples && self.runs[next].is_stall;
            if is_ordinary && 2 * kept >= run.samples.len() && !is_all_but_edge {
                whole = kept;
            } else if !is_all_but_edge {
                return run;
            }
            at = next;
        }
    }

    fn describe(&self, run: &Run, life: &Range<i64>) -> Stretch {
        let Search { places, interval, slots, .. } = *self.search;
        let (first, length) = (self.samples[run.samples.start], self.length(&run.samples));
        let rests = (self.samples.len() as f64) < 0.9 * slots;
        let is_first = first.time.abs_diff(life.start) as f64 <= 2.0 * interval + LAUNCH;
        let name = places.tree.name_of(run.node).map_or("", |name| places.tree.name(name));
        let is_start_up = is_first
            && (places.profile.meta.extent == Extent::Runs || ENTRY_FUNCTIONS.contains(&name));
        let standing = match rests {
            _ if is_start_up => Standing::Routine,
            true if length < 0.9 * (life.end.abs_diff(life.start) as f64 + interval) => {
                Standing::Stall
            }
            false if !self.recurs_or_interrupts(run) => Standing::Routine,
            _ => Standing::Busy,
        };
        let within = Vec::from_iter(self.samples[run.samples.clone()].iter().map(|it| it.stack));
        let stack = named_stack(places, &within, run.node);
        Stretch {
            start: first.time.saturating_sub((interval / 2.0) as i64),
            length: length as u64,
            stack: stack.unwrap_or(first.stack),
            wait: None,
            within,
            labels: first.labels,
            standing,
        }
    }

    /// In a thread that never rests, that tells a stall from one phase of a job.
    fn recurs_or_interrupts(&self, run: &Run) -> bool {
        let CallTree { tree, depths, .. } = self.search.places;
        let place = |at: usize| Some(self.search.places.of(self.samples.get(at)?.stack));
        let around = run.samples.start.checked_sub(1).and_then(place).zip(place(run.samples.end));
        let goes_back = around.is_some_and(|(before, after)| {
            depths[tree.common(before, after)] > depths[tree.common(before, run.node)]
        });
        goes_back || around.is_some() && self.uses[&run.node].long_runs > 1
    }
}

/// What `known` has for `node` or its nearest caller, or else the root. It learns the answer.
fn nearest_known(tree: &Tree, known: &mut HashMap<Node, Node>, node: Node) -> Node {
    let callers = || std::iter::successors(Some(node), |&it| Some(tree.split(it)?.0));
    let found = callers().enumerate().find_map(|(steps, it)| Some((steps, *known.get(&it)?)));
    let (steps, nearest) = found.unwrap_or((usize::MAX, ROOT));
    known.extend(callers().take(steps).map(|it| (it, nearest)));
    nearest
}

/// The stack that leads to `node`, or to a caller near it that has a name. Where there is none, as
/// under the made-up roots of code without frame pointers, that of the function that ran most.
fn named_stack(places: &CallTree, stacks: &[StackId], node: Node) -> Option<StackId> {
    let profile = places.profile;
    let is_named = |&stack: &StackId| {
        let leaf = profile.split_leaf(stack);
        leaf.is_some_and(|(_, frame)| profile.function(frame).kind == FunctionKind::Named)
    };
    let own = stacks
        .iter()
        .flat_map(|&it| profile.stacks_from_leaf(it))
        .find(|&it| places.of(it) == node)?;
    let ran_most = || {
        let mut named: Vec<_> =
            stacks.iter().filter_map(|&it| profile.stacks_from_leaf(it).find(is_named)).collect();
        let name = |stack: &StackId| places.tree.name_of(places.of(*stack));
        named.sort_by_key(name);
        named.chunk_by(|a, b| name(a) == name(b)).max_by_key(|same| same.len()).map(|same| same[0])
    };
    profile.stacks_from_leaf(own).take(3).find(is_named).or_else(ran_most).or(Some(own))
}
