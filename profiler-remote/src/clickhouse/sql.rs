//! Values as SQL.

use std::fmt::Display;

/// Any text as an expression. In hexadecimal, nothing of it can be taken for SQL.
pub(super) fn text(value: &str) -> String {
    format!("unhex('{}')", hex::encode(value))
}

/// A `Date` as a literal.
pub(super) fn date(day: u16) -> String {
    let midnight = jiff::Timestamp::from_second(i64::from(day) * 24 * 3600).unwrap_or_default();
    midnight.strftime("'%F'").to_string()
}

/// The right side of an `IN`. ClickHouse 18 reads this twice as quickly as a plain list.
pub(super) fn set(keys: impl IntoIterator<Item = u64>) -> String {
    format!("(SELECT toUInt64(arrayJoin([{}])))", list(keys))
}

pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

pub(super) fn any_of(conditions: &[String]) -> String {
    format!("({})", conditions.join(" OR "))
}

/// The value of a row's label; empty where it has none.
pub(super) fn label_value(key: &str) -> String {
    format!("label_values[indexOf(label_keys, {})]", text(key))
}
