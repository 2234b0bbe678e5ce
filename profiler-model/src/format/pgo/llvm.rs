//! LLVM's sample profile as text, for `clang -fprofile-sample-use`.
//!
//! ```text
//! _Z5parsev:900:12           function, samples in all, and at its entry
//!  2: 12                     lines below its start, and samples
//!  4.1: 30 _Z4emitv:9        with a discriminator, and what is called there
//!  5: _Z4nextv:858           an inlined call, whose own lines follow
//!   1: 858
//! ```
//!
//! LLVM means these numbers to count executions. Samples of time stand in for those.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use crate::{FrameId, Profile, StackId};

/// Far deeper than clang inlines.
const MOST_NESTED: usize = 200;
/// In a function with this many samples, a line that has none is cold, and not just unlucky.
const ENOUGH_TO_TELL_COLD: u64 = 100;
/// A line further from the start than this has come from another file.
const LONGEST_FUNCTION: u16 = 5000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    offset: u16,
    discriminator: u16,
}

/// A function, or one place where it is inlined.
#[derive(Default)]
struct Body<'a> {
    name: &'a str,
    /// The body that it is inlined into.
    host: Option<usize>,
    nesting: usize,
    /// With what is inlined into it.
    total: u64,
    /// Those that are known to have run.
    lines: BTreeMap<Site, Line<'a>>,
    inlined: BTreeMap<(Site, &'a str), usize>,
}

#[derive(Default)]
struct Line<'a> {
    own: u64,
    /// The part of each callee's total that was called from here.
    callees: BTreeMap<&'a str, u64>,
}

struct Bodies<'a> {
    profile: &'a Profile,
    all: Vec<Body<'a>>,
    functions: BTreeMap<&'a str, usize>,
    /// By stack, the body that it ends in.
    by_stack: Vec<Option<usize>>,
    /// Of one sample. Costs are written in samples, since clang's weights have 32 bits.
    mean_cost: u64,
}

/// None for code that clang has not compiled, and for a name that the format cannot hold.
fn name(profile: &Profile, frame: FrameId) -> Option<&str> {
    let function = profile.function(frame);
    let name = profile.string(function.system_name);
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c));
    (is_plain && function.start_line != 0).then_some(name)
}

/// None for an instruction that belongs to no line. LLVM keeps 16 bits of the difference.
fn site(profile: &Profile, id: FrameId) -> Option<Site> {
    let frame = profile.frame(id);
    let offset = frame.line.wrapping_sub(profile.function(id).start_line) as u16;
    (frame.line != 0).then_some(Site { offset, discriminator: frame.discriminator })
}

/// By stack, the frame that its samples are charged to. Time in the kernel or in another
/// compiler's code says nothing of how often a line runs.
pub(super) fn leaves(profile: &Profile) -> Vec<Option<FrameId>> {
    let is_named: Vec<_> = profile.frame_ids().map(|id| name(profile, id).is_some()).collect();
    let leaf = |stack| Some(profile.split_leaf(stack)?.1).filter(|frame| is_named[frame.index()]);
    profile.stack_ids().map(leaf).collect()
}

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let bodies = Bodies::new(profile);
    let mut functions = Vec::from_iter(bodies.functions.values().map(|&at| &bodies.all[at]));
    functions.sort_by_key(|body| std::cmp::Reverse(body.total));
    for body in functions {
        let [total, entry] = [body.total, bodies.entry(body)].map(|cost| bodies.samples(cost));
        writeln!(out, "{}:{total}:{entry}", body.name)?;
        bodies.write_lines(body, out)?;
    }
    Ok(())
}

impl<'a> Bodies<'a> {
    fn new(profile: &'a Profile) -> Self {
        let total = profile.total();
        let mut bodies = Self {
            profile,
            all: Vec::new(),
            functions: BTreeMap::new(),
            by_stack: vec![None; profile.stack_ids().len()],
            mean_cost: (total.value / total.count.max(1)).max(1),
        };
        let mut is_sampled = vec![false; profile.stack_ids().len()];
        for sample in profile.samples() {
            for stack in profile.stacks_from_leaf(sample.stack) {
                if std::mem::replace(&mut is_sampled[stack.index()], true) {
                    break;
                }
            }
        }
        let names: Vec<_> = profile.frame_ids().map(|frame| name(profile, frame)).collect();
        for stack in profile.stack_ids().filter(|stack| is_sampled[stack.index()]) {
            if let Some((parent, frame)) = profile.split_leaf(stack)
                && let Some(name) = names[frame.index()]
            {
                bodies.by_stack[stack.index()] = bodies.enter(parent, frame, name);
            }
        }
        for sample in profile.samples() {
            bodies.charge(sample.stack, sample.cost.value);
        }
        bodies
    }

    /// Finds or adds the body of `frame`, when `callers` lead to it.
    fn enter(&mut self, callers: StackId, frame: FrameId, name: &'a str) -> Option<usize> {
        let (mut body, next) = (Body { name, ..Body::default() }, self.all.len());
        let at = if self.profile.frame(frame).is_inlined {
            let (at, site) = self.place(callers)?;
            let host = Some(&mut self.all[at]).filter(|host| host.nesting < MOST_NESTED)?;
            (body.host, body.nesting) = (Some(at), host.nesting + 1);
            *host.inlined.entry((site, name)).or_insert(next)
        } else {
            self.line(callers);
            *self.functions.entry(name).or_insert(next)
        };
        if at == next {
            self.all.push(body);
        }
        Some(at)
    }

    /// The body that a stack ends in, and the site there.
    fn place(&self, stack: StackId) -> Option<(usize, Site)> {
        let (_, frame) = self.profile.split_leaf(stack)?;
        self.by_stack[stack.index()].zip(site(self.profile, frame))
    }

    /// The line that a stack ends on, which is thereby known to have run.
    fn line(&mut self, stack: StackId) -> Option<&mut Line<'a>> {
        let (body, site) = self.place(stack)?;
        Some(self.all[body].lines.entry(site).or_default())
    }

    fn charge(&mut self, stack: StackId, cost: u64) {
        let add = |sum: &mut u64| *sum = sum.saturating_add(cost);
        let mut stacks = self.profile.stacks_from_leaf(stack);
        let Some(leaf) = self.by_stack[stack.index()] else {
            // The call of a library, or of the kernel, has run too.
            if let Some(caller) = stacks.find(|it| self.by_stack[it.index()].is_some()) {
                self.line(caller);
            }
            return;
        };
        if let Some(line) = self.line(stack) {
            add(&mut line.own);
        }
        let (mut next, mut function) = (Some(leaf), "");
        while let Some(body) = next.map(|at| &mut self.all[at]) {
            add(&mut body.total);
            (next, function) = (body.host, body.name);
        }
        if let Some(line) = stacks.nth(self.all[leaf].nesting + 1).and_then(|it| self.line(it)) {
            add(line.callees.entry(function).or_default());
        }
    }

    /// Whatever is written has run, so it counts at least once.
    fn samples(&self, cost: u64) -> u64 {
        (cost.saturating_add(self.mean_cost / 2) / self.mean_cost).max(1)
    }

    /// The cost of the first line that has any stands for how often a body is entered. With 0,
    /// clang would take a function without loops or calls for cold, however hot its lines are.
    fn entry(&self, body: &Body) -> u64 {
        let own = body.lines.iter().find(|(_, line)| line.own > 0);
        let inlined = body.inlined.iter().find(|&(_, &at)| self.all[at].total > 0);
        match inlined.filter(|((site, _), _)| own.is_none_or(|(first, _)| site < first)) {
            Some((_, &at)) => self.entry(&self.all[at]),
            None => own.map_or(0, |(_, line)| line.own),
        }
    }

    /// How many of a function's entries go with `part` of its total.
    fn calls(&self, function: &str, part: u64) -> u64 {
        let body = self.functions.get(function).map(|&at| &self.all[at]);
        let cost = |body: &Body| self.entry(body) as f64 * part as f64 / body.total.max(1) as f64;
        self.samples(body.map_or(0.0, cost) as u64)
    }

    fn write_lines(&self, body: &Body, out: &mut dyn Write) -> io::Result<()> {
        let indent = " ".repeat(body.nesting + 1);
        let mut lines: BTreeMap<_, _> = self.cold_sites(body).map(|site| (site, None)).collect();
        lines.extend(body.lines.iter().map(|(&site, line)| (site, Some(line))));
        for (site, line) in lines {
            write!(out, "{indent}{site}: {}", line.map_or(0, |line| self.samples(line.own)))?;
            for (callee, &part) in line.iter().flat_map(|line| &line.callees) {
                write!(out, " {callee}:{}", self.calls(callee, part))?;
            }
            writeln!(out)?;
        }
        for (&(site, name), &at) in &body.inlined {
            writeln!(out, "{indent}{site}: {name}:{}", self.samples(self.all[at].total))?;
            self.write_lines(&self.all[at], out)?;
        }
        Ok(())
    }

    /// The lines without samples, up to the last with some. clang takes a line that is left out for
    /// unknown, and gives it whatever its neighbours do not account for.
    fn cold_sites(&self, body: &Body) -> impl Iterator<Item = Site> + use<> {
        let sites = body.lines.keys().chain(body.inlined.keys().map(|(site, _)| site));
        let mut run = Vec::from_iter(sites.map(|it| it.offset).filter(|&it| it < LONGEST_FUNCTION));
        run.sort_unstable();
        let is_telling = self.samples(body.total) >= ENOUGH_TO_TELL_COLD;
        let last = run.last().copied().filter(|_| is_telling).unwrap_or(0);
        let cold = (1..last).filter(move |offset| run.binary_search(offset).is_err());
        cold.map(|offset| Site { offset, discriminator: 0 })
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.discriminator {
            0 => write!(f, "{}", self.offset),
            discriminator => write!(f, "{}.{discriminator}", self.offset),
        }
    }
}
