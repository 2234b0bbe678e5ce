//! Writes cachegrind's format: self cost by file, function and line.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::words::{NO_NAME, SAMPLED_MARK, TYPE_MARK, type_of_event};
use crate::format::printable;
use crate::{Profile, TimeKind};

pub fn write_cachegrind(profile: &Profile, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let known = |id| Some(profile.string(id).trim()).filter(|s| !s.is_empty()).unwrap_or(NO_NAME);
    let mut functions = BTreeMap::<_, BTreeMap<u32, u64>>::new();
    for sample in profile.samples() {
        let leaf = profile.frames_from_leaf(sample.stack).next();
        let frame = leaf.map(|id| profile.frame(id)).unwrap_or_default();
        let function = profile.function_by_id(frame.function);
        let lines = functions.entry((known(function.file), known(function.name))).or_default();
        let sum = lines.entry(frame.line).or_default();
        *sum = sum.saturating_add(sample.cost.value);
    }

    let (measure, total) = (profile.measure(), profile.total());
    let sample_type = &measure.sample_type;
    let is_our_time = TimeKind::of(sample_type).is_some();
    let event = if is_our_time { sample_type.unit_word() } else { &sample_type.name };
    let event = printable(event).replace(' ', "_");
    writeln!(out, "desc: Written by profilerd")?;
    if !measure.exact {
        writeln!(
            out,
            "{SAMPLED_MARK} {}",
            (measure.rounded(total.value) / total.count.max(1)).max(1)
        )?;
    }
    if type_of_event(&event) != *sample_type {
        writeln!(out, "{TYPE_MARK} {}", serde_json::to_string(sample_type)?)?;
    }
    writeln!(out, "cmd: {}", printable(title))?;
    writeln!(out, "events: {event}")?;
    let mut summary = 0u64;
    for ((file, function), lines) in functions {
        writeln!(out, "fl={}\nfn={}", printable(file), printable(function))?;
        for (line, value) in lines {
            let value = measure.rounded(measure.mean(value));
            summary = summary.saturating_add(value);
            writeln!(out, "{line} {value}")?;
        }
    }
    writeln!(out, "summary: {summary}")
}
