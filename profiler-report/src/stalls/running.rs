//! Finds where a thread ran without pause in one function, from its samples.

use std::ops::Range;

use foldhash::HashMap;
use profiler_model::{Event, EventKind, Extent, FunctionKind, StackId, Track};
use statrs::function::factorial::ln_binomial;

use super::stretch::{Places, Standing, Stretch};
use crate::tree::{Node, ROOT};

/// Fewer samples in a row say nothing, however long each stands for.
pub(super) const FEWEST_SAMPLES: usize = 4;
/// Of the stretches that are reported for one function, this share may be chance.
const FALSE_SHARE: f64 = 0.01;
/// In sampling intervals. CPUs have timers of their own, so a thread that moves can miss a tick.
pub(super) const LONGEST_GAP: f64 = 2.5;
/// In nanoseconds: how long a thread that has not paused may have gone without a CPU.
const LONGEST_PREEMPTION: f64 = 100e6;
/// In nanoseconds: how long a launcher may take to start the thread that starts the program.
const LAUNCH: f64 = 30e6;
/// A process's first stretch is its start-up if a command was recorded, or if no deeper function holds it.
const START_UP_DEPTH: u32 = 3;
/// Threads whose long stretches hold nobody up: the JVM's compilers, and its concurrent collectors.
const BACKGROUND_THREADS: [&str; 5] = ["C1 Compiler", "C2 Compiler", "JVMCI", "G1 Conc", "ZWorker"];

pub(super) struct Search<'a> {
    pub(super) places: &'a Places<'a>,
    /// The time between two samples, and the least that is reported, in nanoseconds.
    pub(super) interval: f64,
    pub(super) shortest: f64,
    /// How many samples a thread would have that ran all the time.
    pub(super) slots: f64,
    /// By stack, whether it has lost its root.
    pub(super) is_cut: Vec<bool>,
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
        let is_sample = |it: &Event| !it.kind.is_wait() && it.series == Default::default();
        let samples: Vec<_> = track.events().filter(is_sample).collect();
        let mut thread =
            Thread { search: self, samples, uses: HashMap::default(), runs: Vec::new() };
        let mut start = 0;
        for end in 1..=thread.samples.len() {
            if thread
                .samples
                .get(end)
                .is_none_or(|next| !self.follows(&thread.samples[end - 1], next))
            {
                thread.find_runs(std::mem::replace(&mut start, end)..end);
            }
        }
        thread.judge();
        let is_background = BACKGROUND_THREADS.iter().any(|name| track.thread.starts_with(name));
        let mut found = thread.stretches(life);
        found.iter_mut().filter(|_| is_background).for_each(|it| it.standing = Standing::Routine);
        found
    }

    fn follows(&self, sample: &Event, next: &Event) -> bool {
        let gap = next.time.abs_diff(sample.time) as f64;
        match next.kind {
            EventKind::SampleAfterPause => false,
            EventKind::SampleWithoutPause => {
                gap <= LONGEST_GAP * self.interval + LONGEST_PREEMPTION
            }
            _ => gap <= LONGEST_GAP * self.interval,
        }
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

    fn find_runs(&mut self, burst: Range<usize>) {
        let Places { tree, depths, .. } = self.search.places;
        // By depth, the first sample of the run that is open.
        let (mut starts, mut last) = (Vec::<usize>::new(), ROOT);
        for at in burst.start..=burst.end {
            let next = if at < burst.end { self.place(at, &burst) } else { ROOT };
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
        let is_long =
            samples.len() >= FEWEST_SAMPLES && self.length(&samples) >= self.search.shortest;
        let used = self.uses.entry(node).or_default();
        used.samples += samples.len();
        used.runs += 1;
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
                self.runs[at].is_stall = rank < rare || is_known;
            }
        }
    }

    fn share(&self, node: Node) -> f64 {
        (self.uses[&node].samples as f64 / self.search.slots).min(1.0)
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
            let is_ordinary = used.runs > 2 * used.long_runs && self.runs[next].is_stall;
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
        let is_start_up = is_first
            && (places.profile.meta.extent == Extent::Runs
                || places.depths[run.node] <= START_UP_DEPTH);
        let standing = match rests {
            _ if is_start_up => Standing::Routine,
            true if length < 0.9 * (life.end.abs_diff(life.start) as f64 + interval) => {
                Standing::Stall
            }
            false if !self.recurs_or_interrupts(run) => Standing::Routine,
            _ => Standing::Busy,
        };
        let own = self.samples[run.samples.clone()].iter();
        let stack = own.filter_map(|sample| named_stack(places, sample.stack, run.node)).next();
        Stretch {
            start: first.time.saturating_sub((interval / 2.0) as i64),
            length: length as u64,
            stack: stack.unwrap_or(first.stack),
            wait: None,
            labels: first.labels,
            standing,
        }
    }

    /// In a thread that never rests, that tells a stall from one phase of a job.
    fn recurs_or_interrupts(&self, run: &Run) -> bool {
        let Places { tree, depths, .. } = self.search.places;
        let place = |at: usize| Some(self.search.places.of(self.samples.get(at)?.stack));
        let around = run.samples.start.checked_sub(1).and_then(place).zip(place(run.samples.end));
        let goes_back = around.is_some_and(|(before, after)| {
            depths[tree.common(before, after)] > depths[tree.common(before, run.node)]
        });
        goes_back || self.uses[&run.node].long_runs > 1
    }
}

/// The part of `stack` that leads to `node`, less the frames without a name at its end.
fn named_stack(places: &Places, stack: StackId, node: Node) -> Option<StackId> {
    let profile = places.profile;
    let outward = std::iter::successors(Some(stack), |&it| Some(profile.split_leaf(it)?.0));
    let mut from_node = outward.skip_while(|&it| places.of(it) != node).peekable();
    let own = *from_node.peek()?;
    let is_named = |&it: &StackId| {
        profile
            .split_leaf(it)
            .is_some_and(|(_, frame)| profile.function(frame).kind == FunctionKind::Named)
    };
    // A name that is further out says less than that of the binary.
    Some(from_node.take(3).find(is_named).unwrap_or(own))
}
