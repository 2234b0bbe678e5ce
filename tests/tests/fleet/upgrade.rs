//! A fleet of schema 1 is upgraded while a released daemon and today's both push to it.

use profiler_model::{Profile, TimeKind};
use profiler_store::{Selection, Store};
use profiler_tests::clickhouse::{CLUSTER, ClickHouse};
use profiler_tests::{Lab, Running, released, rig, wait_until};
use serde_json::Value;

use crate::answers::{RANGE, fill};
use crate::support::*;

#[test]
fn on_one_old_server() {
    let [server] = ClickHouse::start(rig());
    check(&Lab::default(), &server.url(), "");
}

#[test]
fn on_a_cluster() {
    let servers: [_; 2] = ClickHouse::start(rig());
    let [first, second] = servers.each_ref().map(ClickHouse::url);
    check(&Lab::default(), &first, &format!("--cluster {CLUSTER} --member {second}"));
}

#[test]
fn on_todays_engine() {
    let lab = Lab::default();
    let (_engine, url) = empty_chdb(&lab);
    check(&lab, &url, "");
}

fn old(program: &str) -> String {
    released(program).display().to_string()
}

/// The hosts `old` and `new`, each with its programs.
fn hosts() -> [(&'static str, String, String); 2] {
    [
        ("old", old("profilerd"), old("profctl")),
        ("new", "profilerd".to_owned(), "profctl".to_owned()),
    ]
}

fn check(lab: &Lab, url: &str, flags: &str) {
    let create = format!("schema create --store {url} {flags}");
    lab.run(&format!("{} {create}", old("profctl")));
    let (_target, config) = busy(lab);
    lab.write("config.toml", config.replace("200ms", "400ms") + "off_cpu = true\n");
    let start = || {
        hosts().map(|(host, profilerd, _)| {
            let daemon = lab.start(&format!(
                "{profilerd} --config config.toml --store {host} --label host={host} --push {url}"
            ));
            daemon.wait_for("Recording ");
            daemon
        })
    };
    let daemons = start();
    wait_for_windows(lab, &daemons);
    assert!(lab.run(&format!("profctl top 10m --by host --store {url}")).contains("new"));

    // An upgrade that ended before its last statement, and did not reach the other servers.
    let statements = lab.run(&format!("profctl {create} --print"));
    let statements: Vec<_> = statements.split_terminator(";\n").collect();
    for statement in &statements[..statements.len() - 1] {
        query(lab, url, statement);
    }
    wait_for_windows(lab, &daemons);
    for words in ["upgraded", "has its tables already"] {
        let said = lab.attempt(&format!("profctl {create}")).expect_success(&create).stderr;
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(query(lab, url, "SELECT version FROM profiles.profilerd_schema"), "2");
    wait_for_windows(lab, &daemons);
    stop(daemons);
    // A daemon reads the schema's version when it starts.
    let daemons = start();
    wait_for_windows(lab, &daemons);
    // The release's `status` needs a privilege that today's engine does not give its user.
    for report in ["profctl status".to_owned(), format!("{} top 10m --by host", old("profctl"))] {
        let hosts = lab.attempt(&format!("{report} --store {url}"));
        assert!(hosts.stdout.contains("old") && hosts.stdout.contains("new"), "{hosts:?}");
    }
    stop(daemons);

    // A service waits only seconds for its last windows; the next profilerd sends what is left.
    let range = format!("{}..{}", at(0), jiff::Timestamp::now());
    for (host, profilerd, _) in hosts() {
        let last = lab.attempt(&format!(
            "{profilerd} --store {host} --label host=flusher --push {url} -- true"
        ));
        assert!(last.stderr.contains("Windows pushed to"), "{last:?}");
    }
    check_totals(lab, url, &range);
    check_details(lab, url, &range);
}

fn wait_for_windows(lab: &Lab, daemons: &[Running; 2]) {
    for (host, daemon) in ["old", "new"].into_iter().zip(daemons) {
        let so_far = pushed(lab, host, "sent");
        wait_until(|| daemon.said(), || pushed(lab, host, "sent") >= so_far + 2);
    }
}

fn stop(daemons: [Running; 2]) {
    for daemon in daemons {
        let said = daemon.stop().stderr;
        assert!(!said.contains("cannot push") && !said.contains("dropped;"), "{said}");
    }
}

/// Each host's own profctl says what its store holds. Both profctls and the manual's SQL must agree.
fn check_totals(lab: &Lab, url: &str, range: &str) {
    for (kind, rows) in [("cpu", "cpu"), ("off-cpu", "wait")] {
        let total = |profctl: &str, store: &str, host: &str| {
            let top = lab.run(&format!(
                "{profctl} top {range}{host} --kind {kind} --format json --store {store}"
            ));
            serde_json::from_str::<Value>(&top).unwrap()["total"].as_f64().unwrap() as u64
        };
        let [old_total, new_total] =
            hosts().map(|(host, _, profctl)| total(&profctl, host, &format!("@host={host}")));
        assert!(old_total > 0 && new_total > 0, "{kind}");
        for profctl in ["profctl".to_owned(), old("profctl")] {
            assert_eq!(total(&profctl, url, ""), old_total + new_total, "{profctl} {kind}");
        }
        let sql = format!(
            "SELECT host, sum(total_nanoseconds) FROM profiles.samples FINAL
             WHERE kind = '{rows}' AND host != 'flusher' GROUP BY host ORDER BY host"
        );
        assert_eq!(query(lab, url, &sql), format!("new\t{new_total}\nold\t{old_total}"));
    }
}

/// Every frame, series and count, also of the windows that were sent before the upgrade.
fn check_details(lab: &Lab, url: &str, range: &str) {
    for (host, ..) in hosts() {
        let everything = |store: Store| -> Profile {
            let source = store.resolve(range, &jiff::ZonedDateTime::now()).unwrap();
            let filters = vec![("host".to_owned(), host.to_owned())];
            let selection = Selection { types: Vec::new(), filters, ..Selection::all_of(source) };
            store.load(&selection).unwrap().profile.into_saved()
        };
        let (shared, own) =
            (everything(connect(url)), everything(Store::open(&lab.path(host)).unwrap()));
        assert_eq!(sums([&shared]), sums([&own]), "{host}");
        assert_eq!(shared.quality(), own.quality(), "{host}");
        assert!(shared.has_kind(TimeKind::Wall) && shared.all_series().len() == 3);
        assert_eq!(shared.losses.unwrap().unmarked.samples > 0, host == "old");
    }
}

#[test]
fn windows_that_a_released_daemon_left_queued_are_sent_by_todays() {
    let lab = Lab::default();
    let [server] = ClickHouse::start(rig());
    let url = server.url();
    lab.build("brief.c", "-s");
    // Without tables, nothing can be sent.
    let record = format!(
        "{} --name it --off-cpu -F 999 --push {url} -- sh -c './brief 100; sleep 0.1'",
        old("profilerd")
    );
    assert!(lab.attempt(&record).stderr.contains("not pushed"));
    let reports = |store: &str| {
        ["cpu", "off-cpu"].map(|kind| {
            let top = lab.run(&format!(
                "{} top it --kind {kind} --format json --store {store}",
                old("profctl")
            ));
            let top: Value = serde_json::from_str(&top).unwrap();
            let notes = top["notes"].as_array().unwrap();
            let quality = notes.iter().find(|note| note.as_str().unwrap().starts_with("Stacks:"));
            (top["total"].clone(), top["rows"].clone(), quality.unwrap().clone())
        })
    };
    let own = reports("store");
    lab.run(&format!("{} schema create --store {url}", old("profctl")));
    lab.run(&format!("profilerd --push {url} -- true"));
    assert_eq!(reports(&url), own);
    assert_eq!(lab.run(&format!("profctl folded it --store {url}")), lab.run("profctl folded it"));
}

#[test]
fn a_released_profctl_reads_the_stacks_and_the_quality_of_todays_hosts() {
    let lab = Lab::default();
    let server = server(&lab);
    fill(&lab, &server.url(), 1);
    let profctl =
        |words: &str| lab.run(&format!("{} {words} --store {}", old("profctl"), server.url()));
    let folded = profctl(&format!("folded {RANGE}@comm=job"));
    let expected = [
        "job;[truncated];[app];[app] 18",
        "job;main;bridged_f;guessed_g;py_run_[j];py_inlined_[i] 9",
    ];
    assert_eq!(Vec::from_iter(folded.lines()), expected);
    // Of 398 samples a window, 2 are cut. One more was lost.
    let top = profctl(&format!("top {RANGE}"));
    assert!(top.contains("99.5% whole") && top.contains("9 samples lost"), "{top}");
}
