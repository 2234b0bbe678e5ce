//! Three real daemons push to two real servers, and the totals stay exact whatever is killed.

use std::net::TcpListener;

use profiler_model::Profile;
use profiler_store::{Selection, Store};
use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{Lab, wait_until};

use crate::proxy::{Proxy, Trap};
use crate::support::*;

/// Hosts of both shards.
const HOSTS: [&str; 3] = ["a", "b", "c"];

#[test]
fn the_fleet_is_the_exact_sum_of_its_hosts_after_a_server_and_a_daemon_are_killed() {
    let lab = Lab::default();
    let mut servers = cluster(&lab);
    // Unmerged, the copies of a window stay to be counted, or not.
    servers.iter().for_each(|server| _ = server.query("SYSTEM STOP MERGES"));
    let (_target, config) = busy(&lab);
    lab.write("config.toml", config.replace("200ms", "400ms"));
    let proxy = Proxy::to(servers[0].http);
    let urls = [proxy.url(), servers[0].url(), servers[1].url()];
    let start = |at: usize| {
        let (host, url) = (HOSTS[at], &urls[at]);
        lab.start_profilerd(&format!(
            "--config config.toml --store {host} --label host={host} --push {url}"
        ))
    };
    let wait_for_more = |field: &str, more: u64| {
        for (host, so_far) in HOSTS.map(|host| (host, pushed(&lab, host, field))) {
            let status = || lab.attempt(&format!("profctl status --store {host}")).stdout;
            wait_until(status, || pushed(&lab, host, field) >= so_far + more);
        }
    };
    let [first, second, third] = [0, 1, 2].map(start);
    wait_for_more("sent", 2);
    let status = lab.run(&format!("profctl status --store {}", urls[2]));
    assert!(status.contains("Recording: 3 of 3"), "{status}");

    proxy.catch(Trap::BeforeAnswer);
    drop(first);
    let first = start(0);
    wait_for_more("sent", 2);
    let copies =
        "SELECT count() - uniqExact(stream, window_id) FROM profiles.samples WHERE kind = 'window'";
    assert_ne!(servers[1].query(copies), "0");

    proxy.catch(Trap::MidRequest);
    servers[0].kill();
    for daemon in [&first, &second] {
        daemon.wait_for("Windows wait in the store");
    }
    wait_until(|| first.said(), || pushed(&lab, "a", "backlog") >= 3);
    servers[0].revive();
    wait_for_more("sent", 3);
    for daemon in [first, second, third] {
        daemon.stop();
    }
    // The range ends here, so that it holds the services alone.
    let stopped = jiff::ZonedDateTime::now();
    // A service waits only seconds for its last windows; the next profilerd sends what is left.
    for (host, url) in HOSTS.iter().zip(&urls) {
        let last = lab
            .attempt(&format!("profilerd --store {host} --label host={host} --push {url} -- true"));
        assert!(last.stderr.contains("Windows pushed to"), "{last:?}");
    }

    let everything = |store: Store| {
        let source = store.resolve("10m", &stopped).unwrap();
        store
            .load(&Selection { types: Vec::new(), ..Selection::all_of(source) })
            .unwrap()
            .profile
            .into_saved()
    };
    let own = HOSTS.map(|host| everything(Store::open(&lab.path(host)).unwrap()));
    assert!(own.iter().all(|profile| profile.total().count > 0));
    for server in &servers {
        let shared = everything(connect(&server.url()));
        assert_eq!(sums([&shared]), sums(&own));
        let samples = |profile: &Profile| profile.quality().unwrap().samples;
        assert_eq!(samples(&shared), own.iter().map(samples).sum::<u64>());
        assert_ne!(server.query("SELECT count() FROM profiles.samples_local"), "0");
    }

    // Half a fleet must not pass for the whole.
    servers[1].kill();
    let partial = lab.attempt(&format!("profctl top 10m --store {}", urls[1]));
    assert_eq!(
        (partial.status, partial.stdout.as_str(), partial.stderr.lines().count()),
        (2, "", 1)
    );
}

#[test]
fn a_server_that_never_answers_holds_up_neither_windows_nor_a_reload() {
    let lab = Lab::default();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (silent, [metrics]) = (listener.local_addr().unwrap(), free_addresses());
    let (_target, config) = busy(&lab);
    let url = format!("clickhouse://{silent}/profiles");
    lab.write("config.toml", format!("{config}push = '{url}'\nmetrics = '{metrics}'\n"));
    let daemon = lab.start_profilerd("--config config.toml");
    wait_until(|| daemon.said(), || pushed(&lab, "store", "backlog") >= 5);
    // The first request is still out: none has failed.
    let text = lab
        .run(&format!("curl -sf --noproxy '*' http://{metrics}/metrics http://{metrics}/healthz"));
    for line in [
        format!("profilerd_push_failures_total{{destination=\"{url}\"}} 0"),
        format!("profilerd_push_dropped_windows_total{{destination=\"{url}\"}} 0"),
        format!("profilerd_push_backlog_windows{{destination=\"{url}\"}} "),
        "profilerd_windows_waiting 0".to_owned(),
    ] {
        assert!(text.contains(&line), "{line} in {text}");
    }

    lab.write("config.toml", format!("{}push = ['{url}']\n", config.replace("499", "199")));
    daemon.signal(libc::SIGHUP);
    daemon.wait_for("at 199 Hz");
    assert!(!daemon.said().contains("cannot push"));
}

#[test]
fn without_a_destination_there_is_no_thread_for_pushing() {
    let lab = Lab::default();
    let (_target, config) = busy(&lab);
    lab.write("config.toml", config);
    let daemon = lab.start_profilerd("--config config.toml");
    // A thread names itself once it runs, as all have by the first window.
    wait_until(|| daemon.said(), || lab.attempt("profctl top 5m").status == 0);
    let threads = lab.run(&format!("cat /proc/{}/task/*/comm || true", daemon.pid()));
    assert!(threads.contains("writer") && !threads.contains("push"), "{threads}");
}
