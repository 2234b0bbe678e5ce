//! The values of the column `samples.kind`, which says what a row holds. Readers ask for the kinds
//! that they know, so a new kind needs no new schema.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use profiler_model::{Aggregation, SampleType};

use super::sql::{list, text};

/// A window itself: its duration, the labels that all its samples have, and its losses.
pub(super) const WINDOW: &str = "window";
/// The processes that a window covers. `label_set` is the PID namespace; `total_count` is 1 for
/// every process, and else `stack_ids` has the PIDs.
pub(super) const COVERAGE: &str = "coverage";
/// Says that a window has a series, even an empty one, and how it was measured. The row's one label
/// value is the kind of the series' samples. Every window has the CPU series, without such a row.
pub(super) const SERIES: &str = "series";
/// A restart or a new build, as its labels say.
pub(super) const MARK: &str = "mark";

/// The key of the number of readings, among the counts of a level's rows.
pub(super) const READINGS: &str = "readings";
/// The key of the machine's boot ID, among the counts of a `COVERAGE` row.
pub(super) const BOOT: &str = "boot";
/// The key that marks a series without sampling error, among the counts of its `SERIES` row.
pub(super) const EXACT: &str = "exact";

/// The types of schema 1. The kind of any other is `NAME/UNIT/AGGREGATION`.
pub(super) const TIME_TYPES: [(&str, SampleType); 3] =
    [("cpu", SampleType::CPU), ("wait", SampleType::OFF_CPU), ("scheduler", SampleType::SCHEDULER)];

const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

/// The kind of the rows that hold samples of this type.
pub(super) fn kind_of(sample_type: &SampleType) -> String {
    if let Some((kind, _)) = TIME_TYPES.iter().find(|(_, known)| known == sample_type) {
        return (*kind).to_owned();
    }
    let [name, unit] =
        [&sample_type.name, sample_type.unit.name()].map(|it| utf8_percent_encode(it, ESCAPED));
    let aggregation = match sample_type.aggregation {
        Aggregation::Sum => "sum",
        Aggregation::Level => "level",
        Aggregation::Peak => "max",
    };
    format!("{name}/{unit}/{aggregation}")
}

/// None for rows that hold no samples, or whose values add up in a way that is not known here.
pub(super) fn type_of(kind: &str) -> Option<SampleType> {
    if let Some((_, sample_type)) = TIME_TYPES.iter().find(|(known, _)| *known == kind) {
        return Some(sample_type.clone());
    }
    let [name, unit, aggregation] = kind.split('/').collect::<Vec<_>>()[..] else { return None };
    let [name, unit] = [name, unit].map(|it| percent_decode_str(it).decode_utf8_lossy());
    let aggregation = serde_json::from_value(aggregation.into()).ok()?;
    Some(SampleType { name: name.into_owned().into(), unit: unit.into_owned().into(), aggregation })
}

/// The condition that a row holds samples of one of these types.
pub(super) fn holds_samples_of<'a>(types: impl IntoIterator<Item = &'a SampleType>) -> String {
    // ClickHouse 18 takes plain literals alone in a list, and uses its index for nothing else.
    let literal = |sample_type| {
        let kind = kind_of(sample_type);
        let escape = |byte: u8| match byte {
            b'a'..=b'z' | b'_' | b'/' => char::from(byte).to_string(),
            _ => format!("\\x{byte:02x}"),
        };
        format!("'{}'", kind.bytes().map(escape).collect::<String>())
    };
    format!("kind IN ({})", list(types.into_iter().map(literal)))
}

/// The condition that a row holds samples of one of these types, or says that its window has one.
pub(super) fn tells_of(types: &[SampleType]) -> String {
    let kinds = list(types.iter().map(|sample_type| text(&kind_of(sample_type))));
    format!("{} OR kind = '{SERIES}' AND has([{kinds}], label_values[1])", holds_samples_of(types))
}
