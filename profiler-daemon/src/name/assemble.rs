//! Makes the stacks and label sets of a profile, from a window and the frames of its sites.

use foldhash::HashMap;
use profiler_model::reasons::Cut;
use profiler_model::{
    Cost, Event, Frame, FrameId, FunctionKind, LabelSetId, Labels, Profile, SeriesId, StackId,
    Step, TRUNCATED, label,
};

use super::pods::PodLabels;
use super::sites::NamedSite;
use crate::collect::window::{Owner, Site, StackKey, Tick, Window};
use crate::system::fields::Fields;
use crate::track::CodeId;

/// A stack that holds one of these has all that its program knows of, whatever lies above.
const ENTRY_FUNCTIONS: [&str; 3] = ["main", "start_thread", "__start_context"];
/// An entry function is looked for among this many of the outermost frames.
const MOST_STARTUP_FRAMES: usize = 4;
/// Every wait passes through these, and beyond them lies only the profiler.
const SCHEDULER_FUNCTIONS: [&str; 2] = ["schedule", "__schedule"];

pub(super) struct Assembler<'a> {
    pub(super) window: &'a Window,
    pub(super) profile: Profile,
    sites: &'a [NamedSite],
    /// By site, whether it is in one of the entry functions.
    is_entry: Vec<bool>,
    common_labels: &'a Labels,
    pods: &'a PodLabels<'a>,
    /// The labels of the owner at hand, whose waits come one after another.
    last_owner: Option<&'a Owner>,
    owners_labels: Vec<(&'static str, String)>,
}

impl<'a> Assembler<'a> {
    /// `profile` holds the frames of `sites`. Every sample gets the `common_labels`.
    pub(super) fn new(
        window: &'a Window,
        profile: Profile,
        sites: &'a [NamedSite],
        common_labels: &'a Labels,
        pods: &'a PodLabels<'a>,
    ) -> Self {
        let is_entry = sites.iter().map(|site| is_in(&profile, site, &ENTRY_FUNCTIONS)).collect();
        let (last_owner, owners_labels) = (None, Vec::new());
        Self { window, profile, sites, is_entry, common_labels, pods, last_owner, owners_labels }
    }

    /// `ticks` are the window's CPU samples, or those of its event.
    pub(super) fn add_samples(&mut self, series: SeriesId, ticks: &[Tick]) {
        let window = self.window;
        let places = window.places.values();
        let mut costs = vec![Cost::default(); places.len()];
        for tick in ticks {
            costs[tick.place as usize] += Cost { count: 1, value: tick.weight };
        }
        // The order in which the stacks lie in memory.
        let mut order = Vec::from_iter((0..places.len()).filter(|&at| costs[at].count > 0));
        order.sort_unstable_by_key(|&at| places[at].0.stack);
        let (mut label_sets, mut named) =
            (HashMap::default(), vec![Default::default(); places.len()]);
        for at in order {
            let (key, others) = places[at];
            let stack = self.whole_stack(key);
            let labels = *label_sets.entry((key.owner, others)).or_insert_with(|| {
                let others = others.map(|others| (label::OTHERS, others.name()));
                self.label_set(window.owners.values().get(key.owner as usize), others.as_slice())
            });
            self.profile.add_to(series, stack, labels, costs[at]);
            named[at] = (stack, labels);
        }
        // A power of ten, and at most a hundredth of the period.
        let date = window.dates(10u64.pow((window.period / 100).clamp(1, 100_000).ilog10()));
        for &Tick { time, weight, tid, place, kind, span } in ticks {
            let ((stack, labels), time) = (named[place as usize], date(time));
            let event = Event { time, tid, kind, series, stack, labels, weight, span };
            self.profile.events.push(event);
        }
    }

    pub(super) fn whole_stack(&mut self, key: StackKey) -> StackId {
        self.stack(self.window.stacks.sites(key.stack), key)
    }

    /// The stack of a wait ends where it called the scheduler.
    pub(super) fn stack_of_wait(&mut self, key: StackKey) -> StackId {
        let from_leaf = self.window.stacks.sites(key.stack);
        let is_scheduler = |&site: &u32| {
            let place = &self.window.sites.values()[site as usize];
            matches!(place, Site::Machine(it) if it.code == CodeId::KERNEL)
                && is_in(&self.profile, &self.sites[site as usize], &SCHEDULER_FUNCTIONS)
        };
        let first = from_leaf.iter().rposition(is_scheduler).map_or(0, |at| at + 1);
        self.stack(&from_leaf[first..], key)
    }

    fn stack(&mut self, from_leaf: &[u32], key: StackKey) -> StackId {
        let from_root = || from_leaf.iter().rev().map(|&site| site as usize);
        let entry = from_root().take(MOST_STARTUP_FRAMES).position(|site| self.is_entry[site]);
        let mut stack = StackId::default();
        // An interpreter's frames can be missing from a native stack that is whole.
        let is_in_list = |cut| matches!(cut, Cut::TooDeep | Cut::BrokenFrameList);
        if let Some(reason) = key.cut.filter(|&cut| entry.is_none() || is_in_list(cut)) {
            let root = self.profile.intern_stand_in(TRUNCATED, FunctionKind::Truncated(reason));
            stack = self.profile.push_frame(stack, root);
        }
        let window = self.window;
        let mut callees = from_root().skip(1).map(|site| &window.sites.values()[site]);
        let mut caller = None;
        for (depth, site) in from_root().enumerate() {
            // What is inlined into an evaluator did not call the functions that it runs.
            let is_evaluator = callees.next().is_some_and(|callee| {
                matches!(callee, Site::Source(frame, _) if frame.language.is_interpreted())
            });
            let site = &self.sites[site];
            let called = caller.replace(site).and_then(|caller| self.as_called(caller, site));
            let frames = called.as_ref().unwrap_or(&site.frames);
            for &frame in frames.iter().take(if is_evaluator { 1 } else { usize::MAX }) {
                // No caller that matters can be missing above the root or the entry function.
                let is_startup = depth <= entry.unwrap_or(0);
                let frame = if is_startup { self.without_guess(frame) } else { frame };
                stack = self.profile.push_frame(stack, frame);
            }
        }
        stack
    }

    /// The frames of merged code, under the name that its caller meant.
    fn as_called(&mut self, caller: &NamedSite, site: &NamedSite) -> Option<Vec<FrameId>> {
        let own = site.sharing.as_ref()?.own.as_ref()?;
        let meant = caller.sharing.as_ref()?.callee.as_ref().filter(|it| it.start == own.start)?;
        let (&outer, inlined) = site.frames.split_first()?;
        let (mut frame, mut function) = (self.profile.frame(outer), self.profile.function(outer));
        if function.module != self.profile.function(*caller.frames.first()?).module {
            return None;
        }
        function.name = self.profile.intern_string(&meant.function);
        // Files, lines and inlined calls are known for only one of the functions.
        let is_described = meant.function == own.function;
        if !is_described {
            (function.file, frame.line) = Default::default();
            (function.system_name, function.start_line, frame.discriminator) = Default::default();
        }
        frame.function = self.profile.intern_function(function);
        let inlined = inlined.iter().copied().filter(|_| is_described);
        Some([self.profile.intern_frame(frame)].into_iter().chain(inlined).collect())
    }

    fn without_guess(&mut self, id: FrameId) -> FrameId {
        match self.profile.frame(id) {
            frame @ Frame { step: Step::Guessed(_), .. } => {
                self.profile.intern_frame(Frame { step: Step::Direct, ..frame })
            }
            _ => id,
        }
    }

    /// Adds a frame that is no code.
    pub(super) fn push_marker(&mut self, parent: StackId, name: &str) -> StackId {
        let frame = self.profile.intern_stand_in(name, FunctionKind::Marker);
        self.profile.push_frame(parent, frame)
    }

    pub(super) fn pod_labels(&self, owner: &Owner) -> Vec<(&'static str, String)> {
        owner.cgroup.iter().flat_map(|cgroup| self.pods.of(cgroup.path())).collect()
    }

    pub(super) fn label_set(
        &mut self,
        owner: Option<&'a Owner>,
        more: &[(&str, &str)],
    ) -> LabelSetId {
        if self.last_owner != owner {
            self.last_owner = owner;
            self.owners_labels = owner.map(labels_of).unwrap_or_default();
            self.owners_labels.extend(owner.map(|it| self.pod_labels(it)).unwrap_or_default());
        }
        let common = self.common_labels.iter().map(|(key, value)| (&**key, &**value));
        let own = self.owners_labels.iter().map(|(key, value)| (*key, &**value));
        let request =
            owner.iter().flat_map(|it| &it.request).map(|(key, value)| (&**key, &**value));
        self.profile.intern_labels(common.chain(own).chain(request).chain(more.iter().copied()))
    }
}

fn is_in(profile: &Profile, site: &NamedSite, functions: &[&str]) -> bool {
    site.frames.first().is_some_and(|&frame| functions.contains(&profile.function_name(frame)))
}

pub(super) fn labels_of(owner: &Owner) -> Vec<(&'static str, String)> {
    let [comm, thread] = [&owner.process_name, &owner.thread_name]
        .map(|name| String::from_utf8_lossy(Fields(name).text()).into_owned());
    let mut labels = vec![
        (label::PID, owner.pid.to_string()),
        (label::UID, owner.uid.to_string()),
        (label::COMM, comm),
        (label::THREAD, thread),
    ];
    labels.extend(owner.tid.map(|tid| (label::TID, tid.to_string())));
    let cgroup = owner.cgroup.as_ref();
    let optional = [
        (label::CMDLINE, owner.command_line.as_deref()),
        (label::CGROUP, cgroup.map(|cgroup| cgroup.path())),
        (label::UNIT, cgroup.and_then(|cgroup| cgroup.unit())),
        (label::CONTAINER, cgroup.and_then(|cgroup| cgroup.container())),
    ];
    labels.extend(optional.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))));
    labels
}
