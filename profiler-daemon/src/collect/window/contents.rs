//! The samples of one window, counted by stack, before they have names.

mod recent;
mod stacks;

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::quality::Cut;
use profiler_model::schedule::Others;
use profiler_model::{Cost, Coverage, Meta, Quality, Table, TimeKind, Unit};

use self::recent::RecentSites;
use self::stacks::Stacks;
use crate::clock;
use crate::processes::{Binary, Cgroup, CodeId, Handle, KernelSymbol, PerfMapPrefix};
use crate::waiting::Schedule;

/// A window that holds more than this closes early: the first bounds descriptors, the second memory.
const MOST_FILES: usize = 256;
const MOST_FRAMES: usize = 4 << 20;

/// A place in some code. For a binary, the address is an offset in its file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) code: CodeId,
    pub(crate) address: FrameAddress,
}

#[derive(Clone)]
pub(crate) enum Code {
    /// The handle keeps the file open until the window has its names.
    Binary(Arc<Binary>, Option<Arc<Handle>>),
    Generated(PerfMapPrefix),
    Kernel,
    Unmapped,
}

/// Whose samples they are.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub(crate) pid: u32,
    pub(crate) uid: u32,
    pub(crate) process_name: [u8; 16],
    pub(crate) thread_name: [u8; 16],
    pub(crate) cgroup: Option<Cgroup>,
    pub(crate) command_line: Option<Arc<str>>,
}

/// `stack` and `owner` index the window's tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) stack: u32,
    pub(crate) owner: u32,
    pub(crate) cut: Option<Cut>,
}

pub(crate) struct Window {
    pub(crate) meta: Meta,
    pub(crate) opened_at: u64,
    /// If so, it takes the samples that were still on their way when the other closed.
    pub(crate) follows_another: bool,
    /// What was lost, and where chains ended. The rest is known only with the names.
    pub(crate) quality: Quality,
    pub(crate) coverage: Option<Coverage>,
    pub(crate) code: HashMap<CodeId, Code>,
    pub(crate) sites: Table<Site>,
    /// For each site.
    pub(crate) rules: Vec<Rule>,
    pub(crate) stacks: Stacks,
    pub(crate) owners: Table<Owner>,
    pub(crate) costs: HashMap<(Key, Option<Others>), Cost>,
    pub(crate) schedule: Schedule,
    /// How many stacks of waits were taken.
    pub(crate) wait_stacks: usize,
    pub(crate) kernel_symbols: Vec<KernelSymbol>,
    pub(crate) recent: RecentSites,
    /// The binaries and perf maps that `code` keeps open.
    files: HashSet<CodeId>,
    /// Files and frames.
    inherited: (usize, usize),
}

impl Window {
    pub(crate) fn open(period: u64, kind: TimeKind) -> Self {
        Self {
            meta: Meta {
                unit: Unit::Nanoseconds,
                kind,
                start: Some(Timestamp::now()),
                period: Some(period),
                ..Meta::default()
            },
            opened_at: clock::now(),
            follows_another: false,
            quality: Quality::default(),
            coverage: None,
            code: [(CodeId::KERNEL, Code::Kernel), (CodeId::UNMAPPED, Code::Unmapped)]
                .into_iter()
                .collect(),
            sites: Table::default(),
            rules: Vec::new(),
            stacks: Stacks::default(),
            owners: Table::default(),
            costs: HashMap::default(),
            schedule: Schedule::default(),
            wait_stacks: 0,
            inherited: (0, 0),
            kernel_symbols: Vec::new(),
            recent: RecentSites::default(),
            files: HashSet::default(),
        }
    }

    /// The window that starts where this one ends. It reads the wall clock anew, which may have been set.
    pub(crate) fn successor(&self) -> Self {
        let mut next = Self::open(self.meta.period.unwrap_or_default(), self.meta.kind);
        let since_end = self.age() - self.meta.duration;
        next.meta.start = next.meta.start.and_then(|now| now.checked_sub(since_end).ok());
        Self {
            opened_at: self.opened_at + self.meta.duration.as_nanos() as u64,
            follows_another: true,
            ..next
        }
    }

    /// The number of a site. `describe` is asked only when the window first meets it.
    pub(crate) fn site(
        &mut self,
        site: Site,
        describe: impl FnOnce(&mut HashMap<CodeId, Code>) -> Rule,
    ) -> u32 {
        let number = self.sites.intern(&site, Clone::clone);
        if number as usize == self.rules.len() {
            self.rules.push(describe(&mut self.code));
            self.files.insert(match self.code.get(&site.code) {
                Some(Code::Generated(prefix)) => prefix.map.id,
                _ => site.code,
            });
        }
        number
    }

    pub(crate) fn key(&mut self, sites: &[u32], owner: &Owner, cut: Option<Cut>) -> Key {
        Key {
            stack: self.stacks.intern(sites),
            owner: self.owners.intern(owner, Clone::clone),
            cut,
        }
    }

    /// The same stack in this window, for a wait that outlasts the other.
    pub(crate) fn inherit(&mut self, other: &Self, key: Key) -> Key {
        let copy = |&number: &u32| {
            let site = other.sites.values()[number as usize];
            let describe = |code: &mut HashMap<_, _>| {
                code.extend(other.code.get(&site.code).map(|it| (site.code, it.clone())));
                other.rules[number as usize]
            };
            self.site(site, describe)
        };
        let sites: Vec<u32> = other.stacks.sites(key.stack).iter().map(copy).collect();
        self.key(&sites, &other.owners.values()[key.owner as usize], key.cut)
    }

    /// What it has inherited does not make it full.
    pub(crate) fn discount_contents(&mut self) {
        self.inherited = (self.files.len(), self.stacks.frames());
    }

    pub(crate) fn age(&self) -> Duration {
        Duration::from_nanos(clock::now() - self.opened_at)
    }

    pub(crate) fn is_full(&self) -> bool {
        let entries = self.costs.len()
            + self.kernel_symbols.len()
            + self.wait_stacks
            + 8 * self.schedule.threads.len();
        self.files.len() > MOST_FILES + self.inherited.0
            || self.stacks.frames() + 16 * entries > MOST_FRAMES + self.inherited.1
    }
}
