//! The service notices deploys, and finds a regression in its own history.

use profiler_model::DeployKind;
use profiler_store::{Selection, Store};
use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{FRAME_POINTERS, Lab, wait_until};

fn recorded_seconds(lab: &Lab) -> f64 {
    let recordings = Store::open(&lab.path("store")).unwrap().recordings().unwrap();
    recordings.iter().map(|it| it.duration.as_secs_f64()).sum()
}

#[test]
fn a_bad_deploy_is_logged_once_and_shows_in_status_and_metrics() {
    let lab = Lab::default();
    let (name, [address]) = (format!("rel{}", std::process::id()), free_addresses());
    lab.run("mkdir good bad");
    lab.build_as(&format!("good/{name}"), "release.c", FRAME_POINTERS);
    lab.build_as(&format!("bad/{name}"), "release.c", &format!("{FRAME_POINTERS} -DBAD"));
    let settings = "frequency = 997\nwindow = '1s'\nchanges_every = '1s'";
    lab.write("config.toml", format!("comm = ['^{name}$']\nmetrics = '{address}'\n{settings}"));
    let daemon = lab.start_profilerd("--config config.toml");
    let start = |version| lab.start(&format!("nice -n -5 {version}/{name} 180000"));
    let good = start("good");
    wait_until(|| daemon.said(), || recorded_seconds(&lab) > 16.0);
    drop(good);
    let _bad = start("bad");

    daemon.wait_for("lasting regression: audit went from ");
    let status = || lab.attempt("profctl status").stdout;
    wait_until(status, || status().contains(": audit went from"));
    let metrics = || lab.run(&format!("curl -s http://{address}/metrics"));
    wait_until(metrics, || metrics().contains(r#",function="audit"} 0."#));

    daemon.signal(libc::SIGHUP);
    let reloaded_at = recorded_seconds(&lab);
    wait_until(|| daemon.said(), || recorded_seconds(&lab) > reloaded_at + 4.0);
    let said = daemon.stop().stderr;
    assert_eq!(said.matches("lasting regression: audit").count(), 1, "{said}");

    let report = lab.json("changes");
    let row = &report["rows"][0];
    assert_eq!(row["name"], "audit", "{report:#}");
    assert!(
        row["at_that_time"].as_str().unwrap().contains(&format!("new build of {name}")),
        "{report:#}"
    );
    let store = Store::open(&lab.path("store")).unwrap();
    let history = store.resolve("1h", &jiff::ZonedDateTime::now()).unwrap();
    let mut deploys = store.deploys(&Selection::all_of(history)).unwrap();
    deploys.sort_by_key(|it| it.kind);
    // Where the tests run in a unit, that is the service, and its oldest process never ends.
    let kinds = [DeployKind::Restart, DeployKind::Build];
    let expected = &kinds[usize::from(row["labels"]["unit"].is_string())..];
    assert_eq!(Vec::from_iter(deploys.iter().map(|it| it.kind)), expected, "{deploys:?}");
}
