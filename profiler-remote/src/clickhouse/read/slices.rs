//! Reading a plan one slice of time after another, summed over its hosts.

use foldhash::{HashMap, HashSet};
use profiler_model::{Cost, Sample, Service, Slice, SliceCosts, Slices, label};
use profiler_store::time::{self, SECOND};
use profiler_store::{Note, slice_length};

use super::plan::Plan;
use super::sums::{MAX_SUMS, check_size, read_stacks};
use crate::clickhouse::keys::DURATION_STACK;
use crate::clickhouse::sql::{label_value, list};
use crate::error::Result;

/// One query reads as many slices as may have this many sums.
const SUMS_A_QUERY: usize = 2_000_000;

pub(super) struct SliceReader<'a> {
    plan: Plan<'a>,
    length: i64,
    /// For each slice, how many lengths after 1970 it begins.
    numbers: Vec<i64>,
    /// The index of each sample, by the hash of its service's labels and by its stack.
    indexes: HashMap<(u64, u64), u32>,
    /// What the last query read, by the number of the slice.
    held: HashMap<i64, SliceCosts>,
}

/// The labels that name a service, but for `comm`, which stacks bring along.
fn service_keys<'a>() -> impl Iterator<Item = &'a str> {
    Service::KEYS.into_iter().filter(|&key| key != label::COMM)
}

/// The part of a query that gives each sample a row, with `service`, `stack`, `number` and `cost`.
fn samples_of(plan: &Plan, condition: &str) -> String {
    format!(
        "FROM samples FINAL ARRAY JOIN stack_ids AS stack, counts AS number, nanoseconds AS cost,
             arrayResize(emptyArrayUInt64(), length(stack_ids), cityHash64({})) AS service
         PREWHERE {} AND {condition}",
        list(service_keys().map(label_value)),
        plan.windows_and_samples()
    )
}

impl<'a> SliceReader<'a> {
    pub(super) fn new(mut plan: Plan<'a>) -> Result<(Self, Slices, Vec<Note>)> {
        let (start, end) = plan.extent();
        let recorded = time::covered(plan.streams.iter().map(|stream| (stream.start, stream.end)));
        let length = slice_length(recorded, plan.usual_window());
        let rows: Vec<(i64, i64, u64)> = plan.client.select(&format!(
            "SELECT toInt64(intDiv(time, {length})) AS slice, sum(duration), uniqExact(host)
             FROM samples FINAL PREWHERE {} GROUP BY slice ORDER BY slice",
            plan.scope.windows()
        ))?;
        let slice = |&(at, recorded, hosts): &(i64, i64, u64)| Slice {
            span: (at * length).max(start - start % SECOND)
                ..((at + 1) * length).min(end - end % SECOND + SECOND),
            recorded: recorded / hosts.max(1) as i64,
        };
        let spans = rows.iter().map(slice).collect();

        let sums: Vec<(u64, u64, u64, u64)> = plan.client.select(&format!(
            "SELECT service, stack, sum(number), sum(cost) {}
             GROUP BY service, stack ORDER BY service, stack LIMIT {}",
            samples_of(&plan, "1"),
            MAX_SUMS + 1
        ))?;
        check_size(sums.len())?;
        let values = list(service_keys().map(label_value));
        let services: Vec<(u64, Vec<String>)> = plan.client.select(&format!(
            "SELECT cityHash64({values}) AS service, any([{values}]) FROM samples WHERE {} GROUP BY service",
            plan.windows_and_samples()
        ))?;
        let services: HashMap<_, _> = services.into_iter().collect();
        let sums = sums.into_iter().filter(|&(_, stack, ..)| stack != DURATION_STACK);
        let ids: HashSet<_> = sums.clone().map(|(_, stack, ..)| stack).collect();
        let mut stacks = read_stacks(&mut plan, &ids)?;

        let mut slices = Slices {
            tables: std::mem::take(&mut stacks.profile),
            samples: Vec::new(),
            list: spans,
        };
        let (mut indexes, mut label_sets) = (HashMap::default(), HashMap::default());
        for (service, id, count, value) in sums {
            let (stack, name) = stacks.get(id);
            let labels = *label_sets.entry((service, name)).or_insert_with(|| {
                let values = services.get(&service).into_iter().flatten().map(String::as_str);
                let pairs = service_keys().zip(values).chain([(label::COMM, name)]);
                slices.tables.intern_labels(pairs.filter(|(_, value)| !value.is_empty()))
            });
            indexes.insert((service, id), slices.samples.len() as u32);
            slices.samples.push(Sample { stack, labels, cost: Cost { count, value } });
        }
        let mut notes = std::mem::take(&mut plan.notes);
        if let hosts @ 2.. = plan.hosts() {
            notes.push(Note::Hosts(hosts));
        }
        let numbers = rows.into_iter().map(|(at, ..)| at).collect();
        Ok((Self { plan, length, numbers, indexes, held: HashMap::default() }, slices, notes))
    }

    pub(super) fn read(&mut self, slice: usize, costs: &mut SliceCosts) -> Result<()> {
        if !self.held.contains_key(&self.numbers[slice]) {
            self.fetch_from(slice)?;
        }
        costs.extend(self.held.get(&self.numbers[slice]).into_iter().flatten());
        Ok(())
    }

    fn fetch_from(&mut self, slice: usize) -> Result<()> {
        let count = (SUMS_A_QUERY / self.indexes.len().max(1)).max(1);
        let numbers = &self.numbers[slice..self.numbers.len().min(slice + count)];
        self.held = numbers.iter().map(|&number| (number, Vec::new())).collect();
        let length = self.length;
        let (start, end) = (numbers[0] * length, (numbers[numbers.len() - 1] + 1) * length);
        let rows: Vec<(i64, u64, u64, u64, u64)> = self.plan.client.select(&format!(
            "SELECT toInt64(intDiv(time, {length})) AS slice, service, stack, sum(number), sum(cost) {}
             GROUP BY slice, service, stack",
            samples_of(&self.plan, &format!("time >= {start} AND time < {end}"))
        ))?;
        for (number, service, stack, count, value) in rows {
            // What has arrived since the stacks were read is left out.
            let index = self.indexes.get(&(service, stack));
            if let Some((&index, costs)) = index.zip(self.held.get_mut(&number)) {
                costs.push((index, Cost { count, value }));
            }
        }
        Ok(())
    }
}
