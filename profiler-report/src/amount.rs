//! Costs and shares as people read them.

use profiler_model::{Aggregation, Profile, SampleType, TimeKind, Unit};
use serde::Serializer;

const PERCENT: &str = "percent";

/// The type of shares of a total.
pub(crate) fn percent() -> SampleType {
    let unit = Unit::Other(PERCENT.to_owned());
    SampleType { name: "share".into(), unit, aggregation: Aggregation::Sum }
}

/// `418 ms`, `1.50 MiB`, `26,074,728 Ir`.
pub fn with_unit(value: f64, sample_type: &SampleType) -> String {
    match (&sample_type.unit, sample_type.unit_word()) {
        (Unit::Nanoseconds, _) => time(value),
        (Unit::Bytes, _) => bytes(value),
        (_, "samples") if value == 1.0 => "1 sample".to_owned(),
        (_, PERCENT) => format!("{value:.2}%"),
        (_, word) => format!("{} {word}", number(value)),
    }
}

/// A cost for a first line, which names the type unless that is CPU time: `1.50 MiB of inuse_space`.
pub(crate) fn with_type(value: f64, sample_type: &SampleType) -> String {
    let cost = with_unit(value, sample_type);
    match TimeKind::of(sample_type) {
        Some(TimeKind::OffCpu) => format!("{cost} of waiting"),
        Some(TimeKind::Wall) => format!("{cost} of running and waiting"),
        _ if sample_type.is_of_heap() || *sample_type == SampleType::RESIDENT => {
            format!("{cost} {}", sample_type.name)
        }
        _ if sample_type.is_cpu_time() || sample_type.unit == Unit::Count => cost,
        _ => format!("{cost} of {}", sample_type.name),
    }
}

/// Whether it is what a reader takes a profile to measure when nothing else is said.
pub(crate) fn is_plain(sample_type: &SampleType) -> bool {
    sample_type.is_cpu_time() || *sample_type == SampleType::SAMPLES
}

/// A cost for a column of a table. A unit that is a word is named above it.
pub(crate) fn bare(value: f64, sample_type: &SampleType) -> String {
    let is_scaled = matches!(sample_type.unit, Unit::Nanoseconds | Unit::Bytes);
    if is_scaled || sample_type.unit_word() == PERCENT {
        with_unit(value, sample_type)
    } else {
        number(value)
    }
}

pub(crate) fn signed(value: f64, sample_type: &SampleType) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, bare(value, sample_type))
}

/// A value rounded up to two digits, for a limit that is only roughly known.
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
    let (measure, total) = (profile.measure(), profile.total());
    let sample_type = &measure.sample_type;
    let cost = with_type(total.value as f64 * measure.scale(), sample_type);
    let has_waits = matches!(TimeKind::of(sample_type), Some(TimeKind::OffCpu | TimeKind::Wall));
    if has_waits
        || measure.exact
        || sample_type.is_resident()
        || sample_type.unit_word() == "samples"
    {
        format!("Total {cost}")
    } else {
        let noun = if sample_type.is_memory() { "sampled block" } else { "sample" };
        format!("Total {cost} in {}", counted(total.count, noun))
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

/// The fields `unit` and `sample_type`, to be flattened into a report.
pub(crate) fn json_type<S: Serializer>(sample_type: &SampleType, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map([("unit", sample_type.unit_word()), ("sample_type", &sample_type.name)])
}

/// `512 B`, `1.50 MiB`.
pub fn bytes(count: f64) -> String {
    let (mut size, mut name) = (count, "B");
    for larger in ["KiB", "MiB", "GiB", "TiB"] {
        if size.abs() < 1023.5 {
            break;
        }
        size /= 1024.0;
        name = larger;
    }
    format!("{} {name}", if name == "B" { number(size) } else { three_digits(size) })
}

/// `+1.50 MiB`.
pub fn signed_bytes(count: f64) -> String {
    signed(count, &SampleType::RESIDENT)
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
        assert_eq!(with_unit(418_400_000.0, &SampleType::CPU), "418 ms");
        assert_eq!(with_unit(999_900_000.0, &SampleType::CPU), "1.00 s");
        assert_eq!(with_unit(-12_340.0, &SampleType::CPU), "-12.3 us");
        assert_eq!(with_unit(26_074_728.0, &SampleType::event("Ir")), "26,074,728 Ir");
        assert_eq!(number(-123_456.0), "-123,456");
        assert_eq!(number(0.012_34), "0.0123");
    }

    #[test]
    fn bytes_go_by_powers_of_1024() {
        let printed = [0.0, 1023.0, 1024.0, -1_572_864.0, 1_073_741_000.0].map(bytes);
        assert_eq!(printed, ["0 B", "1,023 B", "1.00 KiB", "-1.50 MiB", "1.00 GiB"]);
    }
}
