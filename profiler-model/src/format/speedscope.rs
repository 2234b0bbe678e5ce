//! Writes speedscope's JSON: a sampled profile for each thread, in order of time; or without
//! times, one for each process name.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use crate::{Profile, StackId, Table, Track, Unit, label};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Sampled<'a> {
    r#type: &'a str,
    name: String,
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

    let sampled = |name: String, samples: Vec<(StackId, u64)>| {
        let mut sampled = Sampled { r#type: "sampled", name, unit, ..Sampled::default() };
        for run in samples.chunk_by(|a, b| a.0 == b.0) {
            let frames = profile.frames_from_leaf(run[0].0);
            let mut stack: Vec<u32> = frames.map(|id| function_of[id.index()]).collect();
            stack.reverse();
            let values = run.iter().map(|&(_, value)| measure.mean(value) as f64);
            let weight = values.sum::<f64>() * measure.resolution();
            sampled.samples.push(stack);
            sampled.weights.push(weight);
            sampled.end_value += weight;
        }
        sampled
    };

    let mut profiles: Vec<_> = if profile.is_timed() {
        let of_thread = |track: Track| {
            let own = track.events().filter(|event| event.series == Default::default());
            let name = match track.thread {
                thread if thread == track.process => format!("{thread} {}", track.tid),
                thread => format!("{}: {thread} {}", track.process, track.tid),
            };
            sampled(name, own.map(|event| (event.stack, event.weight)).collect())
        };
        profile.tracks().into_iter().map(of_thread).collect()
    } else {
        let mut processes = BTreeMap::<_, Vec<_>>::new();
        for sample in profile.samples() {
            let name = profile.label(sample.labels, label::COMM).unwrap_or(title);
            processes.entry(name).or_default().push((sample.stack, sample.cost.value));
        }
        processes.into_iter().map(|(name, samples)| sampled(name.to_owned(), samples)).collect()
    };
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
