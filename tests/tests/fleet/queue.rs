//! The local store as the queue: what is sent, what is not, and what counts as dropped.

use std::net::TcpListener;

use profiler_store::{Outbox, Retention, Upkeep};
use profiler_tests::{Folded, Lab, wait_until};

use crate::support::*;

#[test]
fn a_window_that_was_rolled_up_unsent_counts_as_dropped_once() {
    let lab = Lab::default();
    let server = server(&lab);
    let url = server.url();
    let mut host = Host::service(&lab, &url, "h", "");
    let minute = jiff::Timestamp::now().as_second() / 60 * 60;
    let ago = |seconds| jiff::Timestamp::from_second(minute - seconds).unwrap();
    for seconds in [4 * 3600, 4 * 3600 - 10, 4 * 3600 - 20, 600, 590] {
        host.record(ago(seconds), &[("comm=old", "main;work", 5)]);
    }
    // Detail goes by the time that was recorded since, which is two windows here.
    let windows_for = std::time::Duration::from_secs(15);
    let retention = Retention { windows_for, ..Retention::default() };
    while host.recorder.maintain(&retention, ago(0)).unwrap() == Upkeep::Unfinished {}
    drop(host);

    let (_target, config) = busy(&lab);
    lab.write("config.toml", config);
    let daemon = lab.start_profilerd(&format!("--config config.toml --store h --push {url}"));
    wait_until(|| daemon.said(), || pushed(&lab, "h", "sent") >= 4);
    assert_eq!(pushed(&lab, "h", "dropped"), 3);
    assert!(lab.run("profctl status --store h").contains("3 dropped"));
    assert!(daemon.stop().stderr.contains("count as dropped"));
    let old = |store: &str| {
        Folded::parse(&lab.run(&format!("profctl folded 5h..5m@comm=old --store {store}"))).total()
    };
    assert_eq!((old("h"), old(&url)), (25, 10));
    assert_eq!(Outbox::open(&lab.path("h"), &url).unwrap().backlog().unwrap().dropped, 0);
}

#[test]
fn only_recordings_that_were_made_with_push_leave_the_host() {
    let lab = Lab::default();
    let mut server = server(&lab);
    let url = server.url();
    lab.build("brief.c", "");
    lab.run("profilerd --name private -F 999 -- ./brief 30");
    server.kill();
    let line = format!("profilerd --name shared --repeat 3 -F 999 --push {url} -- ./brief 30");
    let unsent = lab.attempt(&line).expect_success(&line).stderr;
    assert!(
        unsent.contains("windows not pushed") && unsent.matches("cannot push").count() == 1,
        "{unsent}"
    );

    server.revive();
    lab.run(&format!("profilerd --name later -o out.folded --push {url} -- true"));
    let list = lab.run(&format!("profctl list --store {url}"));
    assert!(
        list.contains("shared") && list.contains("later") && !list.contains("private"),
        "{list}"
    );
    for report in ["folded shared", "top shared --by run --format json"] {
        assert_eq!(
            lab.run(&format!("profctl {report} --store {url}")),
            lab.run(&format!("profctl {report}"))
        );
    }
    assert!(
        lab.attempt(&format!("profctl delete shared --store {url}"))
            .stderr
            .contains("schema expire")
    );
}

/// `wait` fails after a minute, which is before a request to ClickHouse times out.
#[test]
fn a_silent_server_is_given_up_on_and_the_command_keeps_its_status() {
    let lab = Lab::default();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let urls = format!("--push clickhouse://{address}/profiles --push pyroscope://{address}");
    lab.build("brief.c", "");
    let command = "sh -c './brief 100; exit 7'";
    let outcome = lab.start(&format!("profilerd -F 999 {urls} -- {command}")).wait();
    assert_eq!(outcome.status, 7, "{outcome:?}");
    assert_eq!(outcome.stderr.matches(": 1. They are queued").count(), 2, "{outcome:?}");
    assert!(!outcome.stderr.contains("cannot push"), "a request timed out: {outcome:?}");
}

#[test]
fn ctrl_c_ends_the_wait_for_a_server_and_nothing_else() {
    let lab = Lab::default();
    let [address] = profiler_tests::clickhouse::free_addresses();
    let _server = crate::pyroscope::start(&lab, address, "");
    // Steady progress, for longer than a test waits.
    lab.write("script", "slow\n".repeat(1000));
    let url = format!("pyroscope://{address}");
    let mut host = Host::service(&lab, &url, "h", "");
    (0..100).for_each(|_| host.record(jiff::Timestamp::now(), &[("comm=a", "main", 1)]));
    drop(host);
    lab.build("brief.c", "");
    let command = "sh -c './brief 100; exit 7'";
    let daemon =
        lab.start(&format!("profilerd --store h -F 999 -o out.folded --push {url} -- {command}"));
    daemon.wait_for("Ctrl-C leaves the rest queued");
    // Each takes a second, so this is past the limit on silence.
    let accepted = || std::fs::read_dir(lab.path("accepted")).unwrap().count() / 2;
    let so_far = accepted();
    wait_until(|| daemon.said(), || accepted() >= so_far + 7);
    daemon.signal(libc::SIGINT);
    let outcome = daemon.wait();
    assert_eq!(outcome.status, 7, "{outcome:?}");
    for words in ["They are queued", "Wrote out.folded"] {
        assert!(outcome.stderr.contains(words), "{outcome:?}");
    }
    assert!(!outcome.stderr.contains("stopped before") && lab.folded("out.folded").total() > 0);
}
