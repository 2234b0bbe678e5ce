//! What a reader asks for, and what it gets.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use profiler_model::{Cost, Extent, MOST_EVENTS, Meta, Profile, Quality, Run, SampleType, label};

use crate::range::describe_length;
use crate::{Kind, Recording, TimeRange};

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Recording(Box<Recording>),
    Range(TimeRange),
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub source: Source,
    /// Narrows a recording to this range.
    pub within: Option<TimeRange>,
    /// Whether a range takes whole windows even where events could cut them. The scheduler's totals
    /// have no times, and are left out of an answer that cuts a window.
    pub whole_windows: bool,
    /// The recorded types that are wanted; empty for all.
    pub types: Vec<SampleType>,
    /// Whether those are taken where they exist, even if they include waits.
    pub types_are_optional: bool,
    /// (key, value) pairs that a sample must all have. An empty value matches a missing label.
    pub filters: Vec<(String, String)>,
    /// The labels that the answer needs; none for all. Naming them makes long ranges much quicker,
    /// most of all when `pid` and `thread` are not among them. A command always keeps `run`.
    pub labels: Option<Vec<String>>,
    /// For a flame graph, which needs no frame that it cannot draw. Many times quicker.
    /// Replicates, and answers with events, have whole stacks all the same.
    pub outline: Option<Outline>,
    /// Whether the answer also has the events of those windows that still have them: of the newest,
    /// up to [`profiler_model::MOST_EVENTS`].
    pub events: bool,
}

/// Lets stacks be cut where their path grows too narrow to draw. The cost stays with the last frame
/// that is kept, so wide frames have their true width, but self costs mean nothing.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    /// Every path with this share of the total is kept.
    pub min_share: f64,
    /// Functions for which this gives the same are drawn as one.
    pub drawn_name: fn(&str) -> Cow<'_, str>,
}

impl Source {
    pub fn is_command(&self) -> bool {
        matches!(self, Self::Recording(recording) if recording.kind == Kind::Command)
    }
}

impl Selection {
    /// Its label filters, as they follow a source.
    pub fn spelled_filters(&self) -> String {
        profiler_model::label::as_filters(self.filters.iter().map(|(key, value)| (key, value)))
    }

    /// The CPU time of `source`, with all its labels.
    pub fn all_of(source: Source) -> Self {
        Self {
            source,
            within: None,
            whole_windows: false,
            types: vec![SampleType::CPU],
            types_are_optional: false,
            filters: Vec::new(),
            labels: None,
            outline: None,
            events: false,
        }
    }

    /// None for a whole recording.
    pub fn range(&self) -> Option<TimeRange> {
        match self.source {
            Source::Range(range) => Some(range),
            Source::Recording(_) => self.within,
        }
    }

    /// Whether the answer keeps this label.
    pub fn needs(&self, key: &str) -> bool {
        self.labels.as_ref().is_none_or(|keys| keys.iter().any(|needed| needed == key))
            || key == label::RUN && self.source.is_command()
    }

    /// Whether it names a label that samples have only through their events: `tid`, or a span's.
    pub fn needs_events(&self) -> bool {
        self.names_any(&[label::TID]) || self.names_any(&label::OF_SPANS)
    }

    pub(crate) fn names_any(&self, keys: &[&str]) -> bool {
        let filtered = self.filters.iter().map(|(key, _)| key);
        filtered.chain(self.labels.iter().flatten()).any(|key| keys.contains(&key.as_str()))
    }

    pub fn wants(&self, sample_type: &SampleType) -> bool {
        self.types.is_empty() || self.types.contains(sample_type)
    }

    /// Whether it wants only memory, which has no events by which to cut a window.
    pub fn is_of_memory(&self) -> bool {
        !self.types.is_empty() && self.types.iter().all(SampleType::is_memory)
    }

    /// The type of an answer's first series, which exists even if no window has it.
    pub fn first_type(&self) -> SampleType {
        self.types.first().cloned().unwrap_or(SampleType::CPU)
    }

    /// Whether it is an error if no window has waits.
    pub fn needs_waits(&self) -> bool {
        self.types.contains(&SampleType::OFF_CPU) && !self.types_are_optional
    }

    /// The `Meta` of an answer, but for its times.
    pub fn meta(&self) -> Meta {
        Meta {
            extent: if self.source.is_command() { Extent::Runs } else { Extent::Interval },
            ..Meta::default()
        }
    }
}

#[derive(Clone, Debug)]
pub struct Loaded {
    /// It has a series for each wanted type that the windows have. Levels are sums of readings.
    pub profile: Profile,
    /// Where an outline has cut the stacks: the quality of the uncut ones, of all wanted types.
    pub quality: Option<Quality>,
    /// The runs that are summed in it; empty unless the source is a recording of a command.
    pub runs: Vec<Run>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug)]
pub struct Replicates {
    /// A profile for each run or host, or else for each block of consecutive windows.
    pub profiles: Vec<Profile>,
    pub are_blocks: bool,
    /// As in [`Loaded`]. With several runs there is a profile for each; one run is cut into blocks.
    pub runs: Vec<Run>,
    pub notes: Vec<Note>,
}

/// The totals of one window. Where there is no point, nothing was recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    pub span: TimeRange,
    /// By the label's value, in order; the empty value stands for samples without the label.
    pub totals: Vec<(String, Cost)>,
    /// Whether its samples can be read one by one.
    pub has_events: bool,
}

/// Something that the reader of a report must be told. Displays as one sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Note {
    /// The stored windows do not start and end where the range does; this is what they span. With
    /// a resolution, the reason is that windows of that length have no events to cut them by.
    Snapped { span: TimeRange, resolution: Option<Duration> },
    /// Events were needed, and here there are only sums over windows of this length.
    OnlySums { span: TimeRange, resolution: Duration },
    /// The events before this part were not read, since they are too many.
    TooManyEvents(TimeRange),
    /// Nothing was recorded in these parts of the range.
    Gaps(Vec<TimeRange>),
    /// Part of the selection is old enough to have lost `pid` and `thread`. If a filter names
    /// either, that part is left out.
    LabelsDropped { span: TimeRange, left_out: bool },
    /// Samples of processes that another recorder watched at the same time, which are left out.
    Overlap { samples: u64 },
    /// Samples that are kept of windows in which an overlap begins or ends.
    OverlapEnds { samples: u64 },
    /// Recorders ran at once in PID namespaces that cannot be related.
    PidNamespaces,
    /// The clock was set back, so some times of the range happened twice.
    ClockSetBack,
    /// Runs that failed. They are left out, unless no other run is selected.
    FailedRuns { runs: Vec<Run>, left_out: bool },
    /// How many runs are left out because they have not ended, or their end was not stored.
    UnfinishedRuns(usize),
    /// Retention has deleted this much from the start of the recording.
    Expired(Duration),
    /// A store that could not be opened, and why.
    Unavailable(String),
    /// The profile is the sum of this many hosts.
    Hosts(usize),
    /// The replicates are hosts. If `runs` is less, that many were drawn from them.
    HostsAsRuns { hosts: usize, runs: usize },
    /// On this many host names, recordings overlap that do not say which machine made them.
    SharedHostNames(usize),
    /// A shared store has samples whose stacks or frames it lacks.
    MissingStacks,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Snapped { span, resolution } => {
                write!(f, "Snapped to the stored windows: {span}.")?;
                let Some(resolution) = resolution.map(describe_resolution) else { return Ok(()) };
                write!(f, " Single samples are not kept there; the resolution is {resolution}.")
            }
            Self::OnlySums { span, resolution } => write!(
                f,
                "Single samples, with their times, thread IDs and spans, are not kept from {span}; the resolution there is {}.",
                describe_resolution(*resolution)
            ),
            Self::TooManyEvents(span) => write!(
                f,
                "Only the last {} million samples are read one by one, from {span}; choose a shorter range, or filter by label.",
                MOST_EVENTS / 1_000_000
            ),
            Self::Gaps(gaps) => write_gaps(f, gaps),
            Self::LabelsDropped { span, left_out } => {
                let fate = if *left_out { ", and is left out" } else { "" };
                write!(
                    f,
                    "History from {span} no longer has the labels pid, thread and cmdline, or those of single pods{fate}."
                )
            }
            Self::Overlap { samples } => write!(
                f,
                "Recordings overlap, and each process counts once: {samples} samples are left out."
            ),
            Self::OverlapEnds { samples } => write!(
                f,
                "An overlap begins or ends inside a window: {samples} samples are an estimate of the rest of it."
            ),
            Self::PidNamespaces => write!(
                f,
                "Recordings from different PID namespaces overlap, and are added up: if one namespace is inside the other, its processes count twice."
            ),
            Self::ClockSetBack => {
                write!(f, "The clock was set back: times that happened twice count both times.")
            }
            Self::UnfinishedRuns(1) => write!(f, "1 run left out: its end is not recorded."),
            Self::UnfinishedRuns(runs) => {
                write!(f, "{runs} runs left out: their ends are not recorded.")
            }
            Self::FailedRuns { runs, left_out } => write_failures(f, runs, *left_out),
            Self::Expired(length) => write!(
                f,
                "Its first {} went with retention; recordings with a --name are kept.",
                describe_length(*length)
            ),
            Self::Unavailable(why) => write!(f, "Not read: {why}."),
            Self::Hosts(hosts) => write!(f, "This is the sum of {hosts} hosts."),
            Self::HostsAsRuns { hosts, runs } if hosts == runs => {
                write!(f, "Each of {hosts} hosts counts as a run, and costs are those of one host.")
            }
            Self::HostsAsRuns { hosts, runs } => write!(
                f,
                "{runs} of {hosts} hosts are drawn, each as a run, and costs are those of one host. A change on a few of the others would not show."
            ),
            Self::SharedHostNames(hosts) => write!(
                f,
                "On {hosts} host{}, recordings overlap that do not say which machine made them. They are added up: a process that is in two counts twice.",
                if *hosts == 1 { "" } else { "s" }
            ),
            Self::MissingStacks => write!(
                f,
                "The store lacks some stacks, which show as [missing]: it has lost rows, or a replica is behind."
            ),
        }
    }
}

fn describe_resolution(length: Duration) -> String {
    match length.as_millis() {
        ..950 => format!("{}ms", length.as_millis().max(1)),
        _ => describe_length(length),
    }
}

fn write_gaps(f: &mut fmt::Formatter, gaps: &[TimeRange]) -> fmt::Result {
    let total = describe_length(gaps.iter().map(TimeRange::length).sum());
    match gaps.iter().max_by_key(|gap| gap.length()) {
        Some(gap) if gaps.len() == 1 => {
            write!(f, "Gap: nothing was recorded from {gap} ({total}).")
        }
        Some(longest) => write!(
            f,
            "{} gaps: nothing was recorded for {total} in all, longest from {longest}.",
            gaps.len()
        ),
        None => Ok(()),
    }
}

fn write_failures(f: &mut fmt::Formatter, runs: &[Run], left_out: bool) -> fmt::Result {
    let plural = if runs.len() == 1 { "" } else { "s" };
    let fate = if left_out { "left out" } else { "included, as no other is selected" };
    write!(f, "{} failed run{plural} {fate}", runs.len())?;
    for run in runs.iter().take(3) {
        write!(f, ";")?;
        for (key, value) in &run.labels {
            write!(f, " {}={}", key.escape_debug(), value.escape_debug())?;
        }
        if let Some(status) = run.exit_status {
            write!(f, " exited with {status}")?;
        }
    }
    write!(f, ".")
}
