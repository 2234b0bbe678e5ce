//! The body of a successful answer.

use std::collections::BTreeMap;

use profiler_report::without_generics;
use serde::Serialize;
use serde_json::Value;

use super::failure::Result;

pub(super) struct Reply {
    pub(super) body: Vec<u8>,
    /// The name to save the body under. Without one, the body is JSON.
    pub(super) file_name: Option<String>,
}

impl Reply {
    pub(super) fn json(value: &impl Serialize) -> Result<Self> {
        Ok(Self { body: serde_json::to_vec(value)?, file_name: None })
    }

    /// A report as `--format json` prints it, with more fields.
    pub(super) fn report(report: &impl Serialize, more: Value) -> Result<Self> {
        #[derive(Serialize)]
        struct Joined<'a, R> {
            #[serde(flatten)]
            report: &'a R,
            #[serde(flatten)]
            more: Value,
        }
        Self::json(&Joined { report, more })
    }
}

/// The short form of each name that has one, by the whole name.
pub(super) fn short_names<'a>(
    names: impl IntoIterator<Item = &'a String>,
) -> BTreeMap<&'a str, String> {
    let pairs = names.into_iter().map(|name| (name.as_str(), without_generics(name).into_owned()));
    pairs.filter(|(name, short)| name != short).collect()
}
