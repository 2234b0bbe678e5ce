//! `profctl schema`: creating the tables, refusing others', and retention.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_remote::Schema;
use profiler_tests::clickhouse::{CLUSTER, ClickHouse};
use profiler_tests::{Folded, Lab};

use crate::support::*;

#[track_caller]
fn refused(lab: &Lab, line: &str, words: &str) {
    let outcome = lab.attempt(line);
    assert!(outcome.status == 2 && outcome.stderr.contains(words), "{outcome:?}");
}

#[test]
fn retention_drops_old_days_on_every_shard_and_leaves_the_rest_whole() {
    let lab = Lab::default();
    let servers = cluster(&lab);
    let [url, other] = servers.each_ref().map(ClickHouse::url);
    for name in ["a", "b", "c"] {
        let mut host = Host::service(&lab, &url, name, "");
        for days in [9, 8, 2] {
            let start = Timestamp::now() - SignedDuration::from_hours(24 * days);
            host.record(start, &[("comm=app", "main;work", days as u64)]);
        }
        host.push();
    }
    let expire = format!("profctl schema expire --store {url} --keep 5d");
    refused(&lab, &expire, "--member");
    refused(&lab, &expire.replace("5d", "1m"), "a day or more");
    assert!(lab.attempt(&format!("{expire} --member {other}")).stderr.contains("Dropped 2 days"));
    assert!(
        lab.attempt(&format!("{expire} --member {other}")).stderr.contains("No day is that old")
    );
    let left = lab.run(&format!("profctl folded 30d --store {url}"));
    assert_eq!((left.as_str(), Folded::parse(&left).total()), ("app;main;work 6\n", 6));
    for table in ["samples", "stacks", "frames"] {
        assert_eq!(servers[1].query(&format!("SELECT uniqExact(day) FROM profiles.{table}")), "1");
    }
}

#[test]
fn a_missing_foreign_or_newer_schema_is_named() {
    let lab = Lab::default();
    let [server] = ClickHouse::start(profiler_tests::rig());
    let url = server.url();
    let (create, top) =
        (format!("profctl schema create --store {url}"), format!("profctl top 1h --store {url}"));
    refused(&lab, &top, &create);
    refused(&lab, "profctl schema create", "--store clickhouse://");
    refused(&lab, &format!("{create} --cluster {CLUSTER}"), "--member");
    refused(&lab, &format!("{create} --cluster \"a'b\""), "letters");

    server.query("CREATE DATABASE other");
    server.query("CREATE TABLE other.samples (day Date, x UInt8) ENGINE = Memory");
    refused(&lab, &create.replace("/profiles", "/other"), "another program's table samples");

    for statement in lab.run(&format!("{create} --print")).split_terminator(";\n") {
        server.query(statement);
    }
    assert!(lab.attempt(&create).stderr.contains("has its tables already"));
    refused(&lab, &format!("{create} --cluster {CLUSTER}"), "for a single server");

    server.query("DROP TABLE profiles.profilerd");
    server.query("CREATE VIEW profiles.profilerd AS SELECT 3 AS version, '' AS cluster");
    refused(&lab, &top, "has format 3");
    refused(&lab, &create, "has format 3");
    assert!(
        lab.attempt(&format!("profilerd --push {url} -- true")).stderr.contains("has format 3")
    );
    assert_eq!(server.query("SELECT count() FROM profiles.samples"), "0");
}

#[test]
fn a_clock_that_is_ahead_of_the_servers_expires_nothing() {
    let lab = Lab::default();
    let server = server(&lab);
    let mut host = Host::service(&lab, &server.url(), "h", "");
    host.record(Timestamp::now() - SignedDuration::from_hours(48), &[("comm=app", "main", 1)]);
    host.push();
    let mut schema = Schema::new(server.url().parse().unwrap(), &[]).unwrap();
    let ahead = Timestamp::now() + SignedDuration::from_hours(40 * 24);
    assert_eq!(schema.expire(Duration::from_hours(30 * 24), ahead).unwrap(), [""; 0]);
    assert_eq!(lab.run(&format!("profctl folded 30d --store {}", server.url())), "app;main 1\n");
}

#[test]
fn what_only_the_servers_configuration_can_mend_is_named() {
    let lab = Lab::default();
    let limit = "<max_partition_size_to_drop>1</max_partition_size_to_drop>";
    let servers: [_; 2] = ClickHouse::start_with(profiler_tests::rig(), |_| limit.to_owned());
    let [url, other] = servers.each_ref().map(ClickHouse::url);
    let create =
        format!("profctl schema create --store {url} --cluster {CLUSTER} --member {other}");
    refused(&lab, &format!("{create} --replicated"), "the macros `shard` and `replica`");

    lab.run(&create);
    let mut host = Host::service(&lab, &url, "h", "");
    host.record(at(0), &[("comm=app", "main", 1)]);
    host.push();
    let expire = format!("profctl schema expire --store {url} --member {other} --keep 5d");
    refused(&lab, &expire, "set max_partition_size_to_drop to 0");
}
