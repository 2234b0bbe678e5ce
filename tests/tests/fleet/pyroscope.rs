//! Pushing to a stand-in for Pyroscope that enforces its limits. Go's pprof reads what it accepted.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use jiff::SignedDuration;
use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{FRAME_POINTERS, Folded, Lab, Running, wait_until};
use serde_json::{Value, json};

use crate::secrets::certify;
use crate::support::*;

pub fn start(lab: &Lab, address: SocketAddr, authorization: &str) -> Running {
    let (host, port) = (address.ip(), address.port());
    let mock =
        lab.start(&format!("python3 -B {SCRIPTS}/pyroscope.py {host} {port} {authorization}"));
    mock.wait_for("ready");
    mock
}

fn mock(lab: &Lab) -> (Running, String) {
    let [address] = free_addresses();
    (start(lab, address, ""), format!("pyroscope://{address}"))
}

/// What was accepted of the host `h`: each profile's file, and its request.
fn accepted(lab: &Lab) -> Vec<(String, Value)> {
    let count = std::fs::read_dir(lab.path("accepted")).unwrap().count() / 2;
    let read = |number| {
        let request: Value =
            serde_json::from_str(&lab.read(&format!("accepted/{number}.json"))).unwrap();
        (format!("accepted/{number}.pb.gz"), request)
    };
    (0..count).map(read).filter(|(_, request)| request["labels"]["instance"] == "h").collect()
}

/// Each function's own samples or nanoseconds in all those profiles, as pprof adds them up.
fn pprof(lab: &Lab, column: &str) -> BTreeMap<String, u64> {
    let of_cpu = accepted(lab).into_iter().filter(|it| it.1["labels"]["__name__"] == "process_cpu");
    let files: Vec<_> = of_cpu.map(|(file, _)| file).collect();
    let flags = "-symbolize=none -top -nodefraction=0 -nodecount=0";
    let unit = if column == "cpu" { "-unit=ns" } else { "" };
    let top = lab
        .run(&format!("go tool pprof {flags} {unit} -sample_index={column} {}", files.join(" ")));
    let rows = top.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(|line| {
        let cells: Vec<_> = line.split_whitespace().collect();
        (cells[5].to_owned(), cells[0].trim_end_matches("ns").parse().unwrap())
    });
    rows.filter(|&(_, own)| own > 0).collect()
}

#[test]
fn a_real_recording_arrives_whole() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    lab.build("brief.c", FRAME_POINTERS);
    lab.run(&format!("profilerd -F 999 --window 100ms --label host=h --push {url} -- ./brief 300"));
    let own = Folded::parse(&lab.run("profctl folded")).total();
    assert!(own > 0 && !mock.said().contains("status 4"), "{}", mock.said());
    assert_eq!(pprof(&lab, "samples").values().sum::<u64>(), own);
}

#[test]
fn labels_follow_its_conventions() {
    let lab = Lab::default();
    let (_mock, url) = mock(&lab);
    let long = "é".repeat(1500);
    let mut host = Host::service(&lab, &url, "h", &format!("app.tier-1=front,long=x{long}"));
    host.record(
        recently(),
        &[
            ("comm=nginx,pid=1,thread=a,uid=0,cgroup=/a,unit=web.service", "main;serve", 5),
            ("comm=nginx,pid=2,thread=b,uid=0,cgroup=/a,unit=web.service", "main;serve", 4),
            ("comm=kworker/3:1,unit=session-7.scope", "sys_work", 3),
            ("comm=java,container=0123abcd,service=api", "main;run", 2),
            ("comm=node,pod=cart-x2x4z,namespace=shop,container_name=cart,image=cart:2", "run", 1),
        ],
    );
    drop(host);
    flush(&lab, &url);

    let common = json!({"__name__": "process_cpu", "instance": "h", "app_tier_1": "front", "long": format!("x{}", &long[..2046])});
    let expected = [
        json!({"service_name": "web", "comm": "nginx", "systemd_unit": "web.service"}),
        json!({"service_name": "kworker", "comm": "kworker"}),
        json!({"service_name": "api", "service": "api", "comm": "java", "container_id": "0123abcd"}),
        json!({"service_name": "shop/cart", "comm": "node", "pod": "cart-x2x4z", "namespace": "shop", "container": "cart", "image": "cart:2"}),
    ];
    let expected = expected.map(|own| {
        [&common, &own].into_iter().flat_map(|it| it.as_object().unwrap().clone()).collect()
    });
    let labels: Vec<_> =
        accepted(&lab).into_iter().map(|(_, request)| request["labels"].clone()).collect();
    assert_eq!(labels, expected.map(Value::Object));
    let nanoseconds =
        [("serve", 9), ("sys_work", 3), ("run", 3)].map(|(name, n)| (name.to_owned(), n * PERIOD));
    assert_eq!(pprof(&lab, "cpu"), nanoseconds.into());
    let raw = lab.run("go tool pprof -symbolize=none -raw accepted/0.pb.gz");
    assert!(
        raw.contains("PeriodType: cpu nanoseconds")
            && raw.contains("samples/count cpu/nanoseconds"),
        "{raw}"
    );

    let many: String = (0..25).map(|number| format!(" --label key{number}=1")).collect();
    for (labels, words) in
        [(many.as_str(), "drop 1 of yours"), ("--label a.b=1 --label a-b=2", "`a_b`")]
    {
        assert!(
            lab.attempt(&format!("profilerd --push {url} {labels} -- true")).stderr.contains(words)
        );
    }
}

#[test]
fn waits_memory_and_events_have_profile_types_of_their_own() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    // As many labels as are allowed, beside which one of ours has to give way.
    let own = Vec::from_iter((0..24).map(|number| format!("key{number}=1"))).join(",");
    let mut host = Host::service(&lab, &url, "h", &own);
    host.recorder.write_window(&host.window_of_every_type(recently())).unwrap();
    drop(host);
    flush(&lab, &url);

    let describe = |(file, request): (String, Value)| {
        let raw = lab.run(&format!("go tool pprof -symbolize=none -raw {file}"));
        let period = raw.lines().find_map(|line| line.strip_prefix("PeriodType: ")).unwrap();
        let columns =
            Vec::from_iter(raw.split_once("Samples:").unwrap().1.split_whitespace().take(2));
        let [name, delta] = ["__name__", "__delta__"].map(|key| &request["labels"][key]);
        format!("{name} {delta} ({}) {}", period.trim(), columns.join(" ").replace("[dflt]", ""))
    };
    let expected = [
        r#""process_cpu" null (cpu nanoseconds) samples/count cpu/nanoseconds"#,
        r#""off_cpu" null () off_cpu/nanoseconds 30000000:"#,
        r#""memory" "false" (space bytes) alloc_space/bytes 4096:"#,
        r#""memory" "false" (space bytes) inuse_space/bytes 1024:"#,
        r#""memory" "false" (space bytes) resident/bytes 500:"#,
        r#""cache_misses" null (cache_misses count) cache_misses/count 7000:"#,
    ];
    assert_eq!(
        Vec::from_iter(accepted(&lab).into_iter().map(describe)),
        expected,
        "{}",
        mock.said()
    );
}

#[test]
fn a_window_past_every_limit_is_split_and_nothing_is_lost() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    let stacks =
        (0..20_000).map(|n| ("comm=many".to_owned(), format!("a{};b{};leaf", n / 200, n % 200)));
    let names = (0..600).map(|n| ("comm=long".to_owned(), format!("{n}{};leaf", "x".repeat(8000))));
    let programs = (0..6000).map(|n| (format!("comm=job{n},pid={n}"), "main;leaf".to_owned()));
    let samples: Vec<_> = stacks.chain(names).chain(programs).collect();
    let samples: Vec<_> =
        samples.iter().map(|(labels, stack)| (labels.as_str(), stack.as_str(), 1)).collect();
    Host::service(&lab, &url, "h", "").record(recently(), &samples);
    flush(&lab, &url);
    assert!(!mock.said().contains("status 4"), "{}", mock.said());
    assert_eq!(pprof(&lab, "samples"), [("leaf".to_owned(), 26_600)].into());
    assert!(accepted(&lab).len() < 70);
}

#[test]
fn what_may_pass_later_is_retried_once_each_and_what_never_will_is_dropped() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    let mut host = Host::service(&lab, &url, "h", "");
    let two_series = |name| [("comm=a", name, 20), ("comm=b", name, 1)];
    host.record(recently() - SignedDuration::from_secs(3600), &two_series("too_old"));
    for name in ["first", "second", "third"] {
        host.record(recently(), &two_series(name));
    }
    drop(host);

    // A daemon that ends in the middle of a window leaves the rest of it to the next.
    lab.write("script", format!("ok\nok\nok\n{}", "503 unavailable\n".repeat(1000)));
    let said = flush(&lab, &url);
    assert!(
        said.contains("outside of ingestion window") && said.contains("windows not pushed"),
        "{said}"
    );

    let script = [
        "429 push rate limit exceeded",
        "ok",
        "408 timeout",
        "ok",
        "429 Maximum active series limit exceeded",
        "500 oops",
    ];
    lab.write("script", script.join("\n"));
    lab.write("config.toml", "comm = ['^no such program$']\nwindow = '100ms'");
    let daemon = lab.start_profilerd(&format!("--config config.toml --store h --push {url}"));
    wait_until(|| daemon.said() + &mock.said(), || pushed(&lab, "h", "sent") >= 3);
    assert_eq!(["dropped", "failures"].map(|field| pushed(&lab, "h", field)), [1, 3]);
    let expected = [("first", 21), ("second", 20), ("third", 21)];
    assert_eq!(
        pprof(&lab, "samples"),
        expected.map(|(name, count)| (name.to_owned(), count)).into()
    );
}

#[test]
fn a_new_token_is_picked_up_and_the_old_one_is_never_shown() {
    let lab = Lab::default();
    let [address] = free_addresses();
    certify(&lab, address);
    let _mock = start(&lab, address, "'Bearer s3cret-new'");
    let url = format!("pyroscope+https://{address}/behind/a/proxy?tenant=team-a");
    Host::service(&lab, &url, "h", "").record(recently(), &[("comm=a", "main", 1)]);
    lab.write("login", "token = s3cret-old");
    lab.write("config.toml", format!("comm = ['^no such program$']\nwindow = '100ms'\npush = '{url}&ca=ca.pem&credentials=login'"));
    let daemon = lab.start_profilerd("--config config.toml --store h");
    // The stand-in repeats the header, as some proxies do.
    daemon.wait_for("Bearer [hidden] is not allowed");
    wait_until(
        || daemon.said(),
        || lab.attempt("profctl status --store h").stdout.contains("[hidden]"),
    );
    lab.write("login", "token = s3cret-new");
    daemon.wait_for("works again");

    let request = &accepted(&lab)[0].1;
    assert_eq!(request["tenant"], "team-a");
    assert_eq!(request["path"], "/behind/a/proxy/push.v1.PusherService/Push");
    assert_eq!(lab.attempt(&format!("grep -rq s3cret h /proc/{}/cmdline", daemon.pid())).status, 1);
    assert!(!daemon.stop().stderr.contains("s3cret"));
}

#[test]
fn a_limit_on_the_rate_is_waited_out_at_the_end() {
    let lab = Lab::default();
    let (_mock, url) = mock(&lab);
    Host::service(&lab, &url, "h", "").record(recently(), &[("comm=a", "main", 3)]);
    lab.write("script", "429 push rate limit exceeded\n".repeat(3));
    flush(&lab, &url);
    assert_eq!(pprof(&lab, "samples"), [("main".to_owned(), 3)].into());
}

#[test]
fn parts_windows_and_recordings_of_one_series_each_count_once_across_retries() {
    let lab = Lab::default();
    let (_mock, url) = mock(&lab);
    let stacks: Vec<_> = (0..400).map(|n| format!("{n}{};large", "x".repeat(8000))).collect();
    let large: Vec<_> = stacks.iter().map(|stack| ("comm=a", stack.as_str(), 1)).collect();
    let start = recently();
    let mut host = Host::service(&lab, &url, "h", "");
    host.record(start, &large);
    // Short windows and runs start where the parts of the one before lie.
    for (microseconds, run) in [(1, 1), (1000, 2), (2000, 3)] {
        let labels = format!("comm=a,run={run}");
        host.record(start + SignedDuration::from_micros(microseconds), &[(&labels, "short", 5)]);
    }
    drop(host);
    Host::service(&lab, &url, "h", "").record(start, &[("comm=a", "beside", 7)]);

    // Each of these daemons ends at an answer that is lost, and the next sends that part again.
    for _ in 0..2 {
        lab.write("script", "ok\nlost\n".to_owned() + &"503 unavailable\n".repeat(100));
        assert!(flush(&lab, &url).contains("windows not pushed"));
    }
    lab.write("script", "");
    flush(&lab, &url);
    let expected = [("large", 400), ("short", 15), ("beside", 7)];
    assert_eq!(pprof(&lab, "samples"), expected.map(|(name, n)| (name.to_owned(), n)).into());
}

#[test]
fn a_program_that_is_named_like_the_rest_is_kept_beside_it() {
    let lab = Lab::default();
    let (_mock, url) = mock(&lab);
    let programs: Vec<_> = (0..60).map(|n| format!("comm=job{n}")).collect();
    let mut samples: Vec<_> = programs.iter().map(|labels| (labels.as_str(), "leaf", 1)).collect();
    samples.push(("comm=[others]", "leaf", 40));
    Host::service(&lab, &url, "h", "").record(recently(), &samples);
    flush(&lab, &url);
    assert_eq!(pprof(&lab, "samples"), [("leaf".to_owned(), 100)].into());
}

#[test]
fn a_service_with_many_routes_keeps_its_whole_total() {
    let lab = Lab::default();
    let (_mock, url) = mock(&lab);
    let routes: Vec<_> = (0..130).map(|n| format!("comm=api,route=/{n}")).collect();
    let samples: Vec<_> = routes.iter().map(|labels| (labels.as_str(), "leaf", 1)).collect();
    Host::service(&lab, &url, "h", "").record(recently(), &samples);
    flush(&lab, &url);
    let sent = accepted(&lab);
    assert!(sent.iter().all(|(_, request)| request["labels"]["service_name"] == "api"));
    assert_eq!((sent.len(), pprof(&lab, "samples")), (101, [("leaf".to_owned(), 130)].into()));
}
