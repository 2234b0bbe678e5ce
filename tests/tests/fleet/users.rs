//! A server's settings for a user neither stop a report nor make it partial.

use profiler_tests::{Folded, Lab, Outcome};

use crate::answers::RANGE;
use crate::support::*;

/// Hosts of both shards, with 30 samples in all.
fn fill(lab: &Lab, url: &str) {
    for name in ["a", "b", "c"] {
        let mut host = Host::service(lab, url, name, "");
        host.record(at(0), &[("comm=app", "main;work", 7), ("comm=app", "main;rest", 3)]);
        host.push();
    }
}

fn profctl_as(lab: &Lab, user: &str, url: &str, words: &str) -> Outcome {
    lab.attempt(&format!("PROFILERD_CLICKHOUSE_USER={user} profctl --store {url} {words}"))
}

#[test]
fn a_user_who_may_change_no_setting_reads_everything() {
    let lab = Lab::default();
    let servers = cluster(&lab);
    let url = servers[0].url();
    fill(&lab, &url);
    let run = |words: &str| profctl_as(&lab, "reader", &url, words).expect_success(words).stdout;
    assert_eq!(Folded::parse(&run(&format!("folded {RANGE}"))).total(), 30);
    assert!(run("list --all").contains("with history from"));
}

#[test]
fn a_profile_that_allows_partial_answers_gets_none() {
    let lab = Lab::default();
    let mut servers = cluster(&lab);
    let url = servers[0].url();
    fill(&lab, &url);
    let folded = |user| profctl_as(&lab, user, &url, &format!("folded {RANGE}"));
    assert_eq!(Folded::parse(&folded("lenient").stdout).total(), 30);
    let mut refusals = vec![
        (folded("hasty"), "Code: 158"),
        (folded("lenient_reader"), "skip_unavailable_shards=0"),
    ];
    servers[1].kill();
    refusals.push((folded("lenient"), "Code: 279"));
    for (outcome, words) in refusals {
        let is_refused = outcome.status == 2 && outcome.stdout.is_empty();
        assert!(is_refused && outcome.stderr.contains(words), "{outcome:?}");
    }
}

#[test]
fn todays_engine_gives_sizes_and_drops_large_days_with_grants_on_the_database_alone() {
    let lab = Lab::default();
    lab.write(
        "engine.xml",
        "<clickhouse>
            <users_config>engine.xml</users_config>
            <profiles><default><max_partition_size_to_drop>1</max_partition_size_to_drop></default></profiles>
            <users><default><password/><profile>default</profile></default></users>
        </clickhouse>",
    );
    let (_engine, url) = chdb(&lab);
    fill(&lab, &url);
    let bytes = || {
        let list = lab.run(&format!("profctl list --all --format json --store {url}"));
        serde_json::from_str::<serde_json::Value>(&list).unwrap()["stores"][0]["bytes"].as_u64()
    };
    let before = bytes();
    let expired = lab.attempt(&format!("profctl schema expire --keep 30d --store {url}"));
    assert!(expired.stderr.contains("Dropped 2020-01-01."), "{expired:?}");
    assert!(bytes() > Some(0) && bytes() < before);
}
