//! The most expensive functions, lines, files, modules or label values.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use profiler_model::{Extent, Profile, SampleType, UNKNOWN, Unit, label};
use serde::Serialize;

use crate::blocking::Blockers;
use crate::memory::Account;
use crate::render::{Block, Cell, Field, Report, RowNames, Style, Table, write_csv};
use crate::tree::ROOT;
use crate::{By, Error, amount};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SortBy {
    #[default]
    SelfCost,
    TotalCost,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Top {
    #[serde(flatten, serialize_with = "amount::json_type")]
    pub sample_type: SampleType,
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
    pub samples: u64,
    pub rows: Vec<TopRow>,
    /// How many rows did not make the limit.
    pub left_out: usize,
    /// For allocations, which the caller adds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Account>,
    #[serde(skip)]
    by: By,
    #[serde(skip)]
    headline: String,
    /// The names of processes by their ID, where rows are processes.
    #[serde(skip)]
    process_names: HashMap<String, String>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TopRow {
    pub name: String,
    #[serde(rename = "self", serialize_with = "amount::json")]
    pub own: f64,
    /// The cost with all that it calls. Recursion counts once.
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
    #[serde(flatten)]
    pub waits: Option<Waits>,
}

/// Of the waits that are a row's own cost.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// The value of the label `wait` with the most time.
    pub reason: String,
    /// These two are known for a recording or a local range.
    pub waits: Option<u64>,
    /// 0 if all took under a millisecond.
    pub longest: Option<u64>,
}

/// As [`top`]; but waits are the self cost of the code that blocked, and have their counts.
pub fn top_or_blockers(
    profile: &Profile,
    by: &By,
    order: SortBy,
    limit: usize,
) -> Result<Top, Error> {
    if profile.measure().sample_type != SampleType::OFF_CPU {
        return top(profile, by, order, limit);
    }
    by.check([profile].into_iter())?;
    let (charged, waits) = Blockers::new(profile).charge(by);
    let mut top = rank(&charged, by, order, limit);
    let has_counts = !profile.wait_counts.is_empty();
    for row in &mut top.rows {
        row.waits = waits.get(&row.name).map(|own| Waits {
            reason: own.reason().to_owned(),
            waits: has_counts.then_some(own.waits.count.max(1)),
            longest: has_counts.then_some(own.waits.longest),
        });
    }
    Ok(top)
}

pub fn top(profile: &Profile, by: &By, order: SortBy, limit: usize) -> Result<Top, Error> {
    if !profile.series().is_empty() {
        by.check([profile].into_iter())?;
    }
    Ok(rank(profile, by, order, limit))
}

fn rank(profile: &Profile, by: &By, order: SortBy, limit: usize) -> Top {
    let (mut tree, mut leaves) = by.tree(profile);
    for leaf in leaves.iter_mut().filter(|leaf| leaf.node == ROOT) {
        let unknown = tree.intern(UNKNOWN);
        leaf.node = tree.child(ROOT, unknown);
    }
    let (own, total) = (tree.self_costs(leaves.iter().copied()), tree.total_costs(leaves));
    let (first, second) = if order == SortBy::SelfCost { (&own, &total) } else { (&total, &own) };
    let mut names: Vec<_> = (0..tree.name_count()).filter(|&name| total[name] > 0.0).collect();
    names.sort_unstable_by(|&a, &b| {
        let by_cost = first[b].total_cmp(&first[a]).then(second[b].total_cmp(&second[a]));
        by_cost.then_with(|| tree.name(a).cmp(tree.name(b)))
    });
    let row = |&at: &usize| TopRow {
        name: tree.name(at).to_owned(),
        own: own[at],
        total: total[at],
        waits: None,
    };
    Top {
        sample_type: profile.measure().sample_type.clone(),
        total: profile.total().value as f64 * profile.measure().scale(),
        samples: profile.total().count,
        rows: names.iter().take(limit).map(row).collect(),
        left_out: names.len().saturating_sub(limit),
        memory: None,
        by: by.clone(),
        headline: headline(profile),
        process_names: if by.name() == label::PID {
            process_names(profile)
        } else {
            HashMap::default()
        },
    }
}

/// A process that ran several programs goes by the one that cost most.
fn process_names(profile: &Profile) -> HashMap<String, String> {
    let mut costs = BTreeMap::<_, f64>::new();
    for sample in profile.samples() {
        let [pid, name] = [label::PID, label::COMM].map(|key| profile.label(sample.labels, key));
        if let Some(process) = pid.zip(name) {
            *costs.entry(process).or_default() += sample.cost.value as f64;
        }
    }
    let mut costs = Vec::from_iter(costs);
    costs.sort_by(|a, b| a.1.total_cmp(&b.1));
    costs.into_iter().map(|((pid, name), _)| (pid.to_owned(), name.to_owned())).collect()
}

fn headline(profile: &Profile) -> String {
    let meta = &profile.meta;
    let sample_type = &profile.measure().sample_type;
    let wall = meta.duration.as_nanos() as f64;
    if wall == 0.0 || sample_type.unit != Unit::Nanoseconds || meta.extent == Extent::Unknown {
        return format!("{}.", amount::total(profile));
    }
    let cores = profile.total().value as f64 / wall;
    let what = if sample_type.is_cpu_time() { "cores" } else { "threads" };
    format!("{}, over {}: {cores:.2} {what}.", amount::total(profile), amount::time(wall))
}

/// A cost and its share of the whole.
pub(crate) fn cost_cells(cost: f64, whole: f64, sample_type: &SampleType) -> [Cell; 2] {
    [Cell::Number(amount::bare(cost, sample_type)), Cell::Number(amount::share(cost, whole))]
}

impl Top {
    /// Of waits, leaves out the mere callers of what blocked, which are no answer to what did.
    pub fn keep_blockers(&mut self) {
        if self.rows.iter().any(|row| row.waits.is_some()) {
            self.left_out += self.rows.extract_if(.., |row| row.own == 0.0).count();
        }
    }

    /// A column without text takes no room.
    fn wait_cells(&self, row: &TopRow) -> [Cell; 3] {
        let waits = row.waits.as_ref();
        let count = waits.and_then(|it| it.waits).map(|count| amount::number(count as f64));
        let longest = waits.and_then(|it| it.longest).map(|longest| match longest {
            0 => "<1 ms".to_owned(),
            _ => amount::time(longest as f64),
        });
        let reason = waits.filter(|_| self.by.name() != label::WAIT).map(|it| it.reason.clone());
        let [count, longest, reason] = [count, longest, reason].map(Option::unwrap_or_default);
        [Cell::Number(count), Cell::Number(longest), Cell::Word(reason)]
    }
}

impl Report for Top {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let has_totals = !matches!(self.by, By::Label(_));
        let has_waits = self.rows.iter().any(|row| row.waits.is_some());
        let of_waits = ["waits", "longest", "mostly"].into_iter().filter(|_| has_waits);
        let header = ["self", "%", "total", "%"].into_iter().chain(of_waits);
        let header: Vec<_> = header.chain([self.by.name()]).collect();
        let names = RowNames::new(self.rows.iter().map(|row| &row.name), style);
        let rows = self.rows.iter().map(|row| {
            let costs = if has_totals { vec![row.own, row.total] } else { vec![row.total] };
            let cells =
                costs.into_iter().flat_map(|cost| cost_cells(cost, self.total, &self.sample_type));
            let name = match self.process_names.get(&row.name) {
                Some(process) => format!("{} {process}", row.name),
                None => names.of(&row.name),
            };
            let waits = self.wait_cells(row).into_iter().filter(|_| has_waits);
            cells.chain(waits).chain([Cell::Name(name)]).collect()
        });
        let table = Table::new(&header[if has_totals { 0 } else { 2 }..], rows);
        let mut blocks = vec![Block::Heading(self.headline.clone()), Block::Table(table)];
        blocks.extend(names.note());
        if self.left_out > 0 {
            let rest = (self.total - self.rows.iter().map(|row| row.own).sum::<f64>()).max(0.0);
            let more = amount::counted(self.left_out as u64, &format!("more {}", self.by.noun()));
            let share = amount::share(rest, self.total);
            let cost = if has_totals { "self cost" } else { "cost" };
            blocks.push(Block::Sentence(format!(
                "Left out: {more}, with {share} of the {cost} (--all)."
            )));
        }
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        fn costs(row: &TopRow) -> [Field<'_>; 3] {
            [Field::Text(&row.name), Field::Number(row.own), Field::Number(row.total)]
        }
        if self.rows.iter().all(|row| row.waits.is_none()) {
            return write_csv(["name", "self", "total"], self.rows.iter().map(costs), out);
        }
        let rows = self.rows.iter().map(|row| {
            let ([name, own, total], waits) = (costs(row), row.waits.as_ref());
            let [count, longest] = [waits.and_then(|it| it.waits), waits.and_then(|it| it.longest)]
                .map(|number| number.map_or(Field::Empty, |number| Field::Number(number as f64)));
            [name, own, total, count, longest, Field::Text(waits.map_or("", |it| &it.reason))]
        });
        write_csv(["name", "self", "total", "waits", "longest", "reason"], rows, out)
    }
}
