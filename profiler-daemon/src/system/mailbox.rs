//! How other threads get a stage to do something: they send it a request, which it runs on its own
//! state and its own thread.

// crossbeam's channels spin and yield before they sleep, which costs more than most requests.
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::time::Instant;

use super::waker::Waker;

/// A sender waits while this many are unanswered.
const MOST_REQUESTS: usize = 64;

type Request<Stage> = Box<dyn FnOnce(&mut Stage) + Send>;

pub(crate) struct Mailbox<Stage>(Receiver<Request<Stage>>);

/// The stage ends when its last client is dropped.
pub(crate) struct Client<Stage> {
    requests: SyncSender<Request<Stage>>,
    /// Dropped after `requests`, so that the stage wakes to a closed channel.
    waker: WakeOnDrop,
}

struct WakeOnDrop(Waker);

/// `waker` is the one on which the stage sleeps.
pub(crate) fn mailbox<Stage>(waker: Waker) -> (Client<Stage>, Mailbox<Stage>) {
    let (requests, mailbox) = sync_channel(MOST_REQUESTS);
    (Client { requests, waker: WakeOnDrop(waker) }, Mailbox(mailbox))
}

impl<Stage> Client<Stage> {
    /// Does not wait for the request to be run.
    pub(crate) fn tell(&self, request: impl FnOnce(&mut Stage) + Send + 'static) {
        let _ = self.requests.send(Box::new(request));
        self.waker.0.wake();
    }

    pub(crate) fn ask<Answer: Send + 'static>(
        &self,
        request: impl FnOnce(&mut Stage) -> Answer + Send + 'static,
    ) -> Answer {
        let (reply, answer) = sync_channel(1);
        self.tell(move |stage| drop(reply.send(request(stage))));
        answer.recv().expect("a stage outlives its clients")
    }
}

impl<Stage> Clone for Client<Stage> {
    fn clone(&self) -> Self {
        Self { requests: self.requests.clone(), waker: WakeOnDrop(self.waker.0.clone()) }
    }
}

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.wake();
    }
}

impl<Stage> Mailbox<Stage> {
    /// Runs the requests that have come. Returns whether any client is left.
    pub(crate) fn serve(&self, stage: &mut Stage) -> bool {
        loop {
            match self.0.try_recv() {
                Ok(request) => request(stage),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    /// Sleeps until `deadline`, but for the requests that come meanwhile.
    pub(crate) fn serve_until(&self, deadline: Instant, stage: &mut Stage) {
        let left = || deadline.saturating_duration_since(Instant::now());
        while let Ok(request) = self.0.recv_timeout(left()) {
            request(stage);
        }
    }
}
