//! Gives a sample the labels and the span of its request, with a limit on the values of each label.

use std::sync::Arc;

use foldhash::HashMap;
use profiler_model::reasons::Unlabeled;
use profiler_model::{Losses, Span, label};
use profiler_runtime::request::{KeyNames, Published};

use super::runtimes::ProcessMemory;
use crate::capture::Sample;
use crate::system::clock::{Interval, SECOND};
use crate::system::host::Host;
use crate::track::Mappings;

/// For one key of the processes with one name, and for all together.
const MOST_VALUES: usize = 256;
const MOST_IN_ALL: usize = 16_384;
/// A value that is not seen for this long makes room for another.
const VALUE_LIFE: u64 = 3600 * SECOND;
/// Between two vain searches for the names of keys. It doubles each time.
const FIRST_PAUSE: u64 = SECOND / 1000;
const LONGEST_PAUSE: u64 = 10 * SECOND;

pub(super) struct Requests {
    named: Vec<String>,
    keys: Vec<Arc<str>>,
    /// By the name of a process and the place of a key: each value, and when it was last seen.
    values: HashMap<([u8; 16], usize), HashMap<Arc<str>, u64>>,
    count: usize,
    next_expiry: Interval,
}

/// What is known of how one process publishes its requests.
#[derive(Clone, Default)]
pub(super) struct Publishing {
    /// Of the mappings that were last searched.
    version: u64,
    /// A sample just after an `exec` may have been read by the last program's plan.
    is_publisher: bool,
    is_remote: bool,
    names: KeyNames,
    searches_at: u64,
    pause: u64,
}

#[derive(Default)]
pub(super) struct Labeled {
    pub(super) labels: Vec<(Arc<str>, Arc<str>)>,
    pub(super) span: Option<Span>,
}

impl Requests {
    pub(super) fn new(named: Vec<String>) -> Self {
        let keys = named.iter().map(|key| key.as_str().into()).collect();
        let next_expiry = Interval::new(VALUE_LIFE / 60);
        Self { named, keys, values: HashMap::default(), count: 0, next_expiry }
    }

    pub(super) fn label(
        &mut self,
        host: &'static dyn Host,
        (sample, published): (&Sample, Published),
        (process, mappings): (&mut Publishing, &Mappings),
        losses: &mut Losses,
    ) -> Labeled {
        if !process.publishes(mappings) {
            return Labeled::default();
        }
        let memory = ProcessMemory::new(host, sample.who, !process.is_remote);
        let mut request = published.read(&self.named, &process.names, &memory);
        if request.fault == Some(Unlabeled::UnknownKey) && sample.time >= process.searches_at {
            process.pause = (2 * process.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            process.searches_at = sample.time + process.pause;
            let memory = ProcessMemory::new(host, sample.who, true);
            let maps = host.maps(sample.who.tid).or_else(|| host.maps(sample.who.pid));
            let names = maps.and_then(|maps| KeyNames::read(&maps, &memory, &self.named));
            if let Some(names) = names.filter(|names| *names != process.names) {
                (process.names, process.pause) = (names, 0);
                request = published.read(&self.named, &process.names, &memory);
            }
        }
        let mut labels = Vec::with_capacity(request.values.len());
        for (place, value) in &request.values {
            let value = self.admit((sample.who.process_name, *place), value, sample.time);
            if value.is_none() {
                request.fault = Some(Unlabeled::TooManyValues);
            }
            labels.push((self.keys[*place].clone(), value.unwrap_or(label::OTHER_VALUES.into())));
        }
        labels.sort_unstable();
        request.fault.into_iter().for_each(|fault| losses.add_unlabeled(fault));
        Labeled { labels, span: request.span }
    }

    /// None if there is no room for it.
    fn admit(&mut self, whose: ([u8; 16], usize), value: &str, time: u64) -> Option<Arc<str>> {
        if self.next_expiry.is_due(time) {
            self.values.retain(|_, values| {
                values.retain(|_, seen| *seen + VALUE_LIFE > time);
                !values.is_empty()
            });
            self.count = self.values.values().map(HashMap::len).sum();
        }
        let values = self.values.entry(whose).or_default();
        let value = match values.get_key_value(value) {
            Some((known, _)) => known.clone(),
            None if values.len() >= MOST_VALUES || self.count >= MOST_IN_ALL => return None,
            None => {
                self.count += 1;
                value.into()
            }
        };
        values.insert(value.clone(), time);
        Some(value)
    }
}

impl Publishing {
    fn publishes(&mut self, mappings: &Mappings) -> bool {
        if std::mem::replace(&mut self.version, mappings.runtimes_version)
            != mappings.runtimes_version
        {
            let publisher =
                mappings.iter().filter_map(|it| it.binary()).find(|it| it.is_publisher());
            self.is_publisher = publisher.is_some();
            self.is_remote = publisher.is_some_and(|binary| binary.is_remote);
        }
        self.is_publisher
    }
}

#[test]
fn a_program_gets_so_many_values_and_more_when_those_are_no_longer_seen() {
    let mut requests = Requests::new(vec!["user".to_owned()]);
    let mut admitted = |program: u8, values: std::ops::Range<u32>, time| {
        values.filter_map(|it| requests.admit(([program; 16], 0), &it.to_string(), time)).count()
    };
    assert_eq!(admitted(1, 0..1000, 0), 256);
    assert_eq!(admitted(2, 0..10, 0), 10);
    assert_eq!(admitted(1, 200..1000, 1800 * SECOND), 56);
    assert_eq!(admitted(1, 1000..2000, 3700 * SECOND), 200);
}
