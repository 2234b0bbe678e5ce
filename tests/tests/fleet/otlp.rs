//! Pushing OTLP profiles to a strict stand-in, which reads them with OpenTelemetry's own classes.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use profiler_model::{Event, Measure, Profile, SampleType, SeriesId, Span};
use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{FRAME_POINTERS, Folded, Lab, Running, rig, wait_until};
use serde_json::{Value, json};

use crate::secrets::certify;
use crate::support::*;

const CPU: &str = "process_cpu:cpu:nanoseconds:cpu:nanoseconds";

/// The line that starts the stand-in, but for its arguments.
pub fn stand_in() -> String {
    format!("env PYTHONPATH={} python3 -B {SCRIPTS}/otlp.py", rig().join("otlp").display())
}

fn start(lab: &Lab, address: SocketAddr, authorization: &str) -> Running {
    let (host, port) = (address.ip(), address.port());
    let mock = lab.start(&format!("{} {host} {port} {authorization}", stand_in()));
    mock.wait_for("ready");
    mock
}

fn mock(lab: &Lab) -> (Running, String) {
    let [address] = free_addresses();
    (start(lab, address, ""), format!("otlp://{address}"))
}

fn requests(lab: &Lab) -> Vec<Value> {
    let count = std::fs::read_dir(lab.path("accepted")).unwrap().count();
    let read = |number| serde_json::from_str(&lab.read(&format!("accepted/{number}.json")));
    (0..count).map(|number| read(number).unwrap()).collect()
}

/// The samples of the host `h`.
pub fn accepted(lab: &Lab) -> Vec<Value> {
    let all = requests(lab)
        .into_iter()
        .flat_map(|mut it| serde_json::from_value::<Vec<Value>>(it["samples"].take()).unwrap());
    all.filter(|sample| sample["resource"]["host.name"] == "h").collect()
}

/// The sums of values by these fields, as `A B=SUM`.
fn totals(samples: &[Value], fields: &[&str]) -> Vec<String> {
    let mut sums = BTreeMap::<String, u64>::new();
    for sample in samples {
        let key = Vec::from_iter(fields.iter().map(|&it| sample[it].as_str().unwrap_or("none")));
        *sums.entry(key.join(" ")).or_default() += sample["value"].as_u64().unwrap();
    }
    sums.into_iter().map(|(key, sum)| format!("{key}={sum}")).collect()
}

/// Turns each sample of a series into `count` events, of which the nth has the span `span(n)`.
fn add_events(window: &mut Profile, series: SeriesId, span: impl Fn(u64) -> Option<u64>) {
    let start = window.meta.start.unwrap().as_nanosecond() as i64;
    for sample in Vec::from_iter(window.all_series()[series.index()].samples()) {
        for n in 0..sample.cost.count {
            window.events.push(Event {
                time: start + 1000 * n as i64,
                series,
                stack: sample.stack,
                labels: sample.labels,
                weight: sample.cost.value / sample.cost.count,
                span: span(n).map(|id| Span { trace_id: [0xab; 16], span_id: id.to_be_bytes() }),
                ..Event::default()
            });
        }
    }
}

#[test]
fn totals_equal_the_stores_through_a_slow_and_a_killed_receiver() {
    let lab = Lab::default();
    let [address] = free_addresses();
    lab.write("script", "slow\nok\nlost\nslow\nhang\n");
    let first = start(&lab, address, "");
    lab.build("brief.c", &format!("{FRAME_POINTERS} -Wl,--build-id=0xfeed1234"));
    let target = lab.start("nice ./brief 120000");
    let url = format!("otlp://{address}");
    let flags = "-F 499 --window 200ms --off-cpu --store h --name all --label host=h";
    let daemon = lab.start_profilerd(&format!("--pid {} {flags} --push {url}", target.pid()));
    // It has stored a request, and dies before its answer.
    first.wait_for("hanging");
    assert!(!first.said().contains("status 4"), "{}", first.said());
    drop(first);
    daemon.wait_for("no answer");
    let second = start(&lab, address, "");
    daemon.stop();
    flush(&lab, &url);
    assert!(!second.said().contains("status 4"), "{}", second.said());

    let (cpu, others): (Vec<_>, Vec<_>) =
        accepted(&lab).into_iter().partition(|it| it["type"] == CPU);
    let own = Folded::parse(&lab.run("profctl folded all --store h --kind cpu")).total();
    assert_eq!(totals(&cpu, &[]), [format!("={own}")]);
    let number = |sample: &Value, field| sample[field].as_u64().unwrap();
    let stored = |kind| lab.json(&format!("top all --store h --kind {kind}"))["total"].clone();
    let time: u64 = cpu.iter().map(|it| number(it, "value") * number(it, "period")).sum();
    // A period is rounded to a nanosecond.
    assert!((time as f64 - stored("cpu").as_f64().unwrap()).abs() <= own as f64);
    let waits = others.iter().filter(|it| it["type"] == "off_cpu:off_cpu:nanoseconds::");
    let waited: u64 = waits.map(|it| number(it, "value")).sum();
    assert_eq!(waited as f64, stored("off-cpu").as_f64().unwrap());

    let work = cpu.iter().find(|it| it["leaf"] == "work" && it["stack"].is_array()).unwrap();
    assert_eq!(work["times"].as_array().unwrap().len() as u64, number(work, "value"));
    assert_eq!(work["resource"]["process.pid"], target.pid());
    assert_eq!(work["stack"][0]["build_id"], "feed1234");
}

#[test]
fn attributes_and_frames_follow_the_semantic_conventions() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    let (uid, id) = ("1f2e3d4c-0000-4000-8000-00000000abcd", "0123456789abcdef".repeat(4));
    let cgroup = format!("/kubepods/pod{uid}/{id}");
    let pod = format!(
        "comm=node,pid=7,uid=0,thread=io,cgroup={cgroup},container=0123456789ab,route=/cart,\
         pod=api-x2x4z,namespace=shop,container_name=api,image=r:5000/api:1.4"
    );
    let samples = [
        (&*pod, "[truncated];at_4096;py_outer;py_inlined;sys_read", 5),
        ("comm=nginx,unit=web.service", "main", 3),
        ("comm=java,service_name=billing", "main", 2),
    ];
    Host::service(&lab, &url, "h", "region=eu").record(recently(), &samples);
    flush(&lab, &url);

    let samples = accepted(&lab);
    let of = |service: &str| {
        let found = samples.iter().find(|it| it["resource"]["service.name"] == service);
        found.unwrap_or_else(|| panic!("no {service}: {}", mock.said()))
    };
    assert_eq!([of("api"), of("web"), of("billing")].map(|it| it["value"].clone()), [5, 3, 2]);
    let resource = json!({
        "service.name": "api", "service.namespace": "shop", "host.name": "h", "region": "eu",
        "process.pid": 7, "process.user.id": 0, "process.executable.name": "node",
        "process.linux.cgroup": cgroup, "container.id": id,
        "container.image.name": "r:5000/api", "container.image.tags": ["1.4"],
        "k8s.pod.name": "api-x2x4z", "k8s.pod.uid": uid, "k8s.namespace.name": "shop",
        "k8s.container.name": "api",
    });
    assert_eq!(of("api")["resource"], resource);
    assert_eq!(of("api")["attributes"], json!({"thread.name": "io", "route": "/cart"}));
    let location = |lines: &[&str], kind, address, binary| json!({"lines": lines, "type": kind, "address": address, "binary": binary, "build_id": "abc123"});
    let stack = json!([
        location(&["sys_read app.c:0:8"], "kernel", 0, "[kernel]"),
        location(&["py_inlined app.c:3:10", "py_outer app.c:3:8"], "cpython", 0, "/bin/app"),
        location(&["[app] app.c:0:7"], "native", 4096, "/bin/app"),
        {"lines": ["[truncated] :0:0"], "type": null, "address": 0, "binary": "", "build_id": null},
    ]);
    assert_eq!(of("api")["stack"], stack);
}

#[test]
fn each_series_has_the_type_that_receivers_know_and_spans_become_links() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    let mut host = Host::service(&lab, &url, "h", "");
    let mut window = host.window_of_every_type(recently());
    add_events(&mut window, SeriesId::default(), |n| {
        [None, Some(1), Some(2)].get(n as usize).copied().unwrap_or(Some(1))
    });
    let allocated = window.intern_series(Measure::from(SampleType::ALLOCATED));
    add_events(&mut window, allocated, |n| (n == 0).then_some(2));
    host.recorder.write_window(&window).unwrap();
    drop(host);
    flush(&lab, &url);

    let link = |id| format!("{}-{id:016x}", "ab".repeat(16));
    let expected = [
        "cache_misses:cache_misses:count:cache_misses:count miss none=7000".to_owned(),
        format!("memory:alloc_space:bytes:memory:bytes grow {}=1024", link(2)),
        "memory:alloc_space:bytes:memory:bytes grow none=3072".to_owned(),
        "memory:inuse_space:bytes:memory:bytes grow none=1024".to_owned(),
        "memory:resident:bytes:memory:bytes [no none=500".to_owned(),
        format!("off_cpu:off_cpu:nanoseconds:: read none={}", 3 * PERIOD),
        format!("{CPU} work {}=3", link(1)),
        format!("{CPU} work {}=1", link(2)),
        format!("{CPU} work none=1"),
    ];
    assert_eq!(totals(&accepted(&lab), &["type", "leaf", "link"]), expected, "{}", mock.said());
}

#[test]
fn a_large_window_is_split_and_counts_once_across_lost_answers_and_daemons() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    let names: Vec<_> = (0..200).map(|n| format!("{n}{};long", "x".repeat(8000))).collect();
    let mut samples = Vec::from_iter(names.iter().map(|stack| ("comm=a", stack.as_str(), 1)));
    samples.push(("comm=b", "main;spans", 17_000));
    let mut host = Host::service(&lab, &url, "h", "");
    let start = recently();
    let mut window = host.window(start, &samples);
    add_events(&mut window, SeriesId::default(), |n| Some(n + 1));
    host.recorder.write_window(&window).unwrap();
    // It starts where the parts of the one before lie.
    host.record(start, &[("comm=b", "beside", 7)]);
    drop(host);

    for _ in 0..2 {
        lab.write("script", "ok\nlost\n".to_owned() + &"503 unavailable\n".repeat(100));
        assert!(flush(&lab, &url).contains("windows not pushed"));
    }
    lab.write("script", "");
    flush(&lab, &url);
    let samples = accepted(&lab);
    assert_eq!(
        totals(&samples, &["leaf"]),
        ["beside=7", "long=200", "spans=17000"],
        "{}",
        mock.said()
    );
    assert_eq!(totals(&samples, &["link"]).len(), 17_001);
}

#[test]
fn a_partial_success_is_dropped_and_only_what_may_pass_later_is_retried() {
    let lab = Lab::default();
    let (mock, url) = mock(&lab);
    let mut host = Host::service(&lab, &url, "h", "");
    for name in ["partly", "warned", "invalid", "broken", "delayed", "limited"] {
        host.record(recently(), &[("comm=a", name, 1)]);
    }
    drop(host);
    let script = "200 1 over quota\n200 0 upgrade soon\n400 bad data\n500 oops\n\
        503 unavailable\nok\n400 push rate limit (4 MB) exceeded\n";
    lab.write("script", script);
    lab.write("config.toml", "comm = ['^no such program$']\nwindow = '100ms'");
    let daemon = lab.start_profilerd(&format!("--config config.toml --store h --push {url}"));
    wait_until(|| daemon.said() + &mock.said(), || pushed(&lab, "h", "sent") >= 3);
    assert_eq!(["dropped", "failures"].map(|field| pushed(&lab, "h", field)), [3, 2]);
    assert_eq!(totals(&accepted(&lab), &["leaf"]), ["delayed=1", "limited=1"]);
    for words in ["rejected 1 of the profiles (over quota)", "upgrade soon", "400 (bad data)"] {
        assert!(daemon.said().contains(words), "{}", daemon.said());
    }
}

#[test]
fn it_has_the_tls_and_credentials_of_the_others_and_refuses_the_port_of_grpc() {
    let lab = Lab::default();
    let [address] = free_addresses();
    certify(&lab, address);
    let _mock = start(&lab, address, "'Bearer s3cret'");
    let url = format!("otlp+https://{address}/otlp?tenant=a");
    Host::service(&lab, &url, "h", "").record(recently(), &[("comm=a", "main", 1)]);
    let whole = format!("otlp+https://{address}/otlp/v1development/profiles?tenant=a&ca=ca.pem");
    let push = |token| {
        let line =
            format!("PROFILERD_OTLP_TOKEN={token} profilerd --store h --push '{whole}' -- env");
        let outcome = lab.attempt(&line).expect_success(&line);
        assert!(!format!("{outcome:?}").contains("s3cret"), "{outcome:?}");
        outcome.stderr
    };
    assert!(push("s3cret-old").contains("Bearer [hidden] is not allowed"));
    push("s3cret");
    assert_eq!(totals(&accepted(&lab), &["leaf"]), ["main=1"]);
    let request = &requests(&lab)[0];
    assert_eq!([&request["tenant"], &request["path"]], ["a", "/otlp/v1development/profiles"]);

    let refused = "otlp://localhost:4317".parse::<profiler_remote::Address>().unwrap_err();
    assert!(refused.to_string().contains("use the HTTP port, 4318"));
}
