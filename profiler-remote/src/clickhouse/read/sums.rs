//! Summing the selected samples by replicate, series, labels and stack, and making profiles of that.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use profiler_model::{Cost, Importer, Losses, Profile, label};
use profiler_store::Note;
use profiler_store::time::{self, timestamp};

use super::levels::{Levels, is_level};
use super::plan::Plan;
use super::stacks::Stacks;
use crate::clickhouse::keys::{DURATION_STACK, day_of};
use crate::clickhouse::sql::{label_value, list, text};
use crate::clickhouse::window_counts::{self, MARKED_FRAMES};
use crate::error::{Error, Result};

/// More sums than this would take gigabytes as a profile.
pub(super) const MAX_SUMS: usize = 10_000_000;

/// How the selected rows are divided into profiles.
#[derive(Clone, Copy)]
pub(super) enum Split<'a> {
    /// One profile. Hosts record at the same time, so their durations may add up to no more.
    Sum { max_duration: i64 },
    /// A profile for each value of this expression.
    By(&'a str),
}

/// The cost of a stack in a group.
struct Sum {
    group: u64,
    stack: u64,
    cost: Cost,
}

/// The rows that belong to one replicate and series, and agree in the labels that are needed.
#[derive(Default)]
struct Group {
    replicate: u64,
    /// The index of the series in the answer.
    series: usize,
    /// Where the answer has a level, a group is of one recorder.
    recorder: u64,
    start: i64,
    labels: Vec<(String, String)>,
}

/// Expressions for the labels that are needed besides `comm`, which stacks bring along.
struct Projection {
    keys: String,
    values: String,
}

/// Each profile with its value of the expression, in order of that.
pub(super) fn profiles(plan: &mut Plan, split: Split) -> Result<Vec<(u64, Profile)>> {
    let (replicate, max_duration) = match split {
        Split::Sum { max_duration } => ("materialize(toUInt64(0))", max_duration),
        Split::By(replicate) => (replicate, i64::MAX),
    };
    let projection = projection(plan);
    let group = group_expression(plan, split, projection.as_ref());
    // Sums first: whatever arrives meanwhile then only adds groups that are not needed.
    let mut sums = read_sums(plan, group.as_deref())?;
    let levels = Levels::read(plan, replicate)?;
    let groups = match &group {
        Some(group) => read_groups(plan, group, replicate, projection)?,
        None => HashMap::from_iter([(0, Group { start: plan.extent().0, ..Group::default() })]),
    };
    if sums.iter().any(|sum| !groups.contains_key(&sum.group)) {
        return Err(plan.client.error("lost days while it was read; try again"));
    }
    let ids = sums.iter().map(|sum| sum.stack).filter(|&id| id != DURATION_STACK);
    let stacks = read_stacks(plan, &ids.collect())?;
    let mut losses = read_losses(plan, replicate)?;

    // The order makes answers repeatable.
    let replicate_of = |sum: &Sum| groups[&sum.group].replicate;
    sums.sort_unstable_by_key(|sum| (replicate_of(sum), sum.group, sum.stack));
    let assembler = Assembler { plan, groups: &groups, stacks: &stacks, levels, max_duration };
    let mut profiles = Vec::new();
    for sums in sums.chunk_by(|first, second| replicate_of(first) == replicate_of(second)) {
        let replicate = replicate_of(&sums[0]);
        let mut profile = assembler.profile(replicate, sums);
        profile.losses = Some(losses.remove(&replicate).unwrap_or_default());
        profiles.push((replicate, profile));
    }
    Ok(profiles)
}

fn projection(plan: &Plan) -> Option<Projection> {
    let Some(needed) = &plan.selection.labels else {
        return Some(Projection { keys: "label_keys".into(), values: "label_values".into() });
    };
    let mut keys: Vec<_> = needed.iter().map(String::as_str).collect();
    keys.retain(|&key| key != label::COMM);
    if plan.selection.source.is_command() {
        keys.push(label::RUN);
    }
    if keys.is_empty() {
        return None;
    }
    Some(Projection {
        keys: format!("materialize([{}])", list(keys.iter().map(|key| text(key)))),
        values: format!("[{}]", list(keys.iter().map(|key| label_value(key)))),
    })
}

/// An expression for a row's group. None if all rows are one group, which is the quickest.
fn group_expression(plan: &Plan, split: Split, projection: Option<&Projection>) -> Option<String> {
    let mut hashed = Vec::new();
    if let Split::By(replicate) = split {
        hashed.push(replicate);
    }
    if let Some(Projection { keys, values }) = projection {
        hashed.extend([keys.as_str(), values]);
    }
    if plan.measures.len() > 1 {
        hashed.push("kind");
    }
    if plan.measures.iter().any(is_level) {
        hashed.push("recorder");
    }
    (!hashed.is_empty()).then(|| format!("cityHash64({})", list(hashed)))
}

/// The windows' durations come with their samples, so the two always agree.
fn read_sums(plan: &Plan, group: Option<&str>) -> Result<Vec<Sum>> {
    let (column, joined, key) = match group {
        // The group is worked out once for a row, not for each of its stacks.
        Some(group) => (
            "part",
            format!(", arrayResize(emptyArrayUInt64(), length(stack_ids), {group}) AS part"),
            "part, stack",
        ),
        None => ("toUInt64(0)", String::new(), "stack"),
    };
    let rows: Vec<(u64, u64, u64, u64)> = plan.client.select(&format!(
        "SELECT {column}, stack, sum(number), sum(cost) FROM samples FINAL
         ARRAY JOIN stack_ids AS stack, counts AS number, nanoseconds AS cost{joined}
         PREWHERE {} GROUP BY {key} LIMIT {}",
        plan.windows_and_samples(),
        MAX_SUMS + 1
    ))?;
    check_size(rows.len())?;
    let sum = |(group, stack, count, value)| Sum { group, stack, cost: Cost { count, value } };
    Ok(rows.into_iter().map(sum).collect())
}

pub(super) fn check_size(sums: usize) -> Result<()> {
    if sums > MAX_SUMS {
        return Err(Error::too_large("that is over 10 million different stacks and labels"));
    }
    Ok(())
}

fn read_groups(
    plan: &Plan,
    group: &str,
    replicate: &str,
    projection: Option<Projection>,
) -> Result<HashMap<u64, Group>> {
    let none = || "materialize(emptyArrayString())".to_owned();
    let Projection { keys, values } =
        projection.unwrap_or(Projection { keys: none(), values: none() });
    type Row = (u64, u64, String, u64, i64, Vec<String>, Vec<String>);
    let rows: Vec<Row> = plan.client.select(&format!(
        "SELECT {group} AS part, any({replicate}), any(kind), any(recorder), min(start), any({keys}), any({values})
         FROM samples WHERE {} GROUP BY part",
        plan.windows_and_samples()
    ))?;
    let groups = rows.into_iter().map(|(id, replicate, kind, recorder, start, keys, values)| {
        // In an answer with one series, a group can hold windows' own rows too.
        let series = plan.series_index(&kind).unwrap_or(0);
        let labels = keys.into_iter().zip(values).filter(|(_, value)| !value.is_empty()).collect();
        (id, Group { replicate, series, recorder, start, labels })
    });
    Ok(groups.collect())
}

pub(super) fn read_stacks(plan: &mut Plan, ids: &HashSet<u64>) -> Result<Stacks> {
    let (start, end) = plan.extent();
    let stacks = Stacks::read(plan.client, (day_of(start), day_of(end)), ids)?;
    if !stacks.is_complete {
        plan.notes.push(Note::MissingStacks);
    }
    Ok(stacks)
}

/// The losses of each replicate.
fn read_losses(plan: &Plan, replicate: &str) -> Result<BTreeMap<u64, Losses>> {
    let counts: Vec<(u64, u8, String, u64)> = plan.client.select(&format!(
        "SELECT {replicate} AS part, is_marked, path, sum(number) FROM samples FINAL
         ARRAY JOIN quality_keys AS path, quality_counts AS number,
             arrayResize(emptyArrayUInt8(), length(quality_keys), has(quality_keys, '{MARKED_FRAMES}')) AS is_marked
         PREWHERE {} GROUP BY part, is_marked, path",
        plan.scope.windows()
    ))?;
    let mut losses = BTreeMap::new();
    for (replicate, is_marked, path, count) in counts {
        window_counts::add(losses.entry(replicate).or_default(), &path, count, is_marked != 0);
    }
    Ok(losses)
}

/// Makes the profile of a replicate from its sums.
struct Assembler<'a> {
    plan: &'a Plan<'a>,
    groups: &'a HashMap<u64, Group>,
    stacks: &'a Stacks,
    levels: Levels,
    max_duration: i64,
}

impl Assembler<'_> {
    fn profile(&self, replicate: u64, sums: &[Sum]) -> Profile {
        let Plan { selection, measures, .. } = self.plan;
        let windows = sums.iter().filter(|sum| sum.stack == DURATION_STACK);
        let duration = windows.clone().map(|sum| sum.cost).sum::<Cost>().value;
        let duration = i64::try_from(duration).unwrap_or(i64::MAX).min(self.max_duration);
        let mut meta = selection.meta();
        meta.start = windows.map(|sum| self.groups[&sum.group].start).min().map(timestamp);
        meta.duration = time::duration(duration);

        let mut profile = Profile::new(meta, measures[0].clone());
        let mut series = Vec::new();
        for (index, measure) in measures.iter().enumerate() {
            let id = profile.intern_series(measure.clone());
            let scale = self.levels.scale(replicate, index, duration);
            if let Some(scale) = &scale {
                profile.all_series_mut()[index].measure.readings = scale.readings;
            }
            series.push((id, scale));
        }

        let needs_name = selection.needs(label::COMM);
        let mut importer = Importer::new(&self.stacks.profile);
        let mut label_sets = HashMap::default();
        for sum in sums.iter().filter(|sum| sum.stack != DURATION_STACK) {
            let group = &self.groups[&sum.group];
            let (stack, name) = self.stacks.get(sum.stack);
            let labels = *label_sets.entry((sum.group, name)).or_insert_with(|| {
                let name = (needs_name && !name.is_empty()).then_some((label::COMM, name));
                let others = group.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
                profile.intern_labels(others.chain(name))
            });
            let (id, scale) = &series[group.series];
            let mut cost = sum.cost;
            if let Some(scale) = scale {
                cost.value = scale.apply(group.recorder, cost.value);
            }
            let stack = importer.stack(&mut profile, stack);
            profile.add_to(*id, stack, labels, cost);
        }
        profile
    }
}

#[test]
fn too_many_sums_do_not_pass_for_none() {
    let error = check_size(MAX_SUMS + 1).unwrap_err();
    assert!(matches!(error, Error::Store(profiler_store::Error::TooLarge(_))), "{error:?}");
}
