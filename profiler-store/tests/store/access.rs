//! Who can read a store.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use profiler_store::{Kind, Store};
use tempfile::tempdir;

use crate::support::*;
use crate::upgrade::FIRST_RELEASE;

const NOBODY: u32 = 65534;

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o777
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// What a member of the store's group, or a stranger, gets. Without root, the owner is given
/// their rights instead.
fn read_as(dir: &Path, is_member: bool) -> String {
    let mut child = Command::new("/proc/self/exe");
    let owner = dir.metadata().unwrap();
    if owner.uid() == 0 {
        child.uid(NOBODY).gid(if is_member { owner.gid() } else { NOBODY });
        return output_of(as_child(&mut child, dir));
    }
    let files = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    let modes: Vec<_> = files.chain([dir.into()]).map(|path| (mode(&path), path)).collect();
    let shift = if is_member { 3 } else { 6 };
    modes.iter().for_each(|(mode, path)| set_mode(path, mode << shift & 0o700));
    let output = output_of(as_child(&mut child, dir));
    modes.iter().rev().for_each(|(mode, path)| set_mode(path, *mode));
    output
}

#[test]
fn the_group_reads_a_service_store_without_write_access_and_nobody_else_does() {
    if let Some(dir) = store_of_child() {
        return match Store::open(&dir).and_then(|store| store.load(&range(0, 100))) {
            Ok(loaded) => println!("{} samples", loaded.profile.total().count),
            Err(error) => println!("{error}"),
        };
    }
    let parent = tempdir().unwrap();
    set_mode(parent.path(), 0o755);
    let dir = &parent.path().join("store");
    let mut recorder = service(dir);
    recorder.write_window(&window(0, 10, &[("", "main", 3)])).unwrap();
    assert_eq!((mode(dir), mode(&dir.join("profiles.db-wal"))), (0o750, 0o640));
    assert!(read_as(dir, true).contains("3 samples"));
    assert!(read_as(dir, false).contains("the group `profiler`"));

    recorder.write_window(&window(10, 10, &[("", "main", 4)])).unwrap();
    recorder.finish().unwrap();
    assert!(read_as(dir, true).contains("7 samples"));

    // As the sqlite3 shell does when it closes.
    for file in ["profiles.db-wal", "profiles.db-shm"] {
        fs::remove_file(dir.join(file)).unwrap();
    }
    assert!(read_as(dir, true).contains("7 samples"));
}

#[test]
fn a_reader_without_write_access_reads_format_1_before_and_after_the_upgrade() {
    if let Some(dir) = store_of_child() {
        FIRST_RELEASE.check(&dir);
        return println!("all of it is there");
    }
    let dir = tempdir().unwrap();
    FIRST_RELEASE.restore(dir.path());
    set_mode(dir.path(), 0o750);
    set_mode(&dir.path().join("profiles.db"), 0o640);
    assert!(read_as(dir.path(), true).contains("all of it is there"));

    let mut recorder = service(dir.path());
    recorder.write_window(&window(2 * DAY, 10, &[("", "main", 3)])).unwrap();
    maintain(&mut recorder, &Default::default(), 2 * DAY + 10);
    assert!(read_as(dir.path(), true).contains("all of it is there"));
}

#[test]
fn a_new_store_of_a_user_is_closed_to_everyone_else() {
    let home = tempdir().unwrap();
    let dir = profiler_store::user_store(home.path());
    begin(&dir, Kind::Command, None).finish().unwrap();
    assert_eq!(mode(&dir), 0o700);
}
