//! Costs and shares as people read them.

use profiler_model::{Profile, TimeKind, Unit};
use serde::Serializer;

/// The name of the unit of shares.
pub(crate) const PERCENT: &str = "percent";

/// `418 ms`, `2.02 s`, `26,074,728 Ir`.
pub(crate) fn with_unit(value: f64, unit: &Unit) -> String {
    match unit {
        Unit::Nanoseconds => time(value),
        Unit::Samples if value == 1.0 => "1 sample".to_owned(),
        Unit::Other(name) if name == PERCENT => format!("{value:.2}%"),
        _ => format!("{} {}", number(value), unit.name()),
    }
}

/// For a column of a table, whose unit, unless it is time, is named above it.
pub(crate) fn bare(value: f64, unit: &Unit) -> String {
    if *unit == Unit::Nanoseconds || unit.name() == PERCENT {
        with_unit(value, unit)
    } else {
        number(value)
    }
}

pub(crate) fn signed(value: f64, unit: &Unit) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, bare(value, unit))
}

/// To two digits, for a limit that is only roughly known.
pub(crate) fn rounded_up(value: f64) -> f64 {
    let step = 10f64.powf(value.log10().floor() - 1.0);
    if value > 0.0 { (value / step).ceil() * step } else { 0.0 }
}

/// `12.3%`.
pub(crate) fn share(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

/// A relative change in percent, without the sign for it: `+20`, `-0.4`.
pub(crate) fn change(fraction: f64) -> String {
    let percent = 100.0 * fraction;
    match percent.abs() {
        0.0 => "0".to_owned(),
        ..0.095 => format!("{percent:+.2}"),
        ..2.95 => format!("{percent:+.1}"),
        _ => format!("{percent:+.0}"),
    }
}

/// `Total 2.02 s in 196 samples`.
pub(crate) fn total(profile: &Profile) -> String {
    let (meta, total) = (&profile.meta, profile.total());
    let cost = with_unit(total.value as f64 * meta.resolution(), &meta.unit);
    match meta.kind {
        TimeKind::OffCpu => format!("Total {cost} of waiting"),
        TimeKind::Wall => format!("Total {cost} of running and waiting"),
        _ if meta.exact || meta.unit == Unit::Samples => format!("Total {cost}"),
        _ => format!("Total {cost} in {}", counted(total.count, "sample")),
    }
}

/// A cost in JSON, where a whole number has no `.0`.
pub(crate) fn json<S: Serializer>(value: &f64, to: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 && value.abs() < 9e18 {
        to.serialize_i64(*value as i64)
    } else {
        to.serialize_f64(*value)
    }
}

pub(crate) fn json_unit<S: Serializer>(unit: &Unit, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(unit.name())
}

/// `418 ms`, `2.02 s`.
pub fn time(nanoseconds: f64) -> String {
    let steps = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    let step = steps.into_iter().find(|(size, _)| nanoseconds.abs() >= size * 0.9995);
    let (size, name) = step.unwrap_or((1.0, "ns"));
    if nanoseconds == 0.0 {
        "0".to_owned()
    } else {
        format!("{} {name}", three_digits(nanoseconds / size))
    }
}

/// Whole numbers in full, others to three digits.
pub fn number(value: f64) -> String {
    if value.fract() == 0.0 { grouped(value) } else { three_digits(value) }
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        99.95.. => grouped(value),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        small => format!("{value:.*}", (2.0 - small.log10().floor()).clamp(3.0, 9.0) as usize),
    }
}

fn grouped(value: f64) -> String {
    let mut text = format!("{:.0}", value.abs());
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    if value < 0.0 { format!("-{text}") } else { text }
}

/// `3 runs`, `1 run`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as f64), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_digits_and_counts_have_all() {
        assert_eq!(with_unit(418_400_000.0, &Unit::Nanoseconds), "418 ms");
        assert_eq!(with_unit(999_900_000.0, &Unit::Nanoseconds), "1.00 s");
        assert_eq!(with_unit(-12_340.0, &Unit::Nanoseconds), "-12.3 us");
        assert_eq!(with_unit(26_074_728.0, &Unit::Other("Ir".into())), "26,074,728 Ir");
        assert_eq!(number(-123_456.0), "-123,456");
        assert_eq!(number(0.012_34), "0.0123");
    }
}
