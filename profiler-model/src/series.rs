//! The samples of one type: a cost for each distinct stack and label set.

use std::iter::Sum;
use std::ops::AddAssign;

use crate::sample_type::{Aggregation, SampleType};
use crate::table::{LabelSetId, StackId, Table};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How many samples stand behind `value`. 0 for a total that was not sampled.
    pub count: u64,
    /// In the unit of the series.
    pub value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub stack: StackId,
    pub labels: LabelSetId,
    pub cost: Cost,
}

/// How a series was measured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measure {
    pub sample_type: SampleType,
    /// The nominal value of one sample; none when unknown or mixed.
    pub period: Option<u64>,
    /// Whether every event was counted, as by cachegrind, so that there is no sampling error.
    pub exact: bool,
    /// How many of a value's digits are decimals. Above 0 only for files with fractional counts.
    pub decimals: u8,
    /// For a level, how many readings the values are the sums of. Sums stay exact however often
    /// they are merged; [`Series::average`] makes them the level.
    pub readings: u64,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub measure: Measure,
    keys: Table<(StackId, LabelSetId)>,
    costs: Vec<Cost>,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.value = self.value.saturating_add(other.value);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut total = Self::default();
        costs.for_each(|cost| total += cost);
        total
    }
}

impl From<SampleType> for Measure {
    fn from(sample_type: SampleType) -> Self {
        Self { sample_type, period: None, exact: false, decimals: 0, readings: 1 }
    }
}

impl Measure {
    /// What a value of 1 amounts to in the unit.
    pub fn resolution(&self) -> f64 {
        10f64.powi(-i32::from(self.decimals))
    }

    /// What a value of 1 adds to a report: the resolution, and for a level its part of the mean.
    pub fn scale(&self) -> f64 {
        self.resolution() / self.readings.max(1) as f64
    }

    /// A value without its decimals, for formats that hold whole numbers.
    pub(crate) fn rounded(&self, value: u64) -> u64 {
        let one = 10u64.saturating_pow(self.decimals.into());
        value.saturating_add(one / 2) / one
    }

    /// The level of which `sum` adds up the readings. Other values stay as they are.
    pub fn mean(&self, sum: u64) -> u64 {
        sum.saturating_add(self.readings / 2) / self.readings.max(1)
    }

    /// Takes in another stretch of time, of the same type and with the same decimals.
    pub fn merge(&mut self, other: &Self) {
        self.period = self.period.filter(|&period| Some(period) == other.period);
        self.exact &= other.exact;
        if self.sample_type.aggregation == Aggregation::Level {
            self.readings = self.readings.saturating_add(other.readings);
        }
    }
}

impl Series {
    pub(crate) fn new(measure: Measure) -> Self {
        Self { measure, keys: Table::default(), costs: Vec::new() }
    }

    pub fn sample_type(&self) -> &SampleType {
        &self.measure.sample_type
    }

    pub(crate) fn add(&mut self, stack: StackId, labels: LabelSetId, cost: Cost) {
        let at = self.keys.intern(&(stack, labels), Clone::clone) as usize;
        match self.costs.get_mut(at) {
            Some(sum) => {
                sum.count = sum.count.saturating_add(cost.count);
                self.measure.sample_type.aggregation.combine(&mut sum.value, cost.value);
            }
            None => self.costs.push(cost),
        }
    }

    /// One sample for each distinct stack and label set.
    pub fn samples(&self) -> impl ExactSizeIterator<Item = Sample> + Clone {
        let keys = self.keys.values().iter();
        keys.zip(&self.costs).map(|(&(stack, labels), &cost)| Sample { stack, labels, cost })
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(StackId) -> bool) {
        let all = std::mem::replace(self, Self::new(self.measure.clone()));
        let kept = all.samples().filter(|sample| keep(sample.stack));
        self.reserve(kept.clone().count());
        kept.for_each(|sample| self.add(sample.stack, sample.labels, sample.cost));
    }

    /// Makes room for so many more samples.
    pub fn reserve(&mut self, more: usize) {
        self.keys.reserve(more);
        self.costs.reserve(more);
    }

    pub fn is_empty(&self) -> bool {
        self.costs.is_empty()
    }

    pub fn total(&self) -> Cost {
        self.costs.iter().copied().sum()
    }

    pub(crate) fn costs_mut(&mut self) -> &mut [Cost] {
        &mut self.costs
    }

    /// Gives values at least this many decimals.
    pub fn widen_decimals(&mut self, decimals: u8) {
        let more = decimals.saturating_sub(self.measure.decimals);
        let factor = 10u64.saturating_pow(more.into());
        for cost in &mut self.costs {
            cost.value = cost.value.saturating_mul(factor);
        }
        self.measure.period = self.measure.period.map(|period| period.saturating_mul(factor));
        self.measure.decimals += more;
    }

    /// Turns the sums of several readings of a level into their mean.
    pub fn average(&mut self) {
        if self.measure.readings > 1 {
            for cost in &mut self.costs {
                cost.value = self.measure.mean(cost.value);
            }
        }
        self.measure.readings = 1;
    }
}
