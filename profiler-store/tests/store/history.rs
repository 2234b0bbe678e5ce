//! Time ranges over stored windows: snapping, gaps, clock steps, filters and overlap.

use std::borrow::Cow;
use std::collections::BTreeMap;

use profiler_model::reasons::{Cut, Guess, Loss, Unnamed};
use profiler_model::{Cost, Frame, Function, FunctionKind, Module, Profile, SampleType, Step};
use profiler_store::{Kind, Note, Outline, Recorder, Retention, Selection, Store};
use tempfile::tempdir;

use crate::support::*;

const WEB: &str = "comm=web,pid=1,thread=w,unit=web.service";
const DB: &str = "comm=db,pid=2,thread=d,unit=db.service";

/// Windows of 10 s, each with one sample of `WEB` and two of `DB`.
fn record(recorder: &mut Recorder, start: i64, end: i64) {
    for start in (start..end).step_by(10) {
        recorder.write_window(&window(start, 10, &[(WEB, "serve", 1), (DB, "query", 2)])).unwrap();
    }
}

#[test]
fn a_range_snaps_to_windows_and_neighbours_share_none() {
    let dir = tempdir().unwrap();
    record(&mut service(dir.path()), 0, 100);
    assert_eq!(load(dir.path(), &range(20, 50)).notes, []);
    let snapped =
        |span| Note::Snapped { span, resolution: Some(std::time::Duration::from_secs(10)) };
    assert_eq!(load(dir.path(), &range(13, 47)).notes, [snapped(span(10, 50))]);
    assert_eq!(load(dir.path(), &range(11, 13)).notes, [snapped(span(10, 20))]);
    assert_eq!(count(dir.path(), &range(0, 47)) + count(dir.path(), &range(47, 100)), 30);
}

#[test]
fn a_pause_is_a_gap_and_idleness_is_not_in_every_tier() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    record(&mut recorder, 0, 20);
    recorder.write_window(&window(20, 10, &[])).unwrap();
    record(&mut recorder, 50, 80);
    recorder.finish().unwrap();
    for (start, end) in TIER_STEPS {
        pass_time(dir.path(), start, end);
        let loaded = load(dir.path(), &Selection { labels: Some(vec![]), ..range(0, 80) });
        assert_eq!(loaded.notes, [Note::Gaps(vec![span(30, 50)])]);
        assert_eq!(
            (loaded.profile.total().count, loaded.profile.meta.duration.as_secs()),
            (15, 60)
        );
    }
    assert_eq!(query::<u8>(dir.path(), "SELECT min(tier) FROM window WHERE count > 0"), 2);
    assert!(refusal(dir.path(), &range(35, 45)).starts_with("nothing was recorded from"));
}

#[test]
fn a_clock_that_is_set_back_loses_and_merges_nothing() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    record(&mut recorder, 0, 50);
    record(&mut recorder, 20, 50);
    recorder.finish().unwrap();
    // After a reboot, the same process IDs come up at the same times again.
    let mut rebooted = service(dir.path());
    record(&mut rebooted, 0, 70);
    maintain(&mut rebooted, &Retention::default(), 3 * HOUR);
    let loaded = load(dir.path(), &range(0, 70));
    assert_eq!((loaded.profile.total().count, loaded.profile.meta.duration.as_secs()), (45, 150));
    assert_eq!(loaded.notes, [Note::ClockSetBack]);
    assert_eq!(query::<u8>(dir.path(), "SELECT count(*) FROM window WHERE tier = 1"), 3);
}

#[test]
fn filters_narrow_the_samples_and_a_miss_lists_the_values() {
    let dir = tempdir().unwrap();
    record(&mut service(dir.path()), 0, 30);
    let web = filtered(range(0, 30), "unit", "web.service");
    assert_eq!(count(dir.path(), &web), 3);
    assert_eq!(count(dir.path(), &filtered(range(0, 30), "container", "")), 9);
    assert!(
        refusal(dir.path(), &filtered(web, "pid", "2")).contains("all the label filters together")
    );
    assert_eq!(
        refusal(dir.path(), &filtered(range(0, 30), "unit", "web")),
        "unit=web matches nothing; the values of unit are db.service, web.service"
    );
    assert!(refusal(dir.path(), &filtered(range(0, 30), "x", "1")).ends_with("has the label x"));
}

#[test]
fn old_history_says_that_it_has_lost_pid_and_thread() {
    let dir = tempdir().unwrap();
    let mut old = service(dir.path());
    record(&mut old, 0, 30);
    old.finish().unwrap();
    let mut new = service(dir.path());
    new.write_window(&window(30, 3 * DAY - 30, &[])).unwrap();
    maintain(&mut new, &Retention::default(), 3 * DAY);
    record(&mut new, 3 * DAY, 3 * DAY + 10);
    maintain(&mut new, &Retention::default(), 3 * DAY + 10);

    let all = range(0, 3 * DAY + 10);
    let dropped = |left_out| Note::LabelsDropped { span: span(0, 30), left_out };
    assert!(load(dir.path(), &all).notes.contains(&dropped(false)));
    assert_eq!(count(dir.path(), &filtered(all.clone(), "comm", "web")), 4);
    let by_pid = load(dir.path(), &filtered(all, "pid", "1"));
    assert!(by_pid.notes.contains(&dropped(true)));
    let since_the_old = 3 * DAY as u64 - 20;
    assert_eq!(
        (by_pid.profile.total().count, by_pid.profile.meta.duration.as_secs()),
        (1, since_the_old)
    );
    assert!(refusal(dir.path(), &filtered(range(0, 30), "pid", "1")).contains("filter by comm"));
}

#[test]
fn a_range_reads_the_service_alone_where_there_is_one() {
    let (services, users) = (tempdir().unwrap(), tempdir().unwrap());
    record(&mut service(services.path()), 0, 30);
    for dir in [&services, &users] {
        let mut mine = begin(dir.path(), Kind::Attached, None);
        mine.write_window(&window(0, 10, &[("pid=9", "mine", 100)])).unwrap();
    }
    begin(users.path(), Kind::Attached, None)
        .write_window(&window(50, 10, &[("", "late", 7)]))
        .unwrap();
    let store =
        Store::open_all([users.path().into(), "/no/such/store".into(), services.path().into()]);
    assert_eq!(store.load(&range(0, 30)).unwrap().profile.total().count, 9);
    assert_eq!(store.load(&range(50, 60)).unwrap().profile.total().count, 7);
    assert_eq!(store.recordings().unwrap().len(), 4);
}

#[test]
fn each_stretch_of_a_range_reads_the_service_or_else_the_other_recordings() {
    for is_one_store in [true, false] {
        let (services, users) = (tempdir().unwrap(), tempdir().unwrap());
        let mut history = service(services.path());
        let mut mine =
            begin(if is_one_store { &services } else { &users }.path(), Kind::Attached, None);
        let mut record_mine =
            |start| mine.write_window(&window(start, 10, &[(DB, "query", 2)])).unwrap();
        // Beside the service, across its end, and after it.
        record_mine(5);
        record(&mut history, 0, 30);
        [15, 25, 35, 45].into_iter().for_each(record_mine);
        record(&mut service(services.path()), 100, 110);

        let store = Store::open_all([services.path().into(), users.path().into()]);
        let all = store.load(&range(0, 110)).unwrap();
        // The database took two samples every 10 s for 65 s, and the web server one for 40 s.
        assert_eq!((all.profile.total().count, all.profile.meta.duration.as_secs()), (13 + 4, 65));
        assert_eq!(all.notes[0], Note::Gaps(vec![span(55, 100)]));
        let total = |selection| store.load(&selection).unwrap().profile.total().count;
        assert_eq!(total(range(35, 55)), 4);
        assert_eq!(total(filtered(range(0, 110), "comm", "db")), 13);
        let blocks = store.replicates(&range(0, 110), 3).unwrap().profiles;
        assert_eq!(blocks.iter().map(|block| block.total().count).sum::<u64>(), 17);
        assert!(blocks.iter().all(|block| block.is_sibling_of(&blocks[0])), "stacks are read once");
        let points = store.timeline(&range(0, 110), "comm", 100).unwrap();
        assert_eq!(points.iter().flat_map(|it| &it.totals).map(|it| it.1.count).sum::<u64>(), 17);
    }
}

#[test]
fn a_process_that_two_recorders_saw_counts_once_in_every_tier() {
    let dir = tempdir().unwrap();
    let (mut host, mut unit) = (service(dir.path()), service(dir.path()));
    for start in (0..120).step_by(10) {
        record(&mut host, start, start + 10);
        if (10..110).contains(&start) {
            let samples = [(WEB, "serve", 5), ("comm=only,pid=3", "here", 10)];
            unit.write_window(&window(start + 3, 10, &samples)).unwrap();
        }
    }
    host.finish().unwrap();
    unit.finish().unwrap();
    for (start, end) in TIER_STEPS {
        pass_time(dir.path(), start, end);
        let loaded = load(dir.path(), &Selection { labels: Some(vec![]), ..range(0, 120) });
        assert_eq!(loaded.profile.total().count, 36 + 100);
        assert_eq!(loaded.profile.meta.duration.as_secs(), 120);
        assert_eq!(loaded.notes, [Note::Overlap { samples: 50 }]);
    }
}

#[test]
fn a_timeline_gives_totals_by_label_at_the_grain_asked_for() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    record(&mut recorder, 0, 190);
    maintain(&mut recorder, &Retention::default(), 190);
    let timeline =
        |points| Store::open(dir.path()).unwrap().timeline(&range(0, 180), "comm", points);
    assert_eq!(timeline(100).unwrap().len(), 18);
    let minutes = timeline(5).unwrap();
    assert_eq!(
        minutes.iter().map(|point| point.span).collect::<Vec<_>>(),
        [0, 60, 120].map(|s| span(s, s + MINUTE))
    );
    let counts: Vec<_> =
        minutes[1].totals.iter().map(|(comm, cost)| (comm.as_str(), cost.count)).collect();
    assert_eq!(counts, [("db", 12), ("web", 6)]);
}

/// The cost of each path from the root, as a flame graph has it: without inlined frames, and with
/// `f<1>` drawn as `f`.
fn widths(profile: &Profile) -> BTreeMap<String, u64> {
    let mut widths = BTreeMap::new();
    for sample in profile.samples() {
        let mut frames: Vec<_> = profile.frames_from_leaf(sample.stack).collect();
        frames.retain(|&frame| !profile.frame(frame).is_inlined);
        let mut path = String::new();
        for frame in frames.into_iter().rev() {
            path = format!("{path};{}", drawn_name(profile.function_name(frame)));
            *widths.entry(path.clone()).or_default() += sample.cost.value;
        }
    }
    widths
}

fn drawn_name(name: &str) -> Cow<'_, str> {
    name.split('<').next().unwrap().into()
}

#[test]
fn an_outline_has_every_wide_path_at_its_true_width_and_few_others() {
    let (dir, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(6));
    let mut whole = window(0, 10, &[]);
    for _ in 0..5000 {
        let mut stack = Default::default();
        for _ in 0..rng.usize(..30) {
            let name = format!("f{}<{}>", rng.u8(..).leading_zeros() / 2, rng.u8(..9));
            let is_inlined = rng.u8(..4) == 0;
            let (name, line) = (whole.intern_string(&name), rng.u32(..50));
            let function = whole.intern_function(Function { name, ..Function::default() });
            let frame =
                whole.intern_frame(Frame { function, line, is_inlined, ..Frame::default() });
            stack = whole.push_frame(stack, frame);
        }
        whole.add(stack, Default::default(), Cost { count: 1, value: rng.u64(..1000) });
    }
    service(dir.path()).write_window(&whole).unwrap();
    let outline = Some(Outline { min_share: 0.002, drawn_name });
    let outline = load(dir.path(), &Selection { outline, ..range(0, 10) }).profile;

    assert_eq!(outline.total(), whole.total());
    let (all, kept) = (widths(&whole), widths(&outline));
    let is_wide = |(_, width): &(&String, &u64)| **width >= whole.total().value / 500;
    assert!(all.iter().filter(is_wide).eq(kept.iter().filter(is_wide)));
    assert!(kept.len() > 100 && kept.len() < all.len() / 5, "{} of {}", kept.len(), all.len());
}

/// Stacks of every quality, in two programs and three binaries.
fn window_of_mixed_quality(rng: &mut fastrand::Rng) -> Profile {
    let mut whole = window(0, 10, &[]);
    whole.losses.get_or_insert_default().add_lost(Loss::Throttled, 5);
    let types = [SampleType::CPU, SampleType::OFF_CPU].map(|each| whole.intern_series(each));
    for _ in 0..3000 {
        let mut stack = Default::default();
        if let Some(&cut) = [Cut::TooDeep, Cut::NotRecorded].get(rng.usize(..9)) {
            let root = whole.intern_stand_in("[truncated]", FunctionKind::Truncated(cut));
            stack = whole.push_frame(stack, root);
        }
        for _ in 0..rng.usize(..20) {
            let binary = format!("lib{}.so", rng.u8(..3));
            let (name, kind) = match [Unnamed::NoSymbol, Unnamed::NotRecorded].get(rng.usize(..9)) {
                Some(&why) => (format!("[{binary}]"), FunctionKind::Unnamed(why)),
                None => (format!("f{}", rng.u8(..5)), FunctionKind::Named),
            };
            let [name, path] = [name, format!("/lib/{binary}")].map(|it| whole.intern_string(&it));
            let module = whole.intern_module(Module { path, ..Module::default() });
            let function =
                whole.intern_function(Function { name, kind, module, ..Default::default() });
            let steps = [Step::Bridged, Step::Guessed(Guess::NoUnwindTables)];
            let step = steps.get(rng.usize(..30)).copied().unwrap_or_default();
            let frame = whole.intern_frame(Frame {
                function,
                step,
                is_inlined: rng.bool(),
                ..Frame::default()
            });
            stack = whole.push_frame(stack, frame);
        }
        let labels = whole.intern_labels([("comm", ["a", "b"][rng.usize(..2)])]);
        let cost = Cost { count: rng.u64(1..9), value: rng.u64(..1000) };
        whole.add_to(types[rng.usize(..2)], stack, labels, cost);
    }
    whole
}

#[test]
fn an_outline_has_the_quality_of_the_uncut_stacks_that_were_selected() {
    let dir = tempdir().unwrap();
    let whole = window_of_mixed_quality(&mut fastrand::Rng::with_seed(7));
    service(dir.path()).write_window(&whole).unwrap();
    let of_a = whole.with_labels(|labels| whole.label(labels, "comm") == Some("a"));
    for kind in profiler_model::TimeKind::ALL {
        let expected = of_a.clone().into_kind(kind).quality().unwrap();
        assert!(expected.guessed > 0 && expected.cut.len() == 2 && expected.binaries.len() == 3);
        let types = kind.recorded_types();
        let selection = Selection { types, ..filtered(range(0, 10), "comm", "a") };
        let uncut = load(dir.path(), &selection);
        assert_eq!(uncut.quality, None);
        assert_eq!(uncut.profile.into_kind(kind).quality().unwrap(), expected);

        let outline = Some(Outline { min_share: 0.01, drawn_name });
        let cut = load(dir.path(), &Selection { outline, ..selection });
        assert_eq!(cut.quality.unwrap(), expected);
        assert!(cut.profile.into_kind(kind).quality().unwrap().frames < expected.frames / 2);
    }
}
