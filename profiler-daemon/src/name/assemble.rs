//! Makes a profile of a window and the names of its sites.

mod tally;
mod waits;

use foldhash::HashMap;
use profiler_binary::unwind::Rule;
use profiler_model::quality::Unnamed;
use profiler_model::{Frame, LabelSetId, ModuleId, Profile, StackId, TRUNCATED, label};
use profiler_store::Labels;

use self::tally::Tally;
use crate::processes::CodeId;
use crate::sampler::HOST_ARCH;
use crate::symbols::NamedSite;
use crate::window::{Code, Key, Owner, Site, Window};

/// A stack that holds one of these has all that its program knows of, whatever lies above.
const ENTRY_FUNCTIONS: [&str; 3] = ["main", "start_thread", "__start_context"];
/// Every wait passes through these, and beyond them lies only the profiler.
const SCHEDULER_FUNCTIONS: [&str; 2] = ["schedule", "__schedule"];

struct Assembler<'a> {
    window: &'a Window,
    profile: Profile,
    sites: &'a [NamedSite],
    /// For each site.
    traits: Vec<Traits>,
    common_labels: &'a Labels,
    /// The labels of the owner at hand, whose waits come one after another.
    own_labels: (Option<&'a Owner>, Vec<(&'static str, String)>),
    tally: Tally,
}

/// What a site means for the quality of a stack.
struct Traits {
    module: ModuleId,
    unnamed: Option<Unnamed>,
    is_entry: bool,
    /// No table vouches for its frame pointer.
    is_guess: bool,
    /// Its caller is found without the kernel's chain.
    is_bridge: bool,
}

/// `profile` holds the frames of `sites` so far. `labels` are those that every sample has.
pub(crate) fn assemble(
    window: &Window,
    mut profile: Profile,
    sites: &[NamedSite],
    labels: &Labels,
    repairs_stacks: bool,
) -> Profile {
    let traits_of = |((site, &rule), named): ((&Site, &Rule), &NamedSite)| Traits {
        module: named.module,
        unnamed: named.unnamed,
        is_entry: is_one_of(&profile, named, &ENTRY_FUNCTIONS),
        is_guess: rule == Rule::FrameRecord
            && matches!(window.code.get(&site.code), Some(Code::Binary(..))),
        is_bridge: repairs_stacks && is_bridge(rule),
    };
    let traits =
        window.sites.values().iter().zip(&window.rules).zip(sites).map(traits_of).collect();
    profile.quality = window.quality.clone();
    profile.coverage = window.coverage.clone();
    let mut assembler = Assembler {
        window,
        profile,
        sites,
        traits,
        common_labels: labels,
        own_labels: Default::default(),
        tally: Tally::default(),
    };
    assembler.add_samples();
    assembler.add_schedule(&window.schedule, crate::settings::thread_count(labels).is_some());
    assembler.tally.write_to(&mut assembler.profile);
    assembler.profile
}

impl<'a> Assembler<'a> {
    fn add_samples(&mut self) {
        let window = self.window;
        let mut costs: Vec<_> = window.costs.iter().map(|(&key, &cost)| (key, cost)).collect();
        // The order in which the stacks lie in memory.
        costs.sort_unstable_by_key(|((key, _), _)| key.stack);
        let mut label_sets = HashMap::default();
        for ((key, others), cost) in costs {
            let stack = self.stack(key, cost.count, false);
            let labels = *label_sets.entry((key.owner, others)).or_insert_with(|| {
                let others = others.map(|others| (label::OTHERS, others.name()));
                self.label_set(window.owners.values().get(key.owner as usize), others.as_slice())
            });
            self.profile.add(stack, labels, cost);
        }
    }

    /// Also counts the stack's quality, `count` times.
    fn stack(&mut self, key: Key, count: u64, is_wait: bool) -> StackId {
        let mut from_leaf = self.window.stacks.sites(key.stack);
        if is_wait && let Some(at) = from_leaf.iter().rposition(|&site| self.is_scheduler(site)) {
            from_leaf = &from_leaf[at + 1..];
        }
        let traits = || from_leaf.iter().map(|&site| &self.traits[site as usize]);
        let cut = key.cut.filter(|_| !traits().rev().take(4).any(|it| it.is_entry));
        self.tally.add(traits(), cut, count);

        let root = cut.map(|_| self.push_stand_in(StackId::default(), TRUNCATED));
        let mut stack = root.unwrap_or_default();
        for &site in from_leaf.iter().rev() {
            for &frame in &self.sites[site as usize].frames {
                stack = self.profile.push_frame(stack, frame);
            }
        }
        stack
    }

    fn is_scheduler(&self, site: u32) -> bool {
        self.window.sites.values()[site as usize].code == CodeId::KERNEL
            && is_one_of(&self.profile, &self.sites[site as usize], &SCHEDULER_FUNCTIONS)
    }

    /// A frame that is no code.
    fn push_stand_in(&mut self, parent: StackId, name: &str) -> StackId {
        let function = self.profile.intern_string(name);
        let frame = self.profile.intern_frame(Frame { function, ..Frame::default() });
        self.profile.push_frame(parent, frame)
    }

    fn label_set(&mut self, owner: Option<&'a Owner>, more: &[(&str, &str)]) -> LabelSetId {
        if self.own_labels.0 != owner {
            self.own_labels = (owner, owner.map(labels_of).unwrap_or_default());
        }
        let common = self.common_labels.iter().map(|(key, value)| (&**key, &**value));
        let own = self.own_labels.1.iter().map(|(key, value)| (*key, &**value));
        self.profile.intern_labels(common.chain(own).chain(more.iter().copied()))
    }
}

fn is_one_of(profile: &Profile, site: &NamedSite, functions: &[&str]) -> bool {
    site.frames.first().is_some_and(|&frame| functions.contains(&profile.function(frame)))
}

fn is_bridge(rule: Rule) -> bool {
    matches!(rule, Rule::Table(_) | Rule::Go { .. } | Rule::Signal)
        && !rule.has_frame_record(HOST_ARCH)
}

fn labels_of(owner: &Owner) -> Vec<(&'static str, String)> {
    let [comm, thread] = [&owner.process_name, &owner.thread_name]
        .map(|name| String::from_utf8_lossy(crate::perf::Fields(name).text()).into_owned());
    let mut labels = vec![
        (label::PID, owner.pid.to_string()),
        (label::UID, owner.uid.to_string()),
        (label::COMM, comm),
        (label::THREAD, thread),
    ];
    labels.extend(owner.command_line.as_deref().map(|line| (label::CMDLINE, line.to_owned())));
    if let Some(cgroup) = &owner.cgroup {
        let parts = [
            (label::CGROUP, Some(cgroup.path())),
            (label::UNIT, cgroup.unit()),
            (label::CONTAINER, cgroup.container()),
        ];
        labels.extend(parts.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))));
    }
    labels
}
