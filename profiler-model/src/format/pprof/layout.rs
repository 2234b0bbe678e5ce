//! The columns in which a profile is written as pprof.

use foldhash::HashMap;

use crate::pprof_header::{DeclaredType, Period};
use crate::{LabelSetId, Profile, Sample, SampleType, Series, StackId};

pub(super) struct ColumnPlan<'a> {
    profile: &'a Profile,
    pub(super) columns: Vec<DeclaredType>,
    /// By series, its column.
    column_indexes: Vec<usize>,
    /// The column that counts the samples of every series, unless that is a series itself.
    counts: Option<usize>,
    pub(super) period: Period,
}

pub(super) struct Row {
    pub(super) stack: StackId,
    pub(super) labels: LabelSetId,
    pub(super) values: Vec<i64>,
}

impl<'a> ColumnPlan<'a> {
    /// That of the file which the profile came from, if it still has all of that file's types.
    pub(super) fn new(profile: &'a Profile) -> Self {
        let header = &profile.pprof_header;
        let is_held = |sample_type: &SampleType| profile.series_of(sample_type).is_some();
        let index_of = |columns: &[DeclaredType], sample_type: &SampleType| {
            columns.iter().position(|column| column.sample_type == *sample_type)
        };
        let types = || profile.all_series().iter().map(Series::sample_type);
        let mut others = header.columns.iter().filter(|it| it.sample_type != SampleType::SAMPLES);
        let is_whole = others.all(|column| is_held(&column.sample_type))
            && types().all(|sample_type| index_of(&header.columns, sample_type).is_some());
        let columns = if is_whole { header.columns.clone() } else { own_columns(profile) };
        let column_indexes: Vec<_> = types().filter_map(|it| index_of(&columns, it)).collect();
        let counts =
            index_of(&columns, &SampleType::SAMPLES).filter(|at| !column_indexes.contains(at));

        let is_of_a_dropped_type = |period: &Period| {
            let mut columns = header.columns.iter();
            columns.any(|it| it.spelled == period.spelled && !is_held(&it.sample_type))
        };
        let declared = header.period.clone().filter(|it| is_whole || !is_of_a_dropped_type(it));
        let (shown, measure) = (&columns[column_indexes[0]], profile.measure());
        let period = declared.unwrap_or_else(|| Period {
            spelled: shown.spelled.clone(),
            value: measure.period.map_or(0, |period| measure.rounded(period) / shown.factor),
        });
        Self { profile, columns, column_indexes, counts, period }
    }

    pub(super) fn column_of(&self, series: usize) -> &DeclaredType {
        &self.columns[self.column_indexes[series]]
    }

    /// Whether a row can have values of several types. With a column of counts it cannot, since
    /// each series has counts of its own.
    pub(super) fn shares_rows(&self) -> bool {
        self.counts.is_none() && self.column_indexes.len() > 1
    }

    pub(super) fn rows(&self) -> Box<dyn Iterator<Item = Row> + '_> {
        let series = self.profile.all_series().iter().enumerate();
        let samples = series.flat_map(|(at, series)| series.samples().map(move |it| (at, it)));
        if !self.shares_rows() {
            return Box::new(samples.map(|(series, sample)| {
                let mut row = self.empty_row(sample);
                self.fill(&mut row, series, sample);
                row
            }));
        }
        let (mut rows, mut known) = (Vec::new(), HashMap::default());
        for (series, sample) in samples {
            let at = *known.entry((sample.stack, sample.labels)).or_insert_with(|| {
                rows.push(self.empty_row(sample));
                rows.len() - 1
            });
            self.fill(&mut rows[at], series, sample);
        }
        Box::new(rows.into_iter())
    }

    fn empty_row(&self, sample: Sample) -> Row {
        Row { stack: sample.stack, labels: sample.labels, values: vec![0; self.columns.len()] }
    }

    fn fill(&self, row: &mut Row, series: usize, sample: Sample) {
        let measure = &self.profile.all_series()[series].measure;
        let value = measure.rounded(measure.mean(sample.cost.value));
        row.values[self.column_indexes[series]] = signed(value / self.column_of(series).factor);
        if let Some(counts) = self.counts {
            row.values[counts] = signed(sample.cost.count);
        }
    }
}

/// The counts, and then each series.
fn own_columns(profile: &Profile) -> Vec<DeclaredType> {
    let types = || profile.all_series().iter().map(Series::sample_type);
    let column = |sample_type: &SampleType| {
        // A folder may also hold another tool's files that have this name.
        let known = sample_type.pprof_name().filter(|&name| types().all(|it| it.name != name));
        DeclaredType::named(known.unwrap_or(&sample_type.name), sample_type)
    };
    let others = types().filter(|&sample_type| *sample_type != SampleType::SAMPLES);
    let mut columns = Vec::from_iter([&SampleType::SAMPLES].into_iter().chain(others).map(column));
    // Go's compiler takes whichever of `samples` and `cpu` comes first, and the counts of waits or
    // allocations would bury its hot calls.
    if columns.len() > 2 && columns[1].sample_type == SampleType::CPU {
        columns.swap(0, 1);
    }
    columns
}

pub(super) fn signed(value: u64) -> i64 {
    i64::try_from(value).unwrap_or(i64::MAX)
}
