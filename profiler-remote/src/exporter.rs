//! What the push loop needs of a protocol.

use profiler_model::Labels;
use profiler_store::{Batch, Outbox, Queued};

use crate::error::{Failure, Result};
use crate::http::Server;

pub(crate) trait Exporter: Send {
    fn server(&self) -> &Server;

    /// The most windows that one batch may hold.
    fn max_windows(&self) -> usize;

    /// Whether its windows should come with their events.
    fn wants_events(&self) -> bool {
        false
    }

    /// After an error, the batch's windows are given again, perhaps to another process. What has
    /// arrived of them must then count once; `outbox` can keep notes for that.
    fn export(&mut self, outbox: &Outbox, batch: &Batch) -> Result<Delivery>;
}

/// What became of a batch that need not be sent again.
pub(crate) enum Delivery {
    Accepted,
    /// The server will never take it, or some part of it.
    Rejected(Failure),
}

/// The labels that the user gave to every sample of a window.
pub(crate) fn own_labels(batch: &Batch, window: &Queued) -> Labels {
    batch.recording.labels.clone().into_iter().chain(window.run.clone()).collect()
}
