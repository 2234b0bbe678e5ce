//! The most expensive functions, lines, files, modules or label values.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use profiler_model::{Extent, Profile, SampleType, UNKNOWN, Unit, label};
use serde::Serialize;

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
}

pub fn top(profile: &Profile, by: &By, order: SortBy, limit: usize) -> Result<Top, Error> {
    by.check([profile].into_iter())?;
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
    let row =
        |&at: &usize| TopRow { name: tree.name(at).to_owned(), own: own[at], total: total[at] };
    Ok(Top {
        sample_type: profile.measure().sample_type.clone(),
        total: profile.total().value as f64 * profile.measure().scale(),
        samples: profile.total().count,
        rows: names.iter().take(limit).map(row).collect(),
        left_out: names.len().saturating_sub(limit),
        by: by.clone(),
        headline: headline(profile),
        process_names: if by.name() == label::PID {
            process_names(profile)
        } else {
            HashMap::default()
        },
    })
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

impl Report for Top {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let has_totals = !matches!(self.by, By::Label(_));
        let header = ["self", "%", "total", "%", self.by.name()];
        let names = RowNames::new(self.rows.iter().map(|row| &row.name), style);
        let rows = self.rows.iter().map(|row| {
            let costs = if has_totals { vec![row.own, row.total] } else { vec![row.total] };
            let cells =
                costs.into_iter().flat_map(|cost| cost_cells(cost, self.total, &self.sample_type));
            let name = match self.process_names.get(&row.name) {
                Some(process) => format!("{} {process}", row.name),
                None => names.of(&row.name),
            };
            cells.chain([Cell::Name(name)]).collect()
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
        let rows = self.rows.iter();
        let rows = rows
            .map(|row| [Field::Text(&row.name), Field::Number(row.own), Field::Number(row.total)]);
        write_csv(["name", "self", "total"], rows, out)
    }
}
