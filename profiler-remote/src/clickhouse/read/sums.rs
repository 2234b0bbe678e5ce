//! Summing the selected samples by replicate, labels and stack, and making profiles of the sums.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use profiler_model::{Cost, Importer, Meta, Profile, label};

use super::{Question, nothing, scope};
use crate::Note;
use crate::fleet::dictionary::Stacks;
use crate::fleet::rows::{list, text};
use crate::fleet::{DURATION, Result, day_of, quality};
use crate::time::{self, timestamp};

/// More sums than this would take gigabytes as a profile.
const MAX_SUMS: usize = 10_000_000;

/// The cost of a stack in a group: (group, stack, count, nanoseconds).
type Sum = (u64, u64, u64, u64);

/// The rows that belong to one replicate and agree in the labels that are needed.
#[derive(Default)]
struct Group {
    replicate: u64,
    start: i64,
    labels: Vec<(String, String)>,
}

/// Expressions for the labels that are needed besides `comm`, which stacks bring along.
struct Projection {
    keys: String,
    values: String,
}

impl Question<'_> {
    /// A profile for each value of the expression `replicate`, in order.
    pub(super) fn profiles(&mut self, replicate: Option<&str>) -> Result<Vec<(u64, Profile)>> {
        let projection = self.projection();
        let hashed = projection.iter().flat_map(|it| [it.keys.as_str(), &it.values]);
        let group = list(replicate.into_iter().chain(hashed));
        let group = (!group.is_empty()).then(|| format!("cityHash64({group})"));
        let replicate = replicate.unwrap_or("materialize(toUInt64(0))");
        // Sums first: whatever arrives meanwhile then only adds groups that are not needed.
        let sums = self.sums(group.as_deref())?;
        let groups = match &group {
            Some(group) => self.groups(group, replicate, projection)?,
            None => {
                [(0, Group { start: self.extent().0, ..Group::default() })].into_iter().collect()
            }
        };
        let mut profiles = self.assemble(sums, &groups)?;
        let counts: Vec<(u64, String, u64)> = self.client.select(&format!(
            "SELECT {replicate} AS part, path, sum(number) FROM samples FINAL
             ARRAY JOIN quality_keys AS path, quality_counts AS number PREWHERE {} GROUP BY part, path",
            self.scope.windows()
        ))?;
        for (replicate, path, count) in counts {
            if let Some(profile) = profiles.get_mut(&replicate) {
                quality::add(&mut profile.quality, &path, count);
            }
        }
        Ok(profiles.into_iter().collect())
    }

    fn projection(&self) -> Option<Projection> {
        let Some(needed) = &self.selection.labels else {
            return Some(Projection { keys: "label_keys".into(), values: "label_values".into() });
        };
        let run = self.selection.source.is_command().then_some(label::RUN);
        let keys = needed.iter().map(String::as_str).chain(run).filter(|&key| key != label::COMM);
        keys.clone().next().map(|_| Projection {
            keys: format!("materialize([{}])", list(keys.clone().map(text))),
            values: format!("[{}]", list(keys.map(scope::label))),
        })
    }

    /// The windows' durations come with their samples, so the two always agree.
    fn sums(&self, group: Option<&str>) -> Result<Vec<Sum>> {
        // The group is worked out once for a row, not for each of its stacks.
        let spread = |group| {
            format!(", arrayResize(emptyArrayUInt64(), length(stack_ids), {group}) AS part")
        };
        let (column, joined, key) = group
            .map_or(("toUInt64(0)", String::new(), ""), |group| ("part", spread(group), "part, "));
        let sums = self.client.select(&format!(
            "SELECT {column}, stack, sum(number), sum(cost) FROM samples FINAL
             ARRAY JOIN stack_ids AS stack, counts AS number, nanoseconds AS cost{joined}
             PREWHERE {} GROUP BY {key}stack LIMIT {}",
            self.scope.windows_and_samples(self.selection),
            MAX_SUMS + 1
        ))?;
        if sums.len() > MAX_SUMS {
            let fix = "take a shorter range, or narrow it by label";
            return Err(nothing(format!(
                "that is over 10 million different stacks and labels; {fix}"
            )));
        }
        Ok(sums)
    }

    fn groups(
        &self,
        group: &str,
        replicate: &str,
        labels: Option<Projection>,
    ) -> Result<HashMap<u64, Group>> {
        let none = || "materialize(emptyArrayString())".to_owned();
        let Projection { keys, values } =
            labels.unwrap_or(Projection { keys: none(), values: none() });
        type Row = (u64, u64, i64, Vec<String>, Vec<String>);
        let rows: Vec<Row> = self.client.select(&format!(
            "SELECT {group} AS part, any({replicate}), min(start), any({keys}), any({values})
             FROM samples WHERE {} GROUP BY part",
            self.scope.windows_and_samples(self.selection)
        ))?;
        let groups = rows.into_iter().map(|(id, replicate, start, keys, values)| {
            let labels = keys.into_iter().zip(values).filter(|(_, value)| !value.is_empty());
            (id, Group { replicate, start, labels: labels.collect() })
        });
        Ok(groups.collect())
    }

    fn assemble(
        &mut self,
        mut sums: Vec<Sum>,
        groups: &HashMap<u64, Group>,
    ) -> Result<BTreeMap<u64, Profile>> {
        let changed = || nothing("the store lost days while it was read; try again");
        let keys: HashSet<_> =
            sums.iter().map(|sum| sum.1).filter(|&key| key != DURATION).collect();
        let (start, end) = self.extent();
        let stacks = Stacks::read(self.client, (day_of(start), day_of(end)), &keys)?;
        self.notes.extend((!stacks.is_complete).then_some(Note::MissingStacks));
        let needs_name = self.selection.needs(label::COMM);

        // The order makes answers repeatable.
        sums.sort_unstable_by_key(|&(group, stack, ..)| {
            (groups.get(&group).map(|it| it.replicate), group, stack)
        });
        let replicate_of = |sum: &Sum| groups.get(&sum.0).map(|group| group.replicate);
        let mut profiles = BTreeMap::new();
        for sums in sums.chunk_by(|first, second| replicate_of(first) == replicate_of(second)) {
            let (mut profile, mut label_sets) = (Profile::new(self.meta()), HashMap::default());
            let mut importer = Importer::new(&stacks.profile);
            for &(id, stack, count, value) in sums {
                let group = groups.get(&id).ok_or_else(changed)?;
                if stack == DURATION {
                    let meta = &mut profile.meta;
                    meta.duration += time::duration(value as i64);
                    meta.start = meta.start.into_iter().chain([timestamp(group.start)]).min();
                    continue;
                }
                let (stack, name) = stacks.get(stack);
                let labels = *label_sets.entry((id, name)).or_insert_with(|| {
                    let name = (needs_name && !name.is_empty()).then_some((label::COMM, name));
                    let others =
                        group.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
                    profile.intern_labels(others.chain(name))
                });
                let stack = importer.stack(&mut profile, stack);
                profile.add(stack, labels, Cost { count, value });
            }
            profiles.insert(replicate_of(&sums[0]).ok_or_else(changed)?, profile);
        }
        Ok(profiles)
    }

    fn meta(&self) -> Meta {
        let period = self.streams.first().and_then(|first| first.period);
        let is_common = self.streams.iter().all(|stream| stream.period == period);
        self.selection.meta(period.filter(|_| is_common))
    }
}
