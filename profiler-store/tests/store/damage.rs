//! A store with flipped bits, in its file and in the values that SQLite holds.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use profiler_model::{Event, EventKind};
use profiler_store::{Selection, Store, time};
use proptest::prelude::*;
use proptest::sample::Index;
use rusqlite::Connection;
use tempfile::tempdir;

use crate::support::*;

/// Returns the file of a store with a summary, and a window with events.
fn sound_store(dir: &Path) -> Vec<u8> {
    let mut recorder = service(dir);
    let samples = [("pid=1,unit=a", "main;work", 2), ("pid=2,unit=b", "main;rest;deep", 1)];
    recorder.write_window(&window(0, 10, &samples)).unwrap();
    let mut last = window(2 * HOUR, 10, &samples);
    let (labels, stack) = intern(&mut last, "pid=1", "main;event");
    let (time, kind) = (time::nanoseconds(at(2 * HOUR + 1)), EventKind::Sample);
    let series = Default::default();
    last.add_event(Event { time, kind, tid: 1, series, stack, labels, weight: 1000, span: None });
    recorder.write_window(&last).unwrap();
    maintain(&mut recorder, &Default::default(), 2 * HOUR + 10);
    recorder.finish().unwrap();
    execute(dir, "PRAGMA journal_mode = DELETE");
    fs::read(dir.join("profiles.db")).unwrap()
}

fn is_read(dir: &Path) -> bool {
    let Ok(store) = Store::open(dir) else { return false };
    let all = range(0, 3 * HOUR);
    let answers = [
        store.load(&all).is_ok(),
        store.load(&Selection { events: true, ..all.clone() }).is_ok(),
        store.load(&filtered(all.clone(), "unit", "a")).is_ok(),
        store.timeline(&all, "unit", 4).is_ok(),
        store.replicates(&all, 2).is_ok(),
        store.history().and(store.recordings()).is_ok(),
    ];
    !answers.contains(&false)
}

#[test]
fn fuzz_no_flipped_bit_makes_a_reader_panic() {
    let (dir, refused) = (tempdir().unwrap(), Cell::new(0));
    let sound = sound_store(dir.path());
    assert!(is_read(dir.path()));
    let in_use: Vec<usize> = (0..sound.len()).filter(|&at| sound[at] != 0).collect();
    proptest!(seeded(200), |(at in any::<Index>(), bit in 0..8_u8)| {
        let mut file = sound.clone();
        file[*at.get(&in_use)] ^= 1 << bit;
        fs::write(dir.path().join("profiles.db"), &file).unwrap();
        refused.update(|count| count + u32::from(!is_read(dir.path())));
    });
    assert!(refused.get() > 0);
}

/// Most of the file is SQLite's own, so few flipped bits reach our decoders.
#[test]
fn fuzz_no_changed_value_makes_a_reader_panic() {
    let (dir, refused) = (tempdir().unwrap(), Cell::new(0));
    let (sound, path) = (sound_store(dir.path()), dir.path().join("profiles.db"));
    let tables = prop::sample::select(&["part", "string", "frame", "stack", "label_set"][..]);
    let bytes = prop::collection::vec(prop_oneof![any::<u8>(), 0..8_u8, Just(0xff)], 0..11);
    let edits = prop::collection::vec((tables, any::<[Index; 2]>(), bytes), 1..3);
    proptest!(seeded(100), |(edits in edits)| {
        fs::write(&path, &sound).unwrap();
        let db = Connection::open(&path).unwrap();
        db.execute_batch("PRAGMA synchronous = OFF").unwrap();
        for (table, [row, at], bytes) in edits {
            let mut query = db.prepare(&format!("SELECT rowid, data FROM {table}")).unwrap();
            let rows = query.query_map([], |row| <(i64, Vec<u8>)>::try_from(row)).unwrap();
            let (id, mut data) = row.get(&Vec::from_iter(rows.map(Result::unwrap))).clone();
            let at = at.index(data.len() + 1);
            data.splice(at..data.len().min(at + 1), bytes);
            let update = format!("UPDATE {table} SET data = ? WHERE rowid = {id}");
            db.execute(&update, [data]).unwrap();
        }
        refused.update(|count| count + u32::from(!is_read(dir.path())));
    });
    assert!(refused.get() > 0);
}
