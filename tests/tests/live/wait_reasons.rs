//! Each way of blocking gets its own reason.

use profiler_tests::{FRAME_POINTERS, Folded, Lab};

/// The reason for most of the waiting under `function`.
#[track_caller]
fn assert_reason(waits: &Folded, function: &str, leaf: &str) {
    let blocked = waits.only(|stack| stack.has(function) && !stack.has("[waiting for a CPU]"));
    blocked.assert_at_least(95.0, |stack| stack.has(leaf));
}

#[test]
fn polling_is_not_io_and_a_join_is_not_a_mutex() {
    let lab = Lab::default();
    lab.build("reasons.c", FRAME_POINTERS);
    lab.run("profilerd --off-cpu --name waits -- ./reasons");
    let waits = Folded::parse(&lab.run("profctl folded waits --kind off-cpu"));
    for (function, leaf) in [
        ("in_read", "[waiting for I/O]"),
        ("in_poll", "[waiting for events]"),
        ("in_epoll", "[waiting for events]"),
        ("in_select", "[waiting for events]"),
        ("in_new_join", "[waiting for other threads]"),
        ("in_shared_mutex", "[waiting for a lock]"),
    ] {
        assert_reason(&waits, function, leaf);
    }
    assert!(lab.run("profctl folded waits@wait=poll").contains("in_epoll"));
}

#[test]
fn a_row_lock_of_postgresql_is_a_lock_and_its_backend_has_its_own_title() {
    let lab = Lab::default();
    lab.write(
        "server.sh",
        r#"PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; export PGHOST=$PWD/db PGDATABASE=postgres
        initdb --no-sync --auth trust db; pg_ctl -D db -o "-k $PGHOST -h '' -F" start
        trap 'pg_ctl -D db -m immediate stop' EXIT
        psql -c 'create table t as select 1 as n'
        psql -c 'begin; update t set n = 2; select pg_sleep(3); commit' &
        until psql -Atc 'select wait_event from pg_stat_activity' | grep -q PgSleep; do sleep 0.05; done
        psql -c 'update t set n = 3'; wait"#,
    );
    lab.run(
        "mkdir db; chown nobody db
        profilerd --off-cpu --cmdline --name server -- setpriv --reuid nobody --regid nogroup --clear-groups bash -e server.sh",
    );
    let waits = Folded::parse(&lab.run("profctl folded server@comm=postgres --kind off-cpu"));
    assert_reason(&waits, "XactLockTableWait", "[waiting for a lock]");
    assert_reason(&waits, "pg_sleep", "[sleeping]");
    assert_reason(&waits, "CheckpointerMain", "[waiting for events]");
    let titles = lab.run("profctl top server@wait=lock --by cmdline -n 1");
    assert!(titles.contains("postgres: nobody postgres [local] UPDATE"), "{titles}");
}
