//! Opening the SQLite database, for reading or for writing, and checking its format.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior, ffi};

use crate::error::{Problem, Result};
use crate::format::Format;
use crate::location;

/// "prfd", kept in SQLite's `application_id`.
const APPLICATION: i64 = 0x7072_6664;
const LOCK_WAIT: Duration = Duration::from_secs(10);

pub(crate) fn open_to_read(dir: &Path) -> Result<Connection> {
    let path = location::database_file(dir);
    match path.metadata().map_err(|error| error.kind()) {
        Err(ErrorKind::PermissionDenied) => return Err(Problem::NotReadable),
        Err(_) => return Err(Problem::Missing),
        Ok(_) => refuse_unknown_file(&path)?,
    }
    let open = |options| {
        let db = connect(&path, options).map_err(|_| Problem::NotReadable)?;
        if is_blank(&db)? { Err(Problem::Missing) } else { Ok(db) }
    };
    match open("mode=ro") {
        // Another program removed the log, and we may not make one. Then nobody is writing.
        Err(Problem::NotWritable | Problem::Other(_)) if !location::has_log(dir) => {
            open("mode=ro&immutable=1")
        }
        opened => opened,
    }
}

/// The file must exist; an empty one is given the schema.
pub(crate) fn open_to_write(dir: &Path) -> Result<Connection> {
    let path = location::database_file(dir);
    refuse_unknown_file(&path)?;
    let db = connect(&path, "mode=rw")?;
    // Until it proves to be ours and sound, closing must not write to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    keep_log_files(&db);
    let blank = is_blank(&db)?;
    if db.is_readonly(rusqlite::MAIN_DB)? {
        return Err(Problem::NotWritable);
    }
    if blank {
        db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    // A commit survives the death of the process at once, and a power cut from the next checkpoint.
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
         PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1048576;
         PRAGMA temp_store = MEMORY",
    )?;
    if blank {
        create_schema(&db)?;
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok(db)
}

pub(crate) fn begin_write(db: &Connection) -> Result<Transaction<'_>> {
    let write = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    // A newer profilerd may have upgraded the store since it was opened.
    format(db)?;
    Ok(write)
}

/// The format in which windows must be written. A blank database has the newest.
pub(crate) fn format(db: &Connection) -> Result<Format> {
    match number(db, "PRAGMA user_version")? {
        0 => Ok(Format::NEWEST),
        number => Format::from_number(number).ok_or(Problem::Newer(number)),
    }
}

pub(crate) fn set_format(db: &Connection, format: Format) -> Result<()> {
    Ok(db.pragma_update(None, "user_version", format.number())?)
}

/// The one number that `sql` gives.
pub(crate) fn number<T: rusqlite::types::FromSql>(db: &Connection, sql: &str) -> Result<T> {
    Ok(db.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
}

fn create_schema(db: &Connection) -> Result<()> {
    let write = begin_write(db)?;
    if is_blank(db)? {
        db.execute_batch(include_str!("schema.sql"))?;
        db.pragma_update(None, "application_id", APPLICATION)?;
        set_format(db, Format::NEWEST)?;
    }
    Ok(write.commit()?)
}

/// Fails unless the database is empty or has a format that we know.
fn is_blank(db: &Connection) -> Result<bool> {
    // One statement, so that a store that is being created is seen whole or not at all.
    let sql = "SELECT user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version";
    let (format, tables): (i64, i64) = db.query_row(sql, [], |row| row.try_into())?;
    check_header(db)?;
    if format == 0 && tables > 0 { Err(Problem::Foreign) } else { Ok(format == 0) }
}

fn check_header(db: &Connection) -> Result<()> {
    let sql = "SELECT application_id, user_version FROM pragma_application_id, pragma_user_version";
    match db.query_row(sql, [], |row| row.try_into())? {
        (0, 0) => Ok(()),
        (APPLICATION, number @ 1..) => {
            Format::from_number(number).map(drop).ok_or(Problem::Newer(number))
        }
        _ => Err(Problem::Foreign),
    }
}

/// Moves the log into the database and empties it, unless that would mean waiting for a reader.
pub(crate) fn empty_log(db: &Connection) -> Result<()> {
    db.busy_timeout(Duration::ZERO)?;
    let emptied = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    db.busy_timeout(LOCK_WAIT)?;
    Ok(emptied?)
}

/// Whether someone else holds the lock for writing, and keeps it for more than a moment.
pub(crate) fn is_locked(dir: &Path) -> bool {
    const MOMENT: Duration = Duration::from_millis(300);
    let path = crate::location::database_file(dir);
    let try_lock = || {
        refuse_unknown_file(&path)?;
        let db = connect(&path, "mode=rw")?;
        db.busy_timeout(MOMENT)?;
        Ok(db.execute_batch("BEGIN IMMEDIATE; ROLLBACK")?)
    };
    matches!(try_lock(), Err(Problem::Busy))
}

/// Looks at the header alone, since even a read-only connection creates the log's files.
fn refuse_unknown_file(path: &Path) -> Result<()> {
    match connect(path, "mode=ro&immutable=1").and_then(|db| check_header(&db)) {
        Err(refusal @ (Problem::Newer(_) | Problem::Foreign)) => Err(refusal),
        _ => Ok(()),
    }
}

fn connect(path: &Path, options: &str) -> Result<Connection> {
    let path = std::path::absolute(path)?;
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_URI
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(format!("file:{path}?{options}"), flags)
        .map_err(|_| Problem::NotWritable)?;
    db.busy_timeout(LOCK_WAIT)?;
    db.set_prepared_statement_cache_capacity(64);
    // Else SQLite compiles many a cached statement anew for each value that is bound to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // Root may open a store that a user made: its schema must not run anything.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    Ok(db)
}

/// A reader without write access needs the log's files, and cannot create them.
fn keep_log_files(db: &Connection) {
    let mut on: std::ffi::c_int = 1;
    // SAFETY: the handle is open for the length of the call, the name is a C string, and this
    // operation takes a pointer to one int, which it does not keep.
    unsafe {
        let argument = (&raw mut on).cast();
        let operation = ffi::SQLITE_FCNTL_PERSIST_WAL;
        ffi::sqlite3_file_control(db.handle(), c"main".as_ptr(), operation, argument);
    }
}
