//! What only a fleet has: many hosts, hosts out of step, and a server behind the web page.

use profiler_store::Note;
use profiler_tests::Lab;

use crate::answers::{RANGE, fill, range};
use crate::support::*;

#[test]
fn the_web_page_gets_its_answers_from_the_fleet() {
    let lab = Lab::default();
    let mut server = server(&lab);
    for number in [1, 2, 3, 4] {
        fill(&lab, &server.url(), number);
    }
    let page = lab.start(&format!("profctl serve --store {}", server.url()));
    page.wait_for("token=");
    let said = page.said();
    let (root, token) = said.lines().next().unwrap().split_once('?').unwrap();
    let get = |route: &str| {
        lab.run(&format!(
            "curl -s --noproxy '*' -w ' %{{http_code}}' '{root}api/v1/{route}&{token}'"
        ))
    };
    let sides = format!("before={RANGE}@version=1.3&after={RANGE}@version=1.4");
    for (route, words) in [
        ("recordings?limit=9".to_owned(), "clickhouse://"),
        (format!("timeline?source={RANGE}&by=host"), "web3"),
        (format!("labels?source={RANGE}"), "version"),
        (format!("values?source={RANGE}&key=version"), "1.4"),
        (format!("flame?source={RANGE}"), "sys_write"),
        (format!("top?source={RANGE}&kind=off-cpu"), r#""reason":"lock""#),
        (format!("diff?{sides}"), "slower"),
    ] {
        let answer = get(&route);
        assert!(answer.ends_with(" 200") && answer.contains(words), "{route}: {answer}");
    }
    server.kill();
    let answer = get("recordings?limit=9");
    assert!(answer.ends_with(" 502") && answer.contains("no answer"), "{answer}");
}

#[test]
fn hosts_that_are_out_of_step_give_an_even_rate() {
    let lab = Lab::default();
    let server = server(&lab);
    for offset in [0, 2, 4, 6, 8] {
        let mut host = Host::service(&lab, &server.url(), &format!("h{offset}"), "");
        (0..6)
            .for_each(|window| host.record(at(offset + 10 * window), &[("comm=api", "main", 100)]));
        host.push();
    }
    let fleet = connect(&server.url());
    let sum = fleet.load(&range(20, 50)).unwrap().profile;
    assert_eq!((sum.total().count, sum.meta.duration.as_secs()), (1500, 30));
    let points = fleet.timeline(&range(20, 50), "comm", 100).unwrap();
    let points: Vec<_> =
        points.iter().map(|it| (it.span.start, it.span.end, it.totals[0].1.count)).collect();
    assert_eq!(points, [20, 30, 40].map(|start| (at(start), at(start + 10), 500)));
}

#[test]
fn of_many_hosts_some_are_drawn_and_lost_stacks_are_told() {
    let lab = Lab::default();
    let server = server(&lab);
    for number in 0..36 {
        let mut host = Host::service(&lab, &server.url(), &format!("h{number}"), "");
        host.record(at(0), &[("comm=api", "main;work", 7)]);
        host.push();
    }
    let fleet = connect(&server.url());
    let drawn = fleet.replicates(&range(0, 10), 10).unwrap();
    assert_eq!(drawn.notes, [Note::HostsAsRuns { hosts: 36, runs: 32 }]);
    assert!(
        drawn.profiles.iter().all(|it| (it.total().count, it.meta.duration.as_secs()) == (7, 10))
    );
    // The first host sent the stack, and the others found it there.
    assert_eq!(server.query("SELECT count() FROM profiles.stacks"), "1");

    server.query("TRUNCATE TABLE profiles.stacks");
    let top = lab.run(&format!("profctl top {RANGE} --store {}", server.url()));
    assert!(top.contains("lacks some stacks") && top.contains("2.52 s"), "{top}");
}

#[test]
fn a_frame_that_has_lost_its_details_does_not_pass_for_a_sound_one() {
    let lab = Lab::default();
    let server = server(&lab);
    let mut host = Host::service(&lab, &server.url(), "h", "");
    host.record(at(0), &[("comm=api", "main;guessed_call", 7)]);
    host.push();
    for sql in [
        "CREATE TABLE kept ENGINE = Memory AS SELECT * FROM profiles.frames WHERE kind != 'details'",
        "TRUNCATE TABLE profiles.frames",
        "INSERT INTO profiles.frames SELECT * FROM kept",
    ] {
        server.query(sql);
    }
    let folded = lab.attempt(&format!("profctl folded {RANGE} --store {}", server.url()));
    assert_eq!(folded.stdout, "api;main;[missing] 7\n");
    assert!(folded.stderr.contains("lacks some stacks"), "{folded:?}");
}
