//! Sets sampled allocations beside the real growth of the same processes, and says what they cannot show.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::{Cost, Extent, Profile, SampleType, label};
use serde::Serialize;

use super::sizes::{sizes, within};
use crate::amount::{bytes, counted, signed_bytes};

/// In bytes. Stacks and a few buffers come to this much.
const LEAST_GROWTH: f64 = (256 << 10) as f64;
/// From so few blocks, an estimate may be off by a third or more.
const FEW_BLOCKS: u64 = 40;
/// Between this part of the growth and its inverse, the samples agree with it.
const AGREES: f64 = 0.5;
const MOST_HEAPS: usize = 3;

/// By the value of the label `heap`: what cannot be seen, and the tool that sees it.
const PRIVATE_HEAPS: [(&str, &str, &str); 7] = [
    ("go", "the Go heap", "Go's own heap profile (`go tool pprof http://HOST/debug/pprof/heap`)"),
    (
        "jvm",
        "the Java heap",
        "`jcmd PID GC.class_histogram`, or a heap dump (`jcmd PID GC.heap_dump`)",
    ),
    ("v8", "the JavaScript heap", "`node --heap-prof`, or a heap snapshot (`node --inspect`)"),
    ("python", "Python's small objects", "`tracemalloc`"),
    ("ruby", "Ruby's objects", "`ObjectSpace.trace_object_allocations` and `ObjectSpace.dump_all`"),
    ("php", "PHP's heap", "`memory_get_usage()`, or the memprof extension"),
    ("dotnet", "the .NET heap", "`dotnet-gcdump`"),
];

/// Of the processes that were recorded with `--memory`, whatever the filters on their stacks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Account {
    pub allocated: u64,
    pub retained: u64,
    /// Of their anonymous and swapped memory; none if that was not read.
    pub grew: Option<i64>,
    /// Whether they grew, and the retained bytes are of that order.
    pub shows_leak: bool,
    pub seconds: f64,
    /// The values of the label `heap`.
    pub unseen_heaps: Vec<String>,
    /// What a report says before all else.
    #[serde(skip)]
    pub sentences: Vec<String>,
}

/// `profile` has the series of allocations and of resident memory. `shown` is the cost that the
/// report shows, of that type.
pub fn account(profile: &Profile, (sample_type, shown): (&SampleType, Cost)) -> Account {
    let process = |set| {
        [label::HOST, label::PID, label::COMM]
            .map(|key| profile.label(set, key).unwrap_or_default())
    };
    let series = SampleType::OF_HEAP.map(|it| profile.series_of(&it));
    let sets = || series.iter().flatten().flat_map(|it| it.samples()).map(|it| it.labels);
    let processes: BTreeSet<_> = sets().map(process).collect();
    let mut sizes = sizes(profile, process);
    // A command starts with nothing. A server's new worker starts with its parent's pages.
    if profile.meta.extent == Extent::Runs {
        sizes.values_mut().for_each(|size| size.growth += size.started);
    }
    // Where nothing was allocated, the question is still whether anything grew.
    let own = sizes.iter().filter(|(who, _)| processes.is_empty() || processes.contains(*who));
    // One that shrinks must not hide another's leak.
    let grew = own.map(|(_, size)| size.growth).reduce(|sum, more| {
        if sum > 0.0 || more > 0.0 { sum.max(0.0) + more.max(0.0) } else { sum + more }
    });
    let mut heaps = BTreeMap::<&str, BTreeSet<_>>::new();
    for set in sets() {
        if let Some(heap) = profile.label(set, label::HEAP).filter(|&it| it != label::PROBED_HEAP) {
            heaps.entry(heap).or_default().insert(process(set));
        }
    }
    let growth_of = |who| sizes.get(who).map_or(0.0, |size| size.growth);
    let mut heaps = Vec::from_iter(heaps.iter().map(|(&heap, members)| {
        let leader = members.iter().max_by(|a, b| growth_of(*a).total_cmp(&growth_of(*b)));
        (heap, leader.map_or("", |[_, _, comm]| comm), members.iter().map(growth_of).sum::<f64>())
    }));
    heaps.sort_by(|a, b| b.2.total_cmp(&a.2));
    let [allocated, retained] = series.map(|it| it.map_or(0, |it| it.total().value));
    let mut account = Account {
        allocated,
        retained,
        grew: grew.map(|it| it as i64),
        shows_leak: grew
            .is_some_and(|it| it >= LEAST_GROWTH && (0.1..10.0).contains(&(retained as f64 / it))),
        seconds: profile.meta.duration.as_secs_f64(),
        unseen_heaps: heaps.iter().map(|it| it.0.to_owned()).collect(),
        sentences: heaps
            .iter()
            .take(MOST_HEAPS)
            .map(|&(heap, program, _)| blind_spot(heap, program))
            .collect(),
    };
    let who = if processes.len().max(1) == 1 && (sizes.len() == 1 || !processes.is_empty()) {
        "the process"
    } else {
        "the processes"
    };
    let when = within(profile.meta.duration.as_nanos());
    account.sentences.push(account.verdict(who, &when, !processes.is_empty()));
    if *sample_type == SampleType::ALLOCATED {
        account.sentences.push(
            "Allocated bytes include all that was freed again; --kind retained shows what stays."
                .to_owned(),
        );
    }
    if (1..FEW_BLOCKS).contains(&shown.count) {
        let blocks = counted(shown.count, "sampled block");
        account
            .sentences
            .push(format!("The figures are rough: they rest on {blocks}. Record for longer."));
    }
    account
}

fn private_heap(heap: &str) -> Option<(&'static str, &'static str, &'static str)> {
    PRIVATE_HEAPS.into_iter().find(|it| it.0 == heap)
}

fn blind_spot(heap: &str, program: &str) -> String {
    let program = if program.is_empty() { "the process" } else { program };
    match private_heap(heap) {
        Some((_, what, tool)) => format!(
            "profilerd cannot see {what} in {program}, only what goes through malloc. For that, use {tool}."
        ),
        None if heap == "none" => format!(
            "profilerd cannot see the heap of {program}: it has no allocator with symbols, so nothing was probed. Keep its symbols, or use its allocator's own profiler."
        ),
        None if heap == "unprobed" => format!(
            "profilerd cannot see the heap of {program}: it was not probed, as at most 64 processes are, and only where the kernel lets it. Record it by --pid."
        ),
        None => format!(
            "profilerd cannot see the {heap} heap in {program}. For that, use the runtime's own heap profiler."
        ),
    }
}

impl Account {
    /// All of it in a few words.
    pub fn brief(&self) -> String {
        let unseen = self.unseen_heaps.first().map(|heap| match private_heap(heap) {
            Some((_, what, _)) => format!("cannot see {what}; "),
            None => "cannot see every heap; ".to_owned(),
        });
        let growth = match self.grew.map(|it| it as f64) {
            None => "growth not known".to_owned(),
            Some(..LEAST_GROWTH) => "no growth, so no leak shows".to_owned(),
            Some(grew) => format!(
                "grew by {}, and {} were retained",
                bytes(grew),
                bytes(self.retained as f64)
            ),
        };
        unseen.unwrap_or_default() + &growth
    }

    fn verdict(&self, who: &str, when: &str, is_probed: bool) -> String {
        let retained = bytes(self.retained as f64);
        let Some(grew) = self.grew.map(|it| it as f64) else {
            return format!(
                "The memory of {who} was not read, so it is not known whether there is a leak."
            );
        };
        if grew < LEAST_GROWTH {
            let rest = match self.retained {
                0 => String::new(),
                _ => format!(" The {retained} that stayed allocated took no new memory."),
            };
            return format!(
                "No leak shows: {who} did not grow{when} ({}).{rest}",
                signed_bytes(grew)
            );
        }
        let rate = (self.seconds > 0.0)
            .then(|| format!(", {} a minute", bytes(grew * 60.0 / self.seconds)));
        let growth =
            format!("T{} grew by {}{when}{}", &who[1..], bytes(grew), rate.unwrap_or_default());
        let explained = self.retained as f64 / grew;
        let elsewhere = match self.unseen_heaps[..] {
            [] => {
                "fragmentation, direct mmap, stacks, older blocks that are only now written to, or a leak too rare to be sampled"
            }
            _ => "the heap that cannot be seen",
        };
        if !is_probed {
            format!(
                "{growth}, but its allocator was not probed. Record it with `profilerd --memory`."
            )
        } else if self.retained == 0 {
            format!("{growth}, and no sampled block explains it. Look to {elsewhere}.")
        } else if explained < AGREES {
            let share = if explained < 0.01 {
                "under 1".to_owned()
            } else {
                format!("only {:.0}", 100.0 * explained)
            };
            format!(
                "{growth}. Retained blocks explain {share}% of that ({retained}), so they are not the main cause. Look to {elsewhere}."
            )
        } else if explained <= 1.0 / AGREES {
            format!(
                "{growth}. Retained blocks come to {retained}, {:.0}% of that.",
                100.0 * explained
            )
        } else {
            let claim = if self.shows_leak { "" } else { ", so no leak shows" };
            format!(
                "{growth}. That is far less than the {retained} of retained blocks{claim}: they were not written to, or took the place of freed memory."
            )
        }
    }
}
