//! Cleans a batch of JSON logs for each line of input. `compile` compiles its pattern for each
//! batch, and `two` copies each record and formats it twice.

use std::hint::black_box;

use regex::Regex;
use serde_json::{Value, json};

const SECRET: &str = r"[a-z0-9.]+@[a-z]+\.[a-z]{2,6}|token=\w+";

#[inline(never)]
fn decode(lines: &[String]) -> Vec<Value> {
    lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[inline(never)]
fn redact(records: &mut [Value], compiled: Option<&Regex>) {
    for batch in records.chunks_mut(400) {
        let pattern = compiled.cloned().unwrap_or_else(|| Regex::new(SECRET).unwrap());
        for record in batch {
            record["text"] = pattern.replace_all(record["text"].as_str().unwrap(), "*").into();
        }
    }
}

#[inline(never)]
fn count_errors(records: &[Value], copies: usize) -> usize {
    for record in records {
        (0..copies).for_each(|_| drop(black_box(record.clone())));
    }
    records.iter().filter(|record| record["status"].as_u64() >= Some(500)).count()
}

#[inline(never)]
fn encode(records: &[Value], times: usize) {
    for record in records {
        (0..times).for_each(|_| drop(black_box(serde_json::to_string_pretty(record))));
    }
}

fn main() {
    let variant = std::env::args().nth(1).unwrap();
    let line = |at: u32| {
        let text = format!("user{at}@example.org opened /orders/{at}?token=a{at} from the app");
        json!({ "status": 200 + at % 4 * 100, "text": text, "tags": ["web", "eu"], "ms": f64::from(at) / 7.0 })
    };
    let lines: Vec<_> = (0..1600).map(|at| line(at).to_string()).collect();
    let pattern = Regex::new(SECRET).unwrap();
    let extra = if variant == "two" { 2 } else { 0 };
    for _ in std::io::stdin().lines() {
        let mut records = decode(&lines);
        redact(&mut records, (variant != "compile").then_some(&pattern));
        black_box(count_errors(&records, extra));
        encode(&records, 1 + extra);
    }
}
