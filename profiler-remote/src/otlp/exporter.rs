//! Sends a window's requests in turn, and tells from each answer whether to send it again.

use std::time::Duration;

use profiler_proto::otlp::{Request, Response};
use profiler_store::{Batch, Outbox};
use prost::Message;

use super::request::Requests;
use crate::error::{Failure, Result};
use crate::exporter::{Delivery, Exporter, own_labels};
use crate::http::{Address, OTLP_ROUTE, PROTOBUF, Server, gzip};

const HEADERS: [(&str, &str); 2] = [("Content-Type", PROTOBUF), ("Content-Encoding", "gzip")];
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct OtlpExporter {
    server: Server,
    /// Why a part of the present window was rejected. It is kept while other parts are retried.
    rejection: Option<Failure>,
    has_warned: bool,
}

impl Exporter for OtlpExporter {
    fn server(&self) -> &Server {
        &self.server
    }

    fn max_windows(&self) -> usize {
        1
    }

    fn wants_events(&self) -> bool {
        true
    }

    fn export(&mut self, outbox: &Outbox, batch: &Batch) -> Result<Delivery> {
        let Some(window) = batch.windows.first() else { return Ok(Delivery::Accepted) };
        self.rejection.take_if(|_| batch.parts_done == 0);
        let identity = format!("{} {} {}", batch.recording.host, batch.recording.id, window.id);
        let (own, done) = (own_labels(batch, window), batch.parts_done as u64);
        let mut requests = Requests::new(&window.profile, identity, &own, done);
        while let Some(request) = requests.next(|number| Ok(outbox.unique_time(batch, number)?))? {
            if let Delivery::Rejected(failure) = self.post(&request)? {
                self.rejection = Some(failure);
            }
            outbox.note_parts(batch, requests.steps as usize)?;
        }
        Ok(self.rejection.take().map_or(Delivery::Accepted, Delivery::Rejected))
    }
}

impl OtlpExporter {
    pub(crate) fn new(address: Address) -> Result<Self> {
        Ok(Self { server: Server::new(address, TIMEOUT)?, rejection: None, has_warned: false })
    }

    fn post(&mut self, request: &Request) -> Result<Delivery, Failure> {
        let body = gzip(&request.encode_to_vec());
        match self.server.post(OTLP_ROUTE, &[], &HEADERS, &body) {
            Ok(answer) => Ok(self.judge_success(&answer)),
            Err(failure) => judge_failure(failure),
        }
    }

    /// Whatever a success says, its request must not be sent again.
    fn judge_success(&mut self, answer: &[u8]) -> Delivery {
        let Ok(Response { partial_success }) = Response::decode(answer) else {
            let cause = "gave an answer that is not OTLP's; check the port and the path";
            return Delivery::Rejected(self.server.failure(cause));
        };
        let partial = partial_success.unwrap_or_default();
        let said = self.server.one_line(&partial.error_message);
        if partial.rejected_profiles != 0 {
            let cause = format!("rejected {} of the profiles ({said})", partial.rejected_profiles);
            return Delivery::Rejected(self.server.failure(cause));
        }
        if !said.is_empty() && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("{} takes the profiles, and says: {said}", self.server.address());
        }
        Delivery::Accepted
    }
}

/// OTLP has only 429, 502, 503 and 504 retried. Windows also wait if the request did not reach a
/// receiver, as with wrong credentials or a wrong path: that can be fixed.
fn judge_failure(mut failure: Failure) -> Result<Delivery, Failure> {
    match failure.status {
        // Pyroscope's: waiting for room would hold up the series that exist.
        Some(429) if failure.cause.contains("series limit") => Ok(Delivery::Rejected(failure)),
        // Pyroscope counts its rate limit among the faults of a profile.
        Some(400) if failure.cause.contains("push rate limit") => {
            Err(Failure { status: Some(429), ..failure })
        }
        Some(404) => {
            failure.cause += "; check the path, and that the receiver has a pipeline for profiles";
            Err(failure)
        }
        None | Some(300..=399 | 401 | 403 | 405 | 407 | 408 | 429 | 502..=504) => Err(failure),
        Some(_) => Ok(Delivery::Rejected(failure)),
    }
}
