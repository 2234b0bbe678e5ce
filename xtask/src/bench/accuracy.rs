//! How near the reports come to answers that are known, on a machine that does nothing else.

use anyhow::Result;
use profiler_tests::FRAME_POINTERS;
use profiler_tests::accuracy::{Bottleneck, ShortWaits, Sleeper, periodic_share};

use super::context::Bench;
use super::measure::median;
use super::table;

const ROUNDS: usize = 5;

/// The sampler's and the workload's frequency, and the milliseconds to run.
const PERIODIC: [(u32, u32, u32); 4] =
    [(97, 100, 2000), (97, 97, 4200), (100, 100, 4100), (1000, 1000, 1200)];

const BOTTLENECKS: [Bottleneck; 8] = [
    Bottleneck::SERIAL,
    Bottleneck::POOL,
    Bottleneck::LOCK,
    Bottleneck::UNEVEN_THREADS,
    Bottleneck::UNEVEN_PROCESSES,
    Bottleneck::SPINNER,
    Bottleneck::SLEEPER,
    Bottleneck::ONE_CPU,
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    // The reports come from the profctl beside profilerd.
    bench.binary("profctl")?;
    let lab = bench.lab()?;
    for source in ["periodic.c", "scale.c", "waits.c"] {
        lab.build(source, FRAME_POINTERS);
    }
    println!("Medians of {ROUNDS} runs, with the least and the greatest.\n");
    table::header(&["Figure", "Known", "Recorded", "Range", "Target"]);

    for (sampler, workload, milliseconds) in PERIODIC {
        let shares = rounds(|| periodic_share(&lab, sampler, workload, milliseconds).recorded);
        let figure =
            format!("A tenth of each period at {workload} Hz, sampled at {sampler} Hz, in %");
        row(&figure, shares, 10.0, 3.0);
    }
    for flags in ["--window 10s", "--window 100ms", "--sampler perf"] {
        let runs = rounds(|| Sleeper::record(&lab, flags, 400));
        let running = runs.map(|run| run.running.ratio());
        row(&format!("Running time, of getrusage's, {flags}"), running, 1.0, 0.02);
        let asleep = runs
            .map(|run| 100.0 * run.asleep.recorded / (run.asleep.recorded + run.running.recorded));
        row(&format!("A sleeper's time asleep, in %, {flags}"), asleep, 60.0, 3.0);
    }
    let runs = rounds(|| ShortWaits::record(&lab, 1500));
    row("Short waits, of the measured", runs.map(|run| run.microseconds.ratio()), 1.0, 0.03);
    let errors = runs.map(|run| run.share_of_shorter.difference());
    row("Short waits: error of one stack's share", errors, 0.0, 0.04);

    for bottleneck @ Bottleneck { command, loss, size, .. } in BOTTLENECKS {
        let runs = rounds(|| bottleneck.record(&lab, 300));
        row(&format!("`{command}`: the loss `{loss}`"), runs.map(|run| run.loss), size, 0.1);
        let speedups = runs.map(|run| run.speedup.recorded);
        row(&format!("`{command}`: the speedup"), speedups, 2.0 - size, 0.1);
    }
    println!();
    Ok(())
}

fn rounds<T>(run: impl Fn() -> T) -> [T; ROUNDS] {
    std::array::from_fn(|_| run())
}

fn row(figure: &str, mut values: [f64; ROUNDS], known: f64, tolerance: f64) {
    values.sort_by(f64::total_cmp);
    let [least, .., greatest] = values;
    let middle = median(values);
    table::row(&[
        figure,
        &format!("{known:.3}"),
        &format!("{middle:.3}"),
        &format!("{least:.3} to {greatest:.3}"),
        &table::verdict(&format!("within {tolerance}"), (middle - known).abs() <= tolerance),
    ]);
}
