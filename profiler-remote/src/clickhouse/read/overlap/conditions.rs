//! The verdicts on overlapping windows as conditions on rows.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use profiler_model::SampleType;
use profiler_store::Note;

use super::recorders::{RecorderFacts, describe};
use super::survey::{Survey, count_ambiguous_hosts, pid};
use super::verdicts::{ContestedWindow, Neighbours, Verdict, judge};
use crate::clickhouse::client::Client;
use crate::clickhouse::kinds::WINDOW;
use crate::clickhouse::read::scope::Scope;
use crate::clickhouse::read::streams::Stream;
use crate::clickhouse::sql::{any_of, list};
use crate::error::Result;

#[derive(Default)]
pub(in crate::clickhouse::read) struct Overlap {
    /// For each host that has any, its contested windows in order of start.
    hosts: Vec<Vec<ContestedWindow>>,
    /// By key, the recorders of hosts on which two ran at once.
    recorders: HashMap<u64, RecorderFacts>,
}

impl Overlap {
    /// Drops the streams that a service covers whole, and judges the windows of the rest. `types` are
    /// those of the answer.
    pub(in crate::clickhouse::read) fn find(
        client: &Client,
        scope: &Scope,
        streams: &mut Vec<Stream>,
        types: &[SampleType],
    ) -> Result<Self> {
        let recorders = describe(client, scope, streams, types)?;
        let survey = Survey { client, scope, recorders: &recorders };
        survey.drop_streams_within_services(streams)?;
        let mut hosts = survey.contested_windows(streams)?;
        hosts.iter_mut().for_each(|windows| judge(windows));
        Ok(Self { hosts, recorders })
    }

    /// Once the streams are final: says where a process may count twice.
    pub(in crate::clickhouse::read) fn notes(&self, streams: &[Stream]) -> Vec<Note> {
        let mut notes = Vec::new();
        if let hosts @ 1.. = count_ambiguous_hosts(&self.recorders, streams) {
            notes.push(Note::SharedHostNames(hosts));
        }
        let streams: HashSet<_> = streams.iter().map(|stream| stream.key).collect();
        let counts =
            |window: &&ContestedWindow| window.counts() && streams.contains(&window.stream);
        let has_unrelated = |windows: &Vec<ContestedWindow>| {
            let neighbours = Neighbours::new(windows);
            windows.iter().filter(counts).any(|window| {
                let mut higher = neighbours.above(windows, window).filter(counts);
                higher.any(|rival| window.is_unrelated_to(rival))
            })
        };
        if self.hosts.iter().any(has_unrelated) {
            notes.push(Note::PidNamespaces);
        }
        notes
    }

    /// The condition for the samples that a higher recorder stands in for, if there can be any.
    pub(in crate::clickhouse::read) fn hidden_rows(&self) -> Option<String> {
        let mut hidden = self.processes_left_out();
        hidden.extend(stretches(self.windows().filter(|it| it.verdict == Verdict::Covered)));
        (!hidden.is_empty()).then(|| any_of(&hidden))
    }

    /// Leaves out the rows, windows and streams that another recorder stands in for.
    pub(in crate::clickhouse::read) fn leave_out_hidden(
        &self,
        scope: &mut Scope,
        streams: &mut Vec<Stream>,
    ) {
        scope.leave_out_rows(self.hidden_rows());
        let mut left_out = HashMap::<u64, Vec<&ContestedWindow>>::default();
        for window in self.windows().filter(|window| !window.counts()) {
            left_out.entry(window.stream).or_default().push(window);
        }
        streams.retain(|stream| {
            let windows = left_out.remove(&stream.key).unwrap_or_default();
            let has_more = (windows.len() as u64) < stream.windows;
            if has_more {
                scope.leave_out_windows(stretches(windows.into_iter()));
            }
            has_more
        });
    }

    /// Once the streams are final: a host's time counts once, however many of them ran in it.
    pub(in crate::clickhouse::read) fn count_shared_time_once(
        &self,
        scope: &mut Scope,
        streams: &[Stream],
    ) {
        let streams: HashSet<_> = streams.iter().map(|stream| stream.key).collect();
        let counts =
            |window: &&ContestedWindow| window.counts() && streams.contains(&window.stream);
        for windows in &self.hosts {
            let neighbours = Neighbours::new(windows);
            let is_shared = |window: &&ContestedWindow| {
                let mut higher = neighbours.above(windows, window).filter(counts);
                higher.any(|rival| rival.holds_middle_of(window))
            };
            let shared = stretches(windows.iter().filter(counts).filter(is_shared));
            let durations = shared.iter().map(|stretch| format!("{stretch} AND kind = '{WINDOW}'"));
            scope.leave_out_rows(durations);
        }
    }

    fn windows(&self) -> impl Iterator<Item = &ContestedWindow> {
        self.hosts.iter().flatten()
    }

    /// Conditions for the samples that windows lose. Consecutive windows share one for as long as
    /// none of them keeps a process that another loses.
    fn processes_left_out(&self) -> Vec<String> {
        struct Stretch<'a> {
            first: &'a ContestedWindow,
            last: &'a ContestedWindow,
            hidden: BTreeSet<u32>,
            kept: BTreeSet<u32>,
        }
        let mut stretches = Vec::<Stretch>::new();
        for window in in_order(self.windows()) {
            let Verdict::Without(hidden) = &window.verdict else { continue };
            let sampled = window.sampled.iter().map(|process| process.pid);
            let kept: BTreeSet<_> = sampled.filter(|pid| !hidden.contains(pid)).collect();
            match stretches.last_mut() {
                Some(stretch)
                    if window.follows(stretch.last)
                        && stretch.kept.is_disjoint(hidden)
                        && stretch.hidden.is_disjoint(&kept) =>
                {
                    stretch.last = window;
                    stretch.hidden.extend(hidden);
                    stretch.kept.extend(kept);
                }
                _ => stretches.push(Stretch {
                    first: window,
                    last: window,
                    hidden: hidden.clone(),
                    kept,
                }),
            }
        }
        stretches.retain(|stretch| !stretch.hidden.is_empty());
        let condition = |stretch: &Stretch| {
            format!(
                "{} AND {} IN ({})",
                between(stretch.first, stretch.last),
                pid(),
                list(&stretch.hidden)
            )
        };
        stretches.iter().map(condition).collect()
    }
}

/// Conditions for the rows of these windows.
fn stretches<'a>(windows: impl Iterator<Item = &'a ContestedWindow>) -> Vec<String> {
    let windows = in_order(windows);
    let stretches = windows.chunk_by(|earlier, later| later.follows(earlier));
    stretches.map(|stretch| between(stretch[0], stretch[stretch.len() - 1])).collect()
}

fn in_order<'a>(windows: impl Iterator<Item = &'a ContestedWindow>) -> Vec<&'a ContestedWindow> {
    let mut windows = Vec::from_iter(windows);
    windows.sort_by_key(|window| (window.stream, window.id));
    windows
}

fn between(first: &ContestedWindow, last: &ContestedWindow) -> String {
    format!("stream = {} AND window_id BETWEEN {} AND {}", first.stream, first.id, last.id)
}
