//! Files read back as they were written, and no input makes a reader panic.

use profiler_model::format::{self, ImportNote, valgrind};
use profiler_model::{Cost, Profile, SampleType, Unit};
use proptest::prelude::*;

use crate::build::{as_folded, as_pprof, read, recorded, seeded, spelled_out, totals, unpacked};

const PERF_SCRIPT: &str = "\
# a comment
worker 1 100/101 [002] 5.000000:       1000 cpu-clock:pppH:
\tffffffff81000010 do_sys_open+0x10 ([kernel.kallsyms])
\t            1234 leaf<int (char)>+0x4 (inlined)
\t            1234 outer+0x4 (/opt/my app (deleted))
\t            7f00 [unknown] (/lib/libc.so.6)

dd 7 5.500000:          9 page-faults:
\t            1234 other (/bin/dd)

              dd 7 6.000000:       1000 cpu-clock:pppH:      abcd Lfoo;::bar+0x1 (/tmp/perf-7.map)
";

const CALLGRIND: &str = "\
version: 1
positions: instr line
events: Ir Dr
fl=(1) a.c
fn=(1) main
0x10 3 10 1
cfn=(2) work
calls=2 0x20 8
+2 * 90 9
fn=(2)
0x20 8 60
cfn=(3) work'2
calls=1 * *
* * 30
fn=(3)
+1 +1 30 9
totals: 100 10
";

fn notes(notes: &[ImportNote]) -> Vec<String> {
    notes.iter().map(ToString::to_string).collect()
}

fn unit(profile: &Profile) -> &str {
    profile.measure().sample_type.unit_word()
}

#[test]
fn perf_script_gives_stacks_kinds_and_the_first_event() {
    let imported = format::read(PERF_SCRIPT.as_bytes(), None).unwrap();
    let expected = "dd;Lfoo:::bar_[j] 1\nworker\u{a0}1;[libc.so.6];outer;leaf<int (char)>_[i];do_sys_open_[k] 1\n";
    assert_eq!(as_folded(&imported.profile), expected);
    assert_eq!(imported.profile.total(), Cost { count: 2, value: 2000 });
    assert_eq!(
        notes(&imported.notes),
        ["The event is cpu-clock:pppH; --event also takes page-faults."]
    );
    assert_eq!(totals(&imported.profile), ["cpu/nanoseconds 2 2000", "page-faults/count 1 9"]);

    let faults = format::read(PERF_SCRIPT.as_bytes(), Some("page-faults")).unwrap().profile;
    assert_eq!((as_folded(&faults).as_str(), unit(&faults)), ("dd;other 9\n", "page-faults"));
}

#[test]
fn perf_events_of_one_name_stay_apart_and_the_chosen_one_comes_first() {
    let sample = |event| format!("app 7 5.0: {event}:\n\t12 f (/bin/app)\n\n");
    let text = ["30 cycles:u", "4 cycles:k", "500 cycles:u"].map(sample).concat();
    assert_eq!(totals(&read(&text)), ["cycles/count 2 530", "cycles:k/count 1 4"]);
    let kernel = format::read(text.as_bytes(), Some("cycles:k")).unwrap().profile;
    assert_eq!(totals(&kernel), ["cycles/count 1 4", "cycles:u/count 2 530"]);

    let without_periods = read(["cycles", "faults", "cycles"].map(sample).concat());
    assert_eq!(totals(&without_periods), ["cycles/samples 2 2", "faults/samples 1 1"]);
    for profile in [kernel, without_periods] {
        assert_eq!(spelled_out(&read(as_pprof(&profile))), spelled_out(&profile));
    }
}

#[test]
fn every_event_of_callgrind_is_a_series() {
    assert_eq!(totals(&read(CALLGRIND)), ["Ir/count 100 100", "Dr/count 10 10"]);
    let reads = format::read(CALLGRIND.as_bytes(), Some("dr")).unwrap().profile;
    assert_eq!(totals(&reads), ["Dr/count 10 10", "Ir/count 100 100"]);
    assert_eq!(as_folded(&reads), "main 1\nmain;work 9\n");
}

#[test]
fn a_cachegrind_file_of_ours_keeps_its_type() {
    let types = [
        SampleType::CPU,
        SampleType::OFF_CPU,
        SampleType::SAMPLES,
        SampleType::sum("alloc_space", Unit::Bytes),
    ];
    for sample_type in types {
        let mut profile = recorded(&["main".to_owned()]);
        profile.series_mut().measure.sample_type = sample_type.clone();
        let mut text = Vec::new();
        valgrind::write_cachegrind(&profile, "app", &mut text).unwrap();
        assert_eq!(totals(&read(text)), [format!("{sample_type} 1 1003")]);
    }
}

#[test]
fn a_lone_id_is_a_thread() {
    for (id, pid) in [("101", None), ("100/101", Some("100"))] {
        let profile = read(format!("app {id} 5.0: 1 cpu-clock:\n\t1234 f (/bin/app)\n"));
        let labels = profile.samples().next().unwrap().labels;
        assert_eq!(["pid", "tid"].map(|key| profile.label(labels, key)), [pid, Some("101")]);
    }
}

#[test]
fn the_kinds_of_core_of_a_hybrid_cpu_have_one_event() {
    for [big, small] in [
        ["cpu_core/cycles/", "cpu_atom/cycles/"],
        ["cpu_core/cycles/P", "cpu_atom/cycles/P"],
        ["cpu_core/cycles:Pu/", "cpu_atom/cycles:Pu/"],
    ] {
        let sample = |period, event| format!("app 7 5.0: {period} {event}:\n\t12 f (/bin/app)\n\n");
        let text = sample(30, big) + &sample(4, small) + &sample(500, "cpu_atom/instructions/");
        for (event, total) in [(None, 34), (Some("cycles"), 34), (Some(small), 4)] {
            let profile = format::read(text.as_bytes(), event).unwrap().profile;
            assert_eq!((profile.total().value, unit(&profile)), (total, "cycles"));
        }
    }
}

#[test]
fn records_of_several_lines_are_skipped_and_lost_ones_are_counted() {
    let text = "\
app 7 5.000000: PERF_RECORD_TEXT_POKE ffffffff81000010 f+0x4 old len 2 new len 2
            Old bytes: 66 90
            New bytes: eb 1f
app 7 5.100000: PERF_RECORD_LOST lost 12
app 7 5.200000: 1000 cpu-clock:
\t1234 f (/bin/app)

PERF_RECORD_FINISHED_ROUND
";
    let imported = format::read(text.as_bytes(), None).unwrap();
    assert_eq!(as_folded(&imported.profile), "app;f 1\n");
    assert_eq!(imported.notes, [ImportNote::PerfLostRecords(12)]);
}

#[test]
fn samples_are_found_after_any_number_of_records() {
    let records = "app     7     5.000000: PERF_RECORD_COMM exec: app:7/7\n".repeat(10_000);
    let sample = "app     7     5.100000: 1000 cpu-clock:\n\t1234 f (/bin/app)\n ilen: 0\n";
    assert_eq!(as_folded(&read(records + &sample.repeat(2))), "app;f 2\n");
}

#[test]
fn folded_stacks_in_columns_are_not_taken_for_perf_script() {
    assert_eq!(as_folded(&read("  main;f                    12\n")), "main;f 12\n");
}

#[test]
fn perf_script_that_ends_within_a_sample_is_said_to() {
    let chain =
        "app 7 5.000000: 1000 cpu-clock:\n\t    1234 f (/bin/app)\n\t    1300 main (/bin/app)";
    let flat = "     app 7 5.000000: 1000 cpu-clock:      1234 f (/bin/app)";
    for (sample, end) in [(chain, "\n\n"), (flat, "\n")] {
        let first = sample.len() - sample.trim_start().len() + 1;
        for length in first..=sample.len() {
            let text = format!("{sample}{end}{}", &sample[..length]);
            let imported = format::read(text.as_bytes(), None).unwrap();
            let is_said = imported
                .notes
                .iter()
                .any(|note| matches!(note, ImportNote::CutShort | ImportNote::MaybeCutShort));
            assert_eq!(is_said, length < sample.len(), "{text}");
        }
    }
}

#[test]
fn of_callgrinds_sums_only_the_totals_must_match() {
    let without_sums = "# callgrind format\ncmd: app\nevents: Ir\nfl=a.c\nfn=main\n3 10\n";
    assert_eq!(read(without_sums).total().value, 10);
    let larger = without_sums.replace("fl=", "summary: 12\nfl=");
    for text in [larger.clone(), format!("{larger}totals: 10\n")] {
        let imported = format::read(text.as_bytes(), None).unwrap();
        assert_eq!(imported.profile.total().value, 10);
        assert_eq!(notes(&imported.notes), ["The file's lines hold 10 of the 12 in its summary."]);
    }
    assert!(format::read(format!("{larger}totals: 12\n").as_bytes(), None).is_err());
}

#[test]
fn only_a_kernel_module_is_taken_for_one_by_its_name() {
    for (binary, folded) in
        [("xfs.ko", "a;f_[k] 1\n"), ("xfs.ko.zst", "a;f_[k] 1\n"), ("org.kotlin.so", "a;f 1\n")]
    {
        let text = format!("a 1 5.0: 1 cpu-clock:\n\t1234 f+0x4 (/lib/{binary})\n");
        assert_eq!(as_folded(&read(text)), folded);
    }
}

#[test]
fn callgrind_calls_become_stacks_and_recursion_is_one_function() {
    assert_eq!(as_folded(&read(CALLGRIND)), "main 10\nmain;work 90\n");
    assert_eq!(format::read(CALLGRIND.as_bytes(), Some("Dr")).unwrap().profile.total().value, 10);
}

#[test]
fn weights_that_are_multiples_of_a_period_are_not_counts() {
    let weights = read("a 1001001\nb 3003003\n");
    assert_eq!(weights.total(), Cost { count: 4, value: 4_004_004 });
    let counts = read("a 100\nb 300\n");
    assert_eq!((counts.total().count, unit(&counts)), (400, "samples"));

    // Periods that vary, as those of `cycles` do, have no common divisor.
    let varied: String = (0..40).map(|at| format!("f{at} {}\n", 2_000_003 + at * 997)).collect();
    assert_eq!(read(varied).total().count, 40);
}

#[test]
fn a_name_that_ends_in_a_number_is_not_a_second_count() {
    let imported = format::read("main;worker 1 5\nmain;idle 2\n".as_bytes(), None).unwrap();
    assert!(imported.after.is_none());
    assert_eq!(imported.profile.total().value, 7);
}

#[test]
fn samples_of_mixed_lengths_are_folded_as_microseconds() {
    let mut profile = recorded(&["main".to_owned()]);
    assert_eq!(as_folded(&profile), "main;main 1\n");
    profile.merge(&recorded(&["main".to_owned()]));
    profile.add(
        profile.stack_ids().nth(1).unwrap(),
        profile.label_set_ids().nth(1).unwrap(),
        Cost { count: 1, value: 5000 },
    );
    profile.series_mut().measure.period = None;
    assert_eq!(as_folded(&profile), "main;main 7\n");
}

fn names() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec("[a-c;# 0-9<&\\n\\r\\t\\x1bé.]{1,8}", 4)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn pprof_loses_nothing(names in names()) {
        let profile = recorded(&names);
        let back = read(as_pprof(&profile));
        prop_assert_eq!(spelled_out(&back), spelled_out(&profile));
        prop_assert_eq!((back.meta, back.losses), (profile.meta, profile.losses));
    }

    #[test]
    fn any_name_stays_one_folded_frame(names in names()) {
        let back = read(as_folded(&recorded(&names)));
        let stacks: Vec<_> = back.samples().map(|one| (back.frames_from_leaf(one.stack).count(), one.cost.value)).collect();
        prop_assert_eq!(stacks, [(2, 1), (3, 2), (4, 3), (5, 4)]);
    }

    #[test]
    fn fuzz_a_damaged_file_is_read_or_refused_in_one_line(
        kind in 0..4usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        insertions in prop::collection::vec((any::<prop::sample::Index>(), "[0-9f]{1,20}|[-+* =()\n;:.é]|e308"), 0..3),
        cut in any::<prop::sample::Index>(),
    ) {
        let bare = unpacked(&as_pprof(&recorded(&["a", "b", "c", "d"].map(String::from))));
        let mut file = [&bare, PERF_SCRIPT.as_bytes(), CALLGRIND.as_bytes(), b"a;b_[k] 1.5 2\na;c 3 4\n"][kind].to_vec();
        edits.iter().for_each(|(at, byte)| *at.get_mut(&mut file) = *byte);
        for (at, text) in insertions {
            let at = at.index(file.len());
            file.splice(at..at, text.bytes());
        }
        for length in [file.len(), cut.index(file.len())] {
            match format::read(&file[..length], None) {
                Ok(imported) => drop((as_folded(&imported.profile), as_pprof(&imported.profile))),
                Err(error) => prop_assert!(!error.to_string().is_empty() && !error.to_string().contains('\n')),
            }
        }
    }
}
