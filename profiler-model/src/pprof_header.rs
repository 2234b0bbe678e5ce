//! What a pprof file declares beside its samples. It is kept so that an export declares the same.

use std::collections::BTreeMap;

use crate::sample_type::SampleType;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PprofHeader {
    /// In the file's order.
    pub(crate) columns: Vec<DeclaredType>,
    pub(crate) period: Option<Period>,
    /// The keys of the labels whose values are numbers, each with its unit, which may be empty.
    pub(crate) numeric_labels: BTreeMap<String, String>,
}

/// A name and a unit, as the file spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ValueType {
    pub(crate) name: String,
    pub(crate) unit: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DeclaredType {
    pub(crate) spelled: ValueType,
    pub(crate) sample_type: SampleType,
    /// What turns a value of the file into the unit of `sample_type`.
    pub(crate) factor: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Period {
    pub(crate) spelled: ValueType,
    pub(crate) value: u64,
}

impl DeclaredType {
    pub(crate) fn named(name: &str, sample_type: &SampleType) -> Self {
        let spelled = ValueType { name: name.to_owned(), unit: sample_type.unit.name().to_owned() };
        Self { spelled, sample_type: sample_type.clone(), factor: 1 }
    }
}

impl PprofHeader {
    /// Keeps the columns and the period only if both headers agree on them.
    pub(crate) fn merge(&mut self, other: &Self) {
        if self.columns != other.columns {
            self.columns.clear();
        }
        if self.period != other.period {
            self.period = None;
        }
        for (key, unit) in &other.numeric_labels {
            self.numeric_labels.entry(key.clone()).or_insert_with(|| unit.clone());
        }
    }
}
