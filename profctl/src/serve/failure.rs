//! Why a request has no answer.

use axum::http::StatusCode;
use profiler_query::Error as QueryError;
use profiler_store::Error as StoreError;

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) status: StatusCode,
    /// The cause and the fix, in one line.
    pub(super) message: String,
    /// Names a failure that the page treats in its own way.
    pub(super) code: Option<&'static str>,
}

impl Failure {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    pub(super) fn bad(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::json!({ "error": self.message, "code": self.code }).to_string()
    }
}

/// What the command line would say about the same call.
impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let query_error = error.downcast_ref::<QueryError>();
        let status = match query_error.and_then(QueryError::of_store).or(error.downcast_ref()) {
            Some(StoreError::NothingSelected(_) | StoreError::NoRecordings) => {
                StatusCode::NOT_FOUND
            }
            Some(StoreError::Store { .. }) => StatusCode::INTERNAL_SERVER_ERROR,
            Some(StoreError::Remote(_)) => StatusCode::BAD_GATEWAY,
            _ => StatusCode::BAD_REQUEST,
        };
        let code = match query_error {
            Some(QueryError::OneSide(_)) => Some("one-side"),
            Some(QueryError::NoTimesInFile(_)) => Some("no-timeline"),
            Some(QueryError::NoEvents { .. }) => Some("no-events"),
            _ => None,
        };
        Self { code, ..Self::new(status, format!("{error:#}")) }
    }
}
