//! What can go wrong, each with its cause and its fix in one line.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;
use rusqlite::ffi::SQLITE_IOERR_SHMSIZE;

use crate::format::Format;
use crate::location;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the store in {} {problem}", dir.display())]
    Store { dir: PathBuf, problem: Problem },
    #[error("{name:?} cannot name a recording: {why}; choose another name")]
    BadName { name: String, why: &'static str },
    #[error("the time range {word:?} {why}")]
    BadRange { word: String, why: String },
    #[error(
        "nothing has been recorded yet; wait for the service's first window, or try `sudo profilerd --duration 10s`"
    )]
    NoRecordings,
    #[error("no recording has the name or ID {0:?}; see `profctl list`")]
    NoSuchRecording(String),
    #[error("recording {0} is still being written; stop its profilerd first")]
    StillRecording(String),
    /// The error of a [`crate::Backend`] that reads from a server.
    #[error(transparent)]
    Remote(Box<dyn std::error::Error + Send + Sync>),
    /// The selection holds no window, or its filters match no sample.
    #[error("{0}")]
    NothingSelected(String),
    /// The selection is past a limit of the reader.
    #[error("{0}; take a shorter range, or narrow it by label")]
    TooLarge(String),
}

/// What is wrong with a store as a whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    #[error("does not exist; record into it with `profilerd --store`, or name another")]
    Missing,
    #[error(
        "may not be read by this user; the service's is open to the group `profiler` (`sudo usermod -aG profiler $USER`, then log in again)"
    )]
    NotReadable,
    #[error("may not be written by this user; use sudo, or name another folder with --store")]
    NotWritable,
    #[error("is on a read-only disk; mount it for writing, or name another folder with --store")]
    ReadOnlyDisk,
    #[error("is on a full disk; free some space")]
    Full,
    #[error("is locked by another program; try again")]
    Busy,
    #[error("is damaged ({0}); profilerd sets a damaged store aside and starts a new one")]
    Damaged(String),
    #[error("has format {0}, and this version knows formats up to {newest}; upgrade profilerd", newest = Format::NEWEST.number())]
    Newer(i64),
    #[error("holds another program's database; name another folder")]
    Foreign,
    #[error("cannot be used: {0}")]
    Other(String),
}

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

impl Problem {
    pub(crate) fn at(self, dir: &Path) -> Error {
        let is_read_only = self == Self::NotWritable && location::is_on_read_only_disk(dir);
        Error::Store {
            dir: dir.to_owned(),
            problem: if is_read_only { Self::ReadOnlyDisk } else { self },
        }
    }

    pub(crate) fn damaged(what: impl ToString) -> Self {
        Self::Damaged(what.to_string())
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType,
            QueryReturnedNoRows,
        };
        match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, FromSqlConversionFailure(..) | IntegralValueOutOfRange(..))
            | (_, InvalidColumnType(..) | QueryReturnedNoRows) => Self::damaged(error),
            (Some(ErrorCode::DiskFull), _) => Self::Full,
            (Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked), _) => Self::Busy,
            (Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied), _) => Self::NotWritable,
            _ if error.sqlite_extended_error_code() == Some(SQLITE_IOERR_SHMSIZE) => Self::Full,
            _ => Self::Other(error.to_string()),
        }
    }
}

impl From<rusqlite::types::FromSqlError> for Problem {
    fn from(error: rusqlite::types::FromSqlError) -> Self {
        Self::damaged(error)
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        Self::damaged(error)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                Self::NotWritable
            }
            _ => Self::Other(error.to_string()),
        }
    }
}
