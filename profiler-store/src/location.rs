//! Where stores are, and who may enter them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{Uid, User};

/// The store of the packaged service.
pub const SERVICE_STORE: &str = "/var/lib/profilerd";

/// The database, its write-ahead log and the log's index.
/// The file that makes a folder a store.
pub const DATABASE: &str = "profiles.db";
const FILES: [&str; 3] = [DATABASE, "profiles.db-wal", "profiles.db-shm"];

/// The store of the user who lives in `home`. No XDG variable moves it, since `sudo` drops them.
pub fn user_store(home: &Path) -> PathBuf {
    home.join(".local/share/profilerd")
}

/// The user who ran this program with `sudo`, and whose store it then uses.
pub fn sudo_uid() -> Option<u32> {
    let uid = std::env::var("SUDO_UID").ok()?.parse().ok()?;
    (uid != 0 && uid != u32::MAX && Uid::effective().is_root()).then_some(uid)
}

/// Under `sudo`, that of the user who ran it.
pub(crate) fn home() -> Option<PathBuf> {
    let account = sudo_uid().and_then(|uid| User::from_uid(uid.into()).ok()?);
    account.map(|account| account.dir).or_else(std::env::home_dir)
}

pub(crate) fn database_file(dir: &Path) -> PathBuf {
    dir.join(DATABASE)
}

pub(crate) fn has_log(dir: &Path) -> bool {
    dir.join(FILES[1]).exists()
}

pub(crate) fn bytes_on_disk(dir: &Path) -> u64 {
    FILES.iter().filter_map(|name| fs::metadata(dir.join(name)).ok()).map(|file| file.len()).sum()
}

pub(crate) fn is_on_read_only_disk(dir: &Path) -> bool {
    let existing = dir.ancestors().find(|dir| dir.is_dir()).unwrap_or(Path::new("."));
    statvfs(existing).is_ok_and(|disk| disk.flags().contains(FsFlags::ST_RDONLY))
}

/// Makes the folder if it is missing, and keeps other recorders from creating or moving its files.
pub(crate) fn lock(dir: &Path, for_group: bool) -> io::Result<Option<File>> {
    if !dir.is_dir() {
        fs::create_dir_all(dir)?;
        set_mode(dir, if for_group { 0o750 } else { 0o700 })?;
    }
    let folder = File::open(dir)?;
    // Anyone who can read the folder can hold its lock, so a recorder does not wait for ever.
    for _ in 0..500 {
        match folder.try_lock() {
            Ok(()) => return Ok(Some(folder)),
            Err(fs::TryLockError::Error(_)) => break,
            Err(fs::TryLockError::WouldBlock) => {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
    }
    Ok(None)
}

/// Waits for the file's lock. No other user can open the file, and so none can hold that.
pub(crate) fn lock_file(path: &Path) -> io::Result<File> {
    let is_new = !path.exists();
    let file = File::options().append(true).create(true).open(path)?;
    if is_new {
        set_mode(path, 0o600)?;
    }
    file.lock().map(|()| file)
}

/// Creates an empty database file. SQLite gives its other files the same mode.
pub(crate) fn create_database_file(dir: &Path) -> io::Result<()> {
    let path = database_file(dir);
    match File::create_new(&path) {
        Ok(_) => set_mode(&path, 0o640),
        Err(_) if path.exists() => Ok(()),
        Err(error) => Err(error),
    }
}

/// Moves the files into a new folder inside `dir`, which is then a store of its own.
pub(crate) fn set_aside(dir: &Path) -> io::Result<PathBuf> {
    let aside = dir.join(Timestamp::now().strftime("damaged-%Y%m%dT%H%M%S%.3fZ").to_string());
    fs::create_dir(&aside)?;
    // The database goes last: a new one must never meet the old one's log.
    for name in FILES.iter().rev().filter(|name| dir.join(name).exists()) {
        fs::rename(dir.join(name), aside.join(name))?;
    }
    Ok(aside)
}

/// Changes when the database is moved away or deleted.
pub(crate) fn identity(dir: &Path) -> Option<u64> {
    fs::metadata(database_file(dir)).ok().map(|file| file.ino())
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let inherited_setgid = fs::metadata(path)?.permissions().mode() & 0o2000;
    fs::set_permissions(path, fs::Permissions::from_mode(mode | inherited_setgid))
}
