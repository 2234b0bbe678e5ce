//! Pyroscope's push protocol. Of the profiles that share a series and a millisecond it keeps one,
//! and answers 200 to all. So each part has a time of its own, and has it again when it is retried.

use std::time::Duration;

use profiler_proto::pyroscope::{Label, PushRequest, RawSample, Series};
use profiler_store::{Batch, Outbox};
use prost::Message;

use super::parts::{Part, Parts};
use crate::conventions::MAX_REQUEST_BYTES;
use crate::error::{Failure, Result};
use crate::exporter::{Delivery, Exporter, own_labels};
use crate::http::{Address, Server, gzip};

const ROUTE: &str = "/push.v1.PusherService/Push";
const HEADERS: [(&str, &str); 2] =
    [("Content-Type", "application/proto"), ("Connect-Protocol-Version", "1")];
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct PyroscopeExporter {
    server: Server,
    /// Why a part of the present window was rejected. It is kept while other parts are retried.
    rejection: Option<Failure>,
}

impl Exporter for PyroscopeExporter {
    fn server(&self) -> &Server {
        &self.server
    }

    fn max_windows(&self) -> usize {
        1
    }

    fn export(&mut self, outbox: &Outbox, batch: &Batch) -> Result<Delivery> {
        let Some(window) = batch.windows.first() else { return Ok(Delivery::Accepted) };
        if batch.parts_done == 0 {
            self.rejection = None;
        }
        let mut parts = Parts::new(&window.profile, &own_labels(batch, window));
        // The nth part of every series has the nth of these times.
        let mut times = Vec::new();
        for done in 1.. {
            let Some(number) = parts.next_number() else { break };
            if number == times.len() {
                times.push(outbox.unique_time(batch, number)?);
            }
            let Some(part) = parts.next_at(times[number]) else { break };
            if done <= batch.parts_done {
                continue;
            }
            match self.post(part) {
                Ok(()) => {}
                Err(failure) if is_permanent(&failure) => self.rejection = Some(failure),
                Err(failure) => return Err(failure.into()),
            }
            outbox.note_parts(batch, done)?;
        }
        Ok(self.rejection.take().map_or(Delivery::Accepted, Delivery::Rejected))
    }
}

impl PyroscopeExporter {
    pub(crate) fn new(address: Address) -> Result<Self> {
        Ok(Self { server: Server::new(address, TIMEOUT)?, rejection: None })
    }

    /// One series a request, since several would fail separately under one status.
    fn post(&self, Part { labels, pprof }: Part) -> Result<(), Failure> {
        if pprof.len() > MAX_REQUEST_BYTES {
            let mut failure = self.server.failure("one stack takes over 1 MiB");
            failure.status = Some(413);
            return Err(failure);
        }
        let labels = labels.into_iter().map(|(name, value)| Label { name, value }).collect();
        let samples = vec![RawSample { raw_profile: gzip(&pprof) }];
        let request = PushRequest { series: vec![Series { labels, samples }] };
        self.server.post(ROUTE, &[], &HEADERS, &request.encode_to_vec()).map(drop)
    }
}

/// Whether the profile itself is what was refused. Wrong credentials or a wrong path can be fixed,
/// so their windows wait. The limit on series shares its status with that on the rate, but waiting
/// for it would hold up the series that exist.
fn is_permanent(failure: &Failure) -> bool {
    match failure.status {
        Some(400 | 413 | 422) => true,
        Some(429) => failure.cause.contains("series limit"),
        _ => false,
    }
}
