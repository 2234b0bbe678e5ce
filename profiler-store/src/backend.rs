//! The questions that folders and a fleet's server both answer.

use std::collections::BTreeSet;

use profiler_model::{Deploy, SampleType};

use crate::{
    Error, Heartbeat, History, Loaded, Point, Recording, Replicates, Selection, Sliced, TimeRange,
};

/// [`crate::Store`] describes each question.
pub trait Backend: Send {
    fn is_shared(&self) -> bool;
    fn unavailable(&self) -> Vec<Error>;
    fn recordings(&self) -> Result<Vec<Recording>, Error>;
    fn label_keys(&self, range: TimeRange) -> Result<BTreeSet<String>, Error>;
    fn history(&self) -> Result<Vec<History>, Error>;
    fn heartbeats(&self) -> Result<Vec<Heartbeat>, Error>;
    fn newest(&self) -> Result<Recording, Error>;
    fn named(&self, word: &str) -> Result<Option<Recording>, Error>;
    fn delete(&self, word: &str) -> Result<Recording, Error>;
    /// The selection wants all types.
    fn sample_types(&self, selection: &Selection) -> Result<Vec<SampleType>, Error>;
    fn load(&self, selection: &Selection) -> Result<Loaded, Error>;
    fn replicates(&self, selection: &Selection, blocks: usize) -> Result<Replicates, Error>;
    fn timeline(
        &self,
        selection: &Selection,
        key: &str,
        points: usize,
    ) -> Result<Vec<Point>, Error>;
    fn slices(&self, selection: &Selection, work: &mut dyn FnMut(Sliced)) -> Result<(), Error>;
    /// The restarts and new builds of the selection, in any order. There may be others among them.
    fn deploys(&self, selection: &Selection) -> Result<Vec<Deploy>, Error>;
}
