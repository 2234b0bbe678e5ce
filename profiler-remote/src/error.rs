//! What can go wrong with a server, each with its cause and its fix in one line.

use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server's URL {0}")]
    BadUrl(String),
    /// The user's labels are beyond what a server takes.
    #[error("{0}")]
    BadLabels(String),
    #[error(transparent)]
    Server(#[from] Failure),
    /// The local store failed, or a selection holds nothing.
    #[error(transparent)]
    Store(#[from] profiler_store::Error),
}

/// Why a server did not do what was asked. Displays as one line, without credentials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{url}: {cause}")]
pub struct Failure {
    pub url: String,
    pub cause: String,
    /// The HTTP status, if the server answered.
    pub status: Option<u16>,
    /// How long the server asked to be left alone.
    pub retry_after: Option<Duration>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn nothing_selected(why: impl Into<String>) -> Self {
        Self::Store(profiler_store::Error::NothingSelected(why.into()))
    }

    pub(crate) fn too_large(what: impl Into<String>) -> Self {
        Self::Store(profiler_store::Error::TooLarge(what.into()))
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Server(failure) => Some(failure),
            _ => None,
        }
    }
}

impl From<Error> for profiler_store::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error,
            error => Self::Remote(Box::new(error)),
        }
    }
}
