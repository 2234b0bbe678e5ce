//! Recordings with waits, and the files that are exported from them.

use std::time::Duration;

use profiler_model::{Cost, Importer, Profile, Run, Sample, SampleType};
use profiler_store::Kind;

use crate::scratch::Scratch;
use crate::store::{begin, window};

/// Adds the samples of `more` to the series of this type.
pub(crate) fn add_as(profile: &mut Profile, sample_type: SampleType, more: &Profile) {
    let is_sampled = sample_type != SampleType::SCHEDULER;
    let series = profile.intern_series(sample_type);
    let mut importer = Importer::new(more);
    for sample in more.samples() {
        let cost = if is_sampled { sample.cost } else { Cost { count: 0, ..sample.cost } };
        importer.add_to(profile, series, Sample { cost, ..sample });
    }
}

/// The recording `sweep`: 8 s of CPU time and 1 s of sleep, in 9 s with one thread and 5 s with two.
pub(crate) fn sweep(exit_status: Option<i32>) -> Scratch {
    crowded_sweep(exit_status, [0, 0])
}

/// Each run also waits for a CPU, for so many hundredths of a second.
fn crowded_sweep(exit_status: Option<i32>, queued: [u64; 2]) -> Scratch {
    let scratch = Scratch::new();
    let mut recorder = begin(&scratch, "sweep", Kind::Command);
    for (threads, wall, queued) in [("1", 900, queued[0]), ("2", 500, queued[1])] {
        let of_run = [("run", "1"), ("threads", threads)];
        let mut profile = window(0, 100, &of_run, &[("app", "work", 800)]);
        for (sample_type, labels, load) in [
            (SampleType::OFF_CPU, &[("wait", "sleep")][..], 100),
            (SampleType::SCHEDULER, &[("sched", "wall")], wall),
            (SampleType::SCHEDULER, &[("sched", "slots:waiting"), ("wait", "run_queue")], queued),
            (SampleType::SCHEDULER, &[("sched", "running"), ("pid", "7"), ("tid", "7")], 800),
        ] {
            let more = window(0, 100, &[&of_run, labels].concat(), &[("app", "nap", load)]);
            add_as(&mut profile, sample_type, &more);
        }
        let labels = of_run.map(|(key, value)| (key.into(), value.into())).into();
        let run = Run { labels, wall: Some(Duration::from_secs(10)), exit_status, failed: false };
        recorder.write_run_window(&run, &profile).unwrap();
        recorder.save_run(&run).unwrap();
    }
    recorder.finish().unwrap();
    scratch
}

#[test]
fn an_export_to_pprof_keeps_the_waits_and_shows_cpu_time_by_default() {
    let scratch = sweep(Some(0));
    scratch.text("export sweep -o all.pb.gz -o cpu.folded");
    for source in ["sweep", "all.pb.gz"] {
        let speedup = scratch.json(&format!("speedup {source}"));
        assert_eq!(speedup["runs"][1]["speedup"], 1.8);
        assert!(!speedup["notes"].to_string().contains("sum of"));
        assert_eq!(scratch.json(&format!("threads {source}"))["utilization"], 1.6);
        assert_eq!(scratch.json(&format!("top {source}"))["total"], 16_000_000_000u64);
        let waits = scratch.text(&format!("top {source} --kind off-cpu"));
        assert!(waits.starts_with("Total 2.00 s of waiting"), "{waits}");
    }
    assert!(scratch.text("top sweep").contains("This is the sum of 2 runs."));
    let shown = "cat cpu.folded; go tool pprof -top all.pb.gz | grep -o 'of .* total'";
    assert_eq!(scratch.shell(shown), "work 1600\nof 16s total\n");
    scratch.shell(
        "$PROFCTL export - -o again.pb.gz -o again.folded < all.pb.gz; cmp cpu.folded again.folded",
    );
    assert_eq!(scratch.json("speedup again.pb.gz")["has_baseline"], true);
}

#[test]
fn an_export_that_is_filtered_or_cut_short_claims_no_speedup() {
    let scratch = sweep(None);
    scratch.text("export sweep -o all.pb.gz");
    assert_eq!(scratch.json("speedup all.pb.gz")["has_baseline"], false);
    assert_eq!(scratch.json("diff all.pb.gz@threads=1 all.pb.gz@threads=2")["per"], "run");
    scratch.text("export sweep --ignore nap -o part.pb.gz");
    scratch.refuses("speedup part.pb.gz", "waiting was not recorded");
}

#[test]
fn cpu_time_and_waits_are_not_mixed_in_silence() {
    let scratch = sweep(Some(0));
    std::fs::create_dir(scratch.path("both")).unwrap();
    scratch.text("export sweep --kind cpu -o both/a.pb.gz");
    scratch.text("export sweep --kind off-cpu -o both/b.pb.gz");
    scratch.refuses("top both", "holds cpu/nanoseconds and both/b.pb.gz holds off_cpu/nanoseconds");
    scratch.refuses("diff both/a.pb.gz both/b.pb.gz", "measures off_cpu/nanoseconds");
    scratch.refuses("top both/a.pb.gz --kind wall", "does not say which time is waiting");
    scratch.refuses("top both/b.pb.gz --kind cpu", "it holds waits alone");
}

#[test]
fn a_speedup_says_when_the_machine_had_too_few_free_cpus() {
    let notes = |queued| {
        let notes = crowded_sweep(Some(0), queued).json("speedup sweep")["notes"].to_string();
        ["waited for a CPU 50% of its time", "At 2 threads, the run queue"]
            .map(|it| notes.contains(it))
    };
    assert_eq!(
        [[0, 0], [450, 450], [0, 200]].map(notes),
        [[false, false], [true, false], [false, true]]
    );
}

#[test]
fn a_program_that_only_waited_gets_the_flag_that_shows_it() {
    let scratch = Scratch::new();
    let mut recorder = begin(&scratch, "stuck", Kind::Attached);
    let mut profile = window(10, 100, &[], &[]);
    let waits = window(10, 100, &[("wait", "lock")], &[("app", "lock", 1000)]);
    add_as(&mut profile, SampleType::OFF_CPU, &waits);
    recorder.write_window(&profile).unwrap();
    recorder.finish().unwrap();
    scratch.text("export stuck -o stuck.pb.gz");
    for source in ["stuck", "stuck.pb.gz"] {
        scratch.refuses(&format!("top {source}"), "only waits; add --kind off-cpu");
        assert_eq!(scratch.json(&format!("callers {source} --kind off-cpu lock"))["self"], 1e10);
    }
}

#[test]
fn a_timeline_counts_waits_in_threads_however_they_were_asked_for() {
    let scratch = sweep(Some(0));
    for way in [" --kind off-cpu", " --kind wall", " --event off_cpu", " --by wait", "@wait=sleep"]
    {
        let text = scratch.text(&format!("timeline sweep{way}"));
        assert!(text.contains(" threads on average"), "{way}: {text}");
    }
    assert!(scratch.text("timeline sweep").contains(" cores on average"));
}
