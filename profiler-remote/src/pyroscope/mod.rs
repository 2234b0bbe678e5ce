//! Pyroscope's push protocol. Of the profiles that share a series and a millisecond it keeps one,
//! and answers 200 to all. So each part has a time of its own, and has it again when it is retried.

mod labels;
mod parts;

use std::time::Duration;

use profiler_proto::pyroscope::{Label, PushRequest, RawSample, Series};
use profiler_store::{Address, Batch, Error, Failure, LastAnswer, Outbox, Server};
use prost::Message;

pub(crate) use self::labels::check_labels;
use self::parts::{MOST_BYTES, Part, Parts};

const ROUTE: &str = "/push.v1.PusherService/Push";
const HEADERS: [(&str, &str); 2] =
    [("Content-Type", "application/proto"), ("Connect-Protocol-Version", "1")];
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Pyroscope {
    server: Server,
    /// Why a part of the window in hand was refused.
    refusal: Option<String>,
}

impl Pyroscope {
    pub(super) fn new(address: Address) -> Result<Self, Error> {
        Ok(Self { server: Server::new(address, PATIENCE)?, refusal: None })
    }

    pub(super) fn last_answer(&self) -> LastAnswer {
        self.server.last_answer()
    }

    /// Sends the batch's one window. Returns why a part of it was refused for good, if one was.
    pub(super) fn send(&mut self, outbox: &Outbox, batch: &Batch) -> Result<Option<String>, Error> {
        let Some(window) = batch.windows.first() else { return Ok(None) };
        self.refusal.take_if(|_| batch.parts_done == 0);
        let mut parts = Parts::new(&window.profile);
        // Parts of different series share these.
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
                Err(failure) if is_final(&failure) => self.refusal = Some(failure.to_string()),
                Err(failure) => return Err(Error::Server(failure)),
            }
            outbox.note_parts(batch, done)?;
        }
        Ok(self.refusal.take())
    }

    /// One series a request, since several would fail separately under one status.
    fn post(&self, Part { labels, pprof }: Part) -> Result<(), Failure> {
        if pprof.len() > MOST_BYTES {
            let mut failure = self.server.failure("one stack takes over 1 MiB");
            failure.status = Some(413);
            return Err(failure);
        }
        let labels = labels.into_iter().map(|(name, value)| Label { name, value }).collect();
        let samples = vec![RawSample { raw_profile: Server::gzip(&pprof) }];
        let request = PushRequest { series: vec![Series { labels, samples }] };
        self.server.post(ROUTE, &[], &HEADERS, &request.encode_to_vec()).map(drop)
    }
}

/// Whether the profile itself is what was refused. Wrong credentials or a wrong path can be mended,
/// so their windows wait. The limit on series shares its status with that on the rate, but waiting
/// for it would hold up the series that exist.
fn is_final(failure: &Failure) -> bool {
    match failure.status {
        Some(400 | 413 | 422) => true,
        Some(429) => failure.cause.contains("series limit"),
        _ => false,
    }
}
