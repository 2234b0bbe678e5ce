//! A deploy as the labels of a row: those of its service, and its own fields as `mark.NAME`.

use profiler_model::{Deploy, Labels};
use profiler_store::time::nanoseconds;
use profiler_store::{Selection, Source};
use serde_json::{Map, Value};

use super::client::Client;
use super::keys::{day_of, recorder_key};
use super::kinds::MARK;
use super::sql::date;
use crate::error::Result;

const PREFIX: &str = "mark.";
/// The newest are kept.
const MOST_MARKS: usize = 200_000;

pub(super) fn labels_of(deploy: &Deploy) -> Labels {
    let fields = serde_json::to_value(deploy).unwrap_or_default();
    let own = fields.as_object().into_iter().flatten();
    let own = own.filter_map(|(name, it)| Some((format!("{PREFIX}{name}"), it.as_str()?.into())));
    deploy.labels.clone().into_iter().chain(own).collect()
}

/// None for a kind that is not known here.
fn from_labels((keys, values): (Vec<String>, Vec<String>)) -> Option<Deploy> {
    let (mut fields, mut labels) = (Map::new(), Map::new());
    for (key, value) in keys.into_iter().zip(values) {
        match key.strip_prefix(PREFIX) {
            Some(name) => fields.insert(name.to_owned(), value.into()),
            None => labels.insert(key, value.into()),
        };
    }
    fields.insert("labels".to_owned(), labels.into());
    serde_json::from_value(Value::Object(fields)).ok()
}

/// From the selection's first day to the day after its last, since a deploy may be noticed late.
pub(super) fn read(client: &Client, selection: &Selection) -> Result<Vec<Deploy>> {
    let mut condition = format!("kind = '{MARK}'");
    if let Source::Recording(recording) = &selection.source {
        condition += &format!(" AND recorder = {}", recorder_key(recording));
    }
    if let Some(range) = selection.range() {
        let [first, last] = [range.start, range.end].map(|time| day_of(nanoseconds(time)));
        condition += &format!(" AND day BETWEEN {} AND {}", date(first), date(last + 1));
    }
    let rows = client.select(&format!(
        "SELECT label_keys, label_values FROM samples WHERE {condition}
         ORDER BY time DESC LIMIT {MOST_MARKS}"
    ))?;
    Ok(rows.into_iter().filter_map(from_labels).collect())
}
