//! Writes speedscope's JSON: one sampled profile for each process name.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::{Profile, Table, Unit, label};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Sampled<'a> {
    r#type: &'a str,
    name: &'a str,
    unit: &'a str,
    start_value: f64,
    end_value: f64,
    samples: Vec<Vec<u32>>,
    weights: Vec<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    name: &'a str,
    exporter: &'a str,
    shared: serde_json::Value,
    profiles: Vec<Sampled<'a>>,
}

pub fn write(profile: &Profile, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut functions = Table::default();
    let function_of: Vec<u32> = profile
        .frame_ids()
        .map(|id| profile.function(id))
        .map(|function| functions.intern(&(function.name, function.file), Clone::clone))
        .collect();
    let measure = profile.measure();
    let unit = match &measure.sample_type.unit {
        known @ (Unit::Nanoseconds | Unit::Bytes) => known.name(),
        _ => "none",
    };

    let mut processes = BTreeMap::new();
    for sample in profile.samples() {
        let name = profile.label(sample.labels, label::COMM).unwrap_or(title);
        let process = processes.entry(name).or_insert_with(|| Sampled {
            r#type: "sampled",
            name,
            unit,
            ..Sampled::default()
        });
        let mut stack: Vec<u32> =
            profile.frames_from_leaf(sample.stack).map(|id| function_of[id.index()]).collect();
        stack.reverse();
        let weight = measure.mean(sample.cost.value) as f64 * measure.resolution();
        process.samples.push(stack);
        process.weights.push(weight);
        process.end_value += weight;
    }
    let mut profiles: Vec<_> = processes.into_values().collect();
    profiles.sort_by(|a, b| b.end_value.total_cmp(&a.end_value));

    let frames = functions.values().iter().map(|&(name, file)| match profile.string(file) {
        "" => json!({ "name": profile.string(name) }),
        file => json!({ "name": profile.string(name), "file": file }),
    });
    let file = File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        name: title,
        exporter: concat!("profilerd ", env!("CARGO_PKG_VERSION")),
        shared: json!({ "frames": frames.collect::<Vec<_>>() }),
        profiles,
    };
    Ok(serde_json::to_writer(out, &file)?)
}
