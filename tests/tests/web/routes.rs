//! The server's answers and refusals, as curl gets them.

use profiler_tests::{FRAME_POINTERS, Lab, wait_until};
use serde_json::{Value, json};

use crate::Server;

const STACKS: &str =
    "main;parse;read 30\nmain;parse 10\nmain;draw;read 20\nmain;draw;draw;fill 40\n";

struct Client {
    lab: Lab,
    origin: String,
    token: String,
    _server: Server,
}

impl Client {
    /// In a folder with `given.folded`, `secret.folded`, and a store with the recording `kept`.
    fn of(arguments: &str) -> Self {
        let lab = Lab::default();
        lab.write("given.folded", STACKS);
        lab.write("secret.folded", "main;private 1\n");
        lab.run("profilerd -F 2999 --name kept -- sh -c 'head -c 60M /dev/zero | md5sum'");
        let server = Server::start(&lab, arguments);
        let (origin, token) = server.url.split_once("/?token=").unwrap();
        Self { lab, origin: origin.to_owned(), token: token.to_owned(), _server: server }
    }

    fn curl(&self, flags: &str, path: &str) -> (u16, String) {
        let line =
            format!("curl -gs --noproxy '*' -w %{{http_code}} {flags} '{}{path}'", self.origin);
        let mut body = self.lab.run(&line);
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }

    fn ask(&self, route: &str) -> (u16, String) {
        self.curl(
            &format!("-H 'Authorization: Bearer {}'", self.token),
            &format!("/api/v1/{route}"),
        )
    }

    #[track_caller]
    fn json(&self, route: &str) -> Value {
        let (status, body) = self.ask(route);
        assert_eq!(status, 200, "{route}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    fn refuses(&self, route: &str, status: u16, cause: &str) {
        let answer = self.ask(route);
        assert!(answer.0 == status && answer.1.contains(cause), "{route}: {answer:?}");
    }

    /// Each frame as its depth, name, total and self cost.
    fn frames(&self, route: &str) -> Vec<String> {
        let flame = self.json(route);
        let column = |name: &str, at: usize| &flame["frames"][name][at];
        let frame = |at| {
            let function = &flame["functions"][column("function", at).as_u64().unwrap() as usize];
            let [depth, total, own] = ["depth", "total", "self"].map(|name| column(name, at));
            format!("{depth} {} {total} {own}", function["name"].as_str().unwrap())
        };
        (0..flame["frames"]["depth"].as_array().unwrap().len()).map(frame).collect()
    }
}

#[test]
fn only_a_request_with_the_token_and_our_own_host_is_answered() {
    let client = Client::of("--allow-host proxy.test");
    assert!(client.origin.starts_with("http://127.0.0.1:") && client.token.len() == 32);
    assert_ne!(Server::start(&client.lab, "").url.split_once('=').unwrap().1, client.token);
    for path in ["/", "/api/v1/top", "/api/v1/top?token=", "/api/v1/nothing"] {
        assert_eq!(client.curl("", path).0, 401, "{path}");
    }
    assert_eq!(client.curl("", &format!("/?token={}", &client.token[1..])).0, 401);
    let path = format!("/api/v1/top?token={}", client.token);
    for (host, status) in [
        ("localhost:9", 200),
        ("[::1]", 200),
        ("Proxy.test", 200),
        ("example.org", 403),
        ("127.0.0.1.example.org", 403),
        ("192.0.2.1", 403),
        ("", 403),
    ] {
        assert_eq!(client.curl(&format!("-H 'Host: {host}'"), &path).0, status, "{host}");
    }
    assert_eq!(client.curl("-X DELETE", &path).0, 405);
}

#[test]
fn a_request_names_no_file_but_those_that_were_given() {
    let client = Client::of("given.folded kept");
    let absolute = client.lab.path("secret.folded").display().to_string();
    for word in ["secret.folded", &absolute, "./given.folded", ".", "-", "secret.folded@a="] {
        for route in [
            "top?source=",
            "labels?source=",
            "diff?before=given.folded&after=",
            "download?format=html&source=",
        ] {
            client.refuses(&format!("{route}{word}"), 400, "is no file, recording or time range");
        }
    }
    client.refuses("top?store=.", 400, "no parameter");
    client.refuses("../../secret.folded", 404, "no such route");
    assert_eq!(client.json("top?source=kept")["unit"], "nanoseconds");

    let only_files = Client::of("- < given.folded");
    assert_eq!(only_files.json("top")["total"], 100);
    only_files.refuses("top?source=kept", 400, "not one of the files");
    only_files.refuses("timeline?source=1h", 400, "not one of the files");
    only_files.refuses("recordings", 400, "only files are served");
    for (route, code) in [("timeline?source=-", "no-timeline"), ("diff?source=-", "one-side")] {
        let (_, body) = only_files.ask(route);
        assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["code"], code, "{body}");
    }
}

#[test]
fn a_bad_parameter_gets_400_and_its_cause() {
    let client = Client::of("");
    for (route, cause) in [
        ("top?limit=0", "from 1 to 20000"),
        ("flame?limit=999999999", "from 1 to 200000"),
        ("flame?inverted=maybe", "true or false"),
        ("top?focus=(", "unclosed group"),
        ("search?pattern=a{999}{999}", "size limit"),
        ("top?where=comm", "KEY=VALUE"),
        ("top?wher=comm=sh", "no parameter"),
        ("top?kind=gpu", "cpu, off-cpu, wall, allocated"),
        ("top?source=1h..2h", "does not end after it starts"),
        ("top?source=1h[2h..1h]", "is a time range already"),
        ("top?source=kept&source=kept", "more than once"),
        ("callers", "function is missing"),
        ("callers?functoin=main", "no parameter"),
        ("session?limit=1", "this route takes none"),
        ("speedup?kind=cpu", "this route takes source, where"),
        ("top?where=comm=sh&where=pid", "KEY=VALUE"),
        ("top?no_inline=true&no_inline=true", "more than once"),
        ("top?sort=name", "self or total"),
        ("callers?function=nonesuch", "no sampled function"),
        ("diff?before=kept", "before and after"),
        ("diff?before=kept&after=kept&per=x", "operations before and after"),
        ("download?format=exe", "write html"),
    ] {
        client.refuses(route, 400, cause);
    }
    client.refuses("top?where=comm=nonesuch", 404, "matches nothing");
    client.refuses("top?source=kept[3h..2h]", 404, "the recording has nothing from");
    for (arguments, cause) in [("missing.folded", "is no file"), ("--listen x", "write a port")] {
        let refused = client.lab.attempt(&format!("timeout 60 profctl serve {arguments}"));
        assert!(refused.status == 2 && refused.stderr.contains(cause), "{refused:?}");
    }
}

#[test]
fn graphs_hold_the_widest_frames_of_the_zoom_in_both_directions() {
    let client = Client::of("given.folded");
    let upright = [
        "0 all 100 0",
        "1 main 100 0",
        "2 draw 60 0",
        "3 draw 40 0",
        "4 fill 40 40",
        "3 read 20 20",
        "2 parse 40 10",
        "3 read 30 30",
    ];
    assert_eq!(client.frames("flame"), upright);
    let inverted = [
        "0 all 100 0",
        "1 fill 40 0",
        "2 draw 40 0",
        "3 draw 40 0",
        "4 main 40 40",
        "1 parse 10 0",
        "2 main 10 10",
        "1 read 50 0",
        "2 draw 20 0",
        "3 main 20 20",
        "2 parse 30 0",
        "3 main 30 30",
    ];
    assert_eq!(client.frames("flame?inverted=true"), inverted);
    assert_eq!(client.frames("flame?limit=3"), upright[..3]);
    assert_eq!(client.json("flame?limit=3")["complete"], false);

    let functions = client.json("flame")["functions"].as_array().unwrap().clone();
    let id =
        |name| functions.iter().find(|one| one["name"] == name).unwrap()["id"].as_str().unwrap();
    let zoomed = client.frames(&format!("flame?zoom={}.{}", id("main"), id("parse")));
    assert_eq!(zoomed, [0, 1, 6, 7].map(|at| upright[at]));
    let zoomed = format!("flame?inverted=true&zoom={}.{}", id("read"), id("draw"));
    assert_eq!(client.frames(&zoomed), [0, 7, 8, 9].map(|at| inverted[at]));
    assert_eq!(client.json(&zoomed)["complete"], true);

    assert_eq!(client.json("search?pattern=draw|read")["matched"], 90.0);
    let callers = client.json("callers?function=draw");
    assert_eq!(callers["callers"], json!([{ "name": "main", "cost": 60 }]));
    assert_eq!(
        callers["callees"],
        json!([{ "name": "fill", "cost": 40 }, { "name": "read", "cost": 20 }])
    );
}

#[test]
fn the_summary_counts_the_quality_of_the_samples_that_it_selects() {
    let client = Client::of("kept given.folded");
    let summary = |filters: &str| client.json(&format!("summary?{filters}"));
    let all = summary("");
    assert!(all["quality"]["counts"]["binaries"]["head"].is_object(), "{all}");
    for filters in ["where=comm=md5sum", "focus=/md5sum$"] {
        let part = summary(filters);
        let counts = &part["quality"]["counts"];
        assert!(part["samples"].as_u64() < all["samples"].as_u64(), "{part}");
        assert_eq!(counts["samples"], part["samples"]);
        assert!(counts["binaries"]["head"].is_null(), "{part}");
        let fields = "frames lost lost_mappings cut guessed guesses unnamed unnamed_samples";
        assert!(fields.split(' ').all(|field| !counts[field].is_null()), "{counts}");
        assert!(!part["notes"].to_string().contains("Stacks:"), "{part}");
    }
    assert!(summary("source=given.folded")["quality"].is_null());
}

#[test]
fn a_timeline_and_the_values_of_a_label_add_up_to_the_profile() {
    let client = Client::of("");
    let total = client.json("top")["total"].as_f64().unwrap();
    let list = |value: &Value| value.as_array().unwrap().clone();
    let points = list(&client.json("timeline")["points"]);
    let costs = points.iter().flat_map(|point| list(&point["costs"]));
    assert_eq!(costs.map(|cost| cost.as_f64().unwrap()).sum::<f64>(), total);
    let values = client.json("values?key=comm");
    assert_eq!(values["total"].as_f64(), Some(total));
    assert!(list(&values["rows"]).iter().any(|row| row["name"] == "md5sum"));
}

#[test]
fn a_filtered_timeline_counts_each_window_once_where_recordings_overlap() {
    let client = Client::of("");
    client.lab.build("split.c", FRAME_POINTERS);
    client.lab.run(
        "profilerd -F 997 --window 700ms -- ./split 1500 & first=$!
         profilerd -F 997 --window 450ms -- ./split 1500; wait $first",
    );
    let total = client.json("summary?source=1m&focus=half")["total"].as_f64().unwrap();
    let timeline = client.json("timeline?source=1m&focus=half&points=5000");
    let costs = timeline["points"].as_array().unwrap().iter().map(|point| &point["costs"][0]);
    let drawn: f64 = costs.map(|cost| cost.as_f64().unwrap()).sum();
    assert!((drawn - total).abs() < 100.0, "{drawn} of {total}");
}

#[test]
fn a_running_sweep_resolves_to_the_runs_that_have_ended() {
    let client = Client::of("");
    client.lab.build("split.c", FRAME_POINTERS);
    // The fifth run goes on until the test ends.
    client.lab.write("run.sh", "echo >> runs; test $(wc -l < runs) -lt 5 && exec ./split $1\n./split 300; touch last; exec sleep 60\n");
    let _recorder = client.lab.start_profilerd(
        "-F 997 --window 100ms --name ab --repeat 3 --vary ms=150,300 -- sh run.sh {ms}",
    );
    wait_until(|| "the fifth run".to_owned(), || client.lab.path("last").exists());
    let is_stored = || client.lab.attempt("profctl top ab@run=3").status == 0;
    wait_until(|| "a window of the fifth run".to_owned(), is_stored);
    let resolved = client.json("resolve?source=ab");
    let source = resolved["source"].as_str().unwrap();
    assert!(resolved["live"] == true && source.contains(".."), "{resolved}");
    let [pinned, named] = [source, "ab"].map(|it| client.json(&format!("diff?source={it}")));
    for field in ["per", "before", "after", "changes"] {
        assert!(!named[field].is_null() && pinned[field] == named[field], "{pinned}\n{named}");
    }
    let name = |more| client.json(&format!("summary?source={source}{more}"))["name"].clone();
    assert_eq!(name(""), source);
    assert!(name("&names=true").as_str().unwrap().starts_with("ab["));
}

#[test]
fn source_lines_are_not_taken_from_a_file_that_only_has_the_same_name() {
    let client = Client::of("-I .");
    client.lab.build("split.c", FRAME_POINTERS);
    client.lab.run("profilerd -F 997 --name split -- ./split 100; seq 1000 > split.c");
    let texts = || {
        let lines = client.json("lines?source=split&function=burn");
        lines["rows"].as_array().unwrap().iter().filter(|row| !row["text"].is_null()).count()
    };
    assert_eq!(texts(), 0);
    client.lab.run("cp $W/split.c .");
    assert!(texts() > 0);
    client.refuses("lines?source=split&function=absent", 400, "no sampled function");
}
