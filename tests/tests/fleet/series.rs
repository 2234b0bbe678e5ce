//! Series of any type pass through a fleet, and rows of kinds that are not known yet change nothing.

use profiler_model::{Cost, Measure, SampleType, Unit};
use profiler_store::{Selection, Store};
use profiler_tests::{Lab, released, wait_until};

use crate::answers::{RANGE, range};
use crate::support::*;

#[test]
fn on_one_old_server() {
    let lab = Lab::default();
    check(&lab, &server(&lab).url());
}

#[test]
fn on_a_cluster() {
    let lab = Lab::default();
    check(&lab, &cluster(&lab)[0].url());
}

#[test]
fn on_todays_engine() {
    let lab = Lab::default();
    let (_engine, url) = chdb(&lab);
    check(&lab, &url);
}

/// With what a kind must escape, and what SQL must.
fn misses() -> Measure {
    let sample_type = SampleType::sum("cpu/L1 'misses' 100%/", Unit::Other("a/b".to_owned()));
    Measure { period: Some(1000), exact: true, ..sample_type.into() }
}

fn of(sample_type: SampleType, selection: Selection) -> Selection {
    Selection { types: vec![sample_type], ..selection }
}

fn check(lab: &Lab, url: &str) {
    // Each host's resident bytes, its readings in a window, and the starts of its windows.
    let mut stores = Vec::new();
    for (name, bytes, readings, starts) in
        [("a", 600, 1, 0..40), ("b", 90, 5, 0..40), ("c", 8, 2, 20..40)]
    {
        let mut host = Host::service(lab, url, name, "");
        for start in starts.step_by(10) {
            let mut window = host.window(at(start), &[("comm=app", "main;work", 7)]);
            let level = Measure { readings, ..RESIDENT.into() };
            host.add(
                &mut window,
                level,
                "comm=app",
                "",
                Cost { count: 0, value: bytes * readings },
            );
            host.add(
                &mut window,
                misses(),
                "comm=app",
                "main;py_load",
                Cost { count: 3, value: 3000 },
            );
            window.intern_series(SampleType::OFF_CPU);
            host.recorder.write_window(&window).unwrap();
        }
        stores.push(Store::open(&host.push()).unwrap());
    }
    let fleet = connect(url);
    check_one_host(&fleet, &stores[1]);
    check_sums(&fleet);
    check_views(lab, url);
    check_unknown_kinds(lab, url, &fleet);
}

fn check_one_host(fleet: &Store, own: &Store) {
    let filters = vec![("host".to_owned(), "b".to_owned())];
    let everything = Selection { types: Vec::new(), filters, ..range(0, 40) };
    let [shared, own] = [fleet, own].map(|store| store.load(&everything).unwrap().profile);
    assert_eq!(sums([&shared]), sums([&own]));
    assert_eq!(shared.all_series().len(), 4);
    for series in own.all_series() {
        assert_eq!(shared.series_of(series.sample_type()).unwrap().measure, series.measure);
    }
}

fn check_sums(fleet: &Store) {
    let load = |sample_type: SampleType| {
        let loaded = fleet.load(&of(sample_type.clone(), range(0, 40))).unwrap();
        loaded.profile.into_type(&sample_type)
    };
    let counted = load(misses().sample_type);
    assert_eq!(
        (counted.measure(), counted.total()),
        (&misses(), Cost { count: 30, value: 30_000 })
    );
    assert!(load(SampleType::OFF_CPU).series().is_empty());
    assert!(load(SampleType::event("absent")).series().is_empty());

    // Host c ran for half of the time.
    assert_eq!(load(RESIDENT).total().value, 600 + 90 + 8 / 2);
    let resident = of(RESIDENT, range(0, 40));
    let hosts = fleet.replicates(&resident, 10).unwrap().profiles;
    let mut levels =
        Vec::from_iter(hosts.into_iter().map(|it| it.into_type(&RESIDENT).total().value));
    levels.sort_unstable();
    assert_eq!(levels, [8, 90, 600]);
    let points = fleet.timeline(&resident, "comm", 2).unwrap();
    assert_eq!(Vec::from_iter(points.iter().map(|point| point.totals[0].1.value)), [690, 698]);
}

fn check_views(lab: &Lab, url: &str) {
    let totals = "SELECT hex(type), unit, aggregation, sum(total_value), sum(readings)
                  FROM profiles.profilerd_series WHERE host = 'b' GROUP BY type, unit, aggregation ORDER BY type";
    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02X}")).collect::<String>();
    let expected = [
        format!("{}\tnanoseconds\tsum\t{}\t4", hex("cpu"), 4 * 7 * PERIOD),
        format!("{}\ta/b\tsum\t12000\t4", hex(&misses().sample_type.name)),
        format!("{}\tbytes\tlevel\t1800\t20", hex("resident")),
    ];
    assert_eq!(query(lab, url, totals), expected.join("\n"));
    let details = query(
        lab,
        url,
        "SELECT frame_id, language, start_line FROM profiles.profilerd_frame_details",
    );
    let id = query(lab, url, "SELECT DISTINCT id FROM profiles.frames WHERE function = 'py_load'");
    assert_eq!(details, format!("{id}\tpython\t3"));
}

/// A mark, and a series of peaks, as a later version would write them.
fn check_unknown_kinds(lab: &Lab, url: &str, fleet: &Store) {
    let everything =
        || sums([&fleet.load(&Selection { types: Vec::new(), ..range(0, 40) }).unwrap().profile]);
    let before = everything();
    let columns = "day, time, stream, window_id, host, recorder, start, duration, stack_ids, counts, nanoseconds, total_nanoseconds";
    for (kind, label_set, value) in
        [("mark", 1, "restart"), ("peak/bytes/max", 1, ""), ("series", 1, "peak/bytes/max")]
    {
        let rows = format!(
            "SELECT {columns}, '{kind}', toUInt64({label_set}), ['kind'], ['{value}']
             FROM (SELECT * FROM profiles.samples FINAL WHERE kind = 'cpu' AND host = 'c')"
        );
        query(
            lab,
            url,
            &format!(
                "INSERT INTO profiles.samples ({columns}, kind, label_set, label_keys, label_values) {rows}"
            ),
        );
    }
    let counted = "SELECT count() FROM profiles.samples FINAL WHERE host = 'c' AND label_set = 1";
    wait_until(|| query(lab, url, counted), || query(lab, url, counted) == "6");
    assert_eq!(query(lab, url, "SELECT count() FROM profiles.profilerd_marks"), "2");
    assert_eq!(everything(), before);
    for profctl in ["profctl".into(), released("profctl")] {
        let folded = lab.run(&format!("{} folded {RANGE} --store {url}", profctl.display()));
        assert_eq!(folded, "app;main;work 70\n");
    }
}
