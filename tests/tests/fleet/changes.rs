//! `profctl changes` on a fleet.

use profiler_model::Deploy;
use profiler_tests::Lab;
use serde_json::json;

use crate::support::{Host, at, chdb, server};

/// Eight minutes of three hosts. After five, each restarts `api.service`, which then has a new function.
fn check(lab: &Lab, url: &str) {
    for name in ["a", "b", "c"] {
        let mut host = Host::service(lab, url, name, "");
        for start in (0..480).step_by(10) {
            let load = 2 + start as u64 / 40 % 3;
            let mut samples = vec![
                ("unit=api.service,comm=api", "main;render", 60 * load),
                ("unit=api.service,comm=api", "main;parse", 30 * load),
                ("comm=cron", "main;scan", 30),
            ];
            samples.extend((start >= 300).then_some((
                "unit=api.service,comm=api",
                "main;order_row",
                30 * load,
            )));
            let mut window = host.window(at(start), &samples);
            if start == 300 {
                let labels = [("unit", "api.service"), ("host", name)]
                    .map(|(key, value)| (key.into(), value.into()));
                window.deploys.push(Deploy::restart(at(301), labels.into()));
            }
            host.recorder.write_window(&window).unwrap();
        }
        host.push();
    }
    let report = lab.json(&format!("changes {}..{} --store {url}", at(0), at(480)));
    let [row] = &report["rows"].as_array().unwrap()[..] else { panic!("{report:#}") };
    let fields = ["name", "labels", "time", "at_that_time"].map(|it| row[it].clone());
    assert_eq!(json!(fields), json!(["order_row", {"unit": "api.service"}, at(301), "restarted"]));
    assert_eq!(
        (row["after"].as_f64().unwrap().round(), row["deploys"].as_array().unwrap().len()),
        (25.0, 3)
    );
    let diff = lab.run(row["command"].as_str().unwrap());
    assert!(diff.contains("slower   order_row"), "{diff}");
}

#[test]
fn a_regression_on_all_hosts_is_one_finding_with_their_restarts() {
    let lab = Lab::default();
    check(&lab, &server(&lab).url());
}

#[test]
fn todays_engine_finds_the_same() {
    let lab = Lab::default();
    let (_engine, url) = chdb(&lab);
    check(&lab, &url);
}

#[test]
fn a_container_is_one_service_across_its_pods_and_another_in_another_namespace() {
    let lab = Lab::default();
    let server = server(&lab);
    let url = server.url();
    let mut host = Host::service(&lab, &url, "h", "unit=containerd.service,comm=node");
    for start in (0..480).step_by(10) {
        let shop = format!("container_name=api,namespace=shop,pod=api-{}", start / 100);
        let mut samples = vec![
            (&*shop, "main;render", 400),
            (&shop, "main;parse", 200),
            ("container_name=api,namespace=staging,pod=api-0", "main;render", 600),
        ];
        samples.extend((start >= 300).then_some((&*shop, "main;order_row", 200)));
        host.record(at(start), &samples);
    }
    host.push();
    for store in [url.as_str(), "h"] {
        let report = lab.json(&format!("changes {}..{} --store {store}", at(0), at(480)));
        let [row] = &report["rows"].as_array().unwrap()[..] else { panic!("{report:#}") };
        assert_eq!(row["labels"], json!({"container_name": "api", "namespace": "shop"}));
        assert_eq!(row["after"].as_f64().unwrap().round(), 25.0);
        let diff = lab.run(row["command"].as_str().unwrap());
        assert!(diff.contains("slower   order_row"), "{diff}");
    }
}
