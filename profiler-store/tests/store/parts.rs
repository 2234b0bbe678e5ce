//! What this release does with the parts that a later one may add to windows.

use std::path::Path;

use profiler_model::Cost;
use profiler_store::{Kind, Selection, Store};
use tempfile::tempdir;

use crate::support::*;

/// A service's windows of 20 minutes, in which two processes have these values.
fn record(dir: &Path, values: [[u64; 2]; 3]) {
    let mut recorder = service(dir);
    for (n, values) in (0..).zip(values) {
        let mut window = window(n * 20 * MINUTE, 20 * MINUTE, &[]);
        for (pid, value) in values.into_iter().enumerate() {
            add(&mut window, &format!("comm=a,pid={pid}"), "main", Cost { count: 1, value });
        }
        recorder.write_window(&window).unwrap();
    }
    recorder.finish().unwrap();
}

#[test]
fn optional_columns_are_rolled_up_by_their_sum_or_their_maximum() {
    for (column, value) in [("sum/0/extra", 33), ("max/0/longest", 9)] {
        let dir = tempdir().unwrap();
        record(dir.path(), [[5, 1], [3, 9], [7, 8]]);
        let copy = format!(
            "INSERT INTO part SELECT window, '{column}', data FROM part WHERE kind = 'samples/0'"
        );
        execute(dir.path(), &copy);
        pass_time(dir.path(), DAY, 4 * DAY);
        // The column is read in the place of the samples.
        let swap = format!("UPDATE OR REPLACE part SET kind = 'samples/0' WHERE kind = '{column}'");
        execute(dir.path(), &swap);
        let day = load(dir.path(), &Selection { labels: Some(vec![]), ..range(0, HOUR) });
        assert_eq!(day.profile.total(), Cost { count: 6, value });
    }
}

#[test]
fn marks_are_carried_into_summaries_and_an_unknown_part_is_never_decoded() {
    let dir = tempdir().unwrap();
    record(dir.path(), [[1, 1]; 3]);
    execute(
        dir.path(),
        "INSERT INTO part SELECT id, 'marks/restart', CAST(id || ';' AS BLOB) FROM window;
         INSERT INTO part SELECT id, 'samples/later', x'ff' FROM window;
         INSERT INTO part SELECT id, 'heap-dump', x'ff' FROM window;",
    );
    let mut other = begin(dir.path(), Kind::Attached, Some("other"));
    other.write_window(&window(0, 10, &[("", "swept", 1)])).unwrap();
    other.finish().unwrap();
    Store::open(dir.path()).unwrap().delete("other").unwrap();
    pass_time(dir.path(), HOUR, HOUR + 1);
    let unknown = "SELECT count(*) FROM part WHERE data = x'ff'";
    assert_eq!(query::<u8>(dir.path(), unknown), 6);

    pass_time(dir.path(), DAY, 4 * DAY);
    assert_eq!(count(dir.path(), &range(0, HOUR)), 6);
    let marks = "SELECT group_concat(tier || ':' || CAST(data AS TEXT), ' ' ORDER BY tier)
                 FROM part JOIN window ON id = window WHERE kind = 'marks/restart'";
    assert_eq!(query::<String>(dir.path(), marks), "2:1;2;3; 3:1;2;3;");
}
