//! The reader's view of one store: a folder, the service's and the user's together, or a fleet's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use profiler_model::{Deploy, SampleType};

use crate::backend::Backend;
use crate::folders::Folders;
use crate::{Error, Heartbeat, History, Loaded, Point, Recording, Replicates, TimeRange};
use crate::{SERVICE_STORE, Selection, Sliced, Source, location, user_store};

/// Each answer comes from one snapshot, whatever recorders do meanwhile.
pub struct Store(Box<dyn Backend>);

impl Store {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        Ok(Self(Box::new(Folders::open(dir)?)))
    }

    /// A store that is not a folder, such as the one that a fleet pushes to.
    pub fn new(backend: Box<dyn Backend>) -> Self {
        Self(backend)
    }

    /// The service's store and the user's own. Either may be missing.
    pub fn open_default() -> Self {
        let own = location::home().map(|home| user_store(&home));
        Self::open_all([PathBuf::from(SERVICE_STORE)].into_iter().chain(own))
    }

    /// Those of `dirs` that exist, as one store. One that cannot be opened is named in the notes
    /// or the error of each answer that it might have changed.
    pub fn open_all(dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(Box::new(Folders::open_all(dirs)))
    }

    /// Whether it is a fleet's.
    pub fn is_shared(&self) -> bool {
        self.0.is_shared()
    }

    /// Why each store that exists and is not part of this one could not be opened.
    pub fn unavailable(&self) -> impl Iterator<Item = Error> {
        self.0.unavailable().into_iter()
    }

    /// Oldest first.
    pub fn recordings(&self) -> Result<Vec<Recording>, Error> {
        self.0.recordings()
    }

    /// The keys of labels that users gave, which samples of `source` may have.
    pub fn label_keys(&self, source: &Source) -> Result<BTreeSet<String>, Error> {
        match source {
            Source::Recording(recording) => Ok(recording.label_keys().collect()),
            Source::Range(range) => self.0.label_keys(*range),
        }
    }

    /// The size and the span of the history in each folder.
    pub fn history(&self) -> Result<Vec<History>, Error> {
        self.0.history()
    }

    /// The last heartbeat of each recording that has one, the most recent last.
    pub fn heartbeats(&self) -> Result<Vec<Heartbeat>, Error> {
        self.0.heartbeats()
    }

    /// The recording that began last.
    pub fn newest(&self) -> Result<Recording, Error> {
        self.0.newest()
    }

    /// Reads `word` as a name or an ID, else as a time range. A name used again means the newest.
    pub fn resolve(&self, word: &str, now: &ZonedDateTime) -> Result<Source, Error> {
        if let Some(recording) = self.0.named(word)? {
            return Ok(Source::Recording(Box::new(recording)));
        }
        let range = TimeRange::parse(word, now)?;
        range.map(Source::Range).ok_or_else(|| Error::NoSuchRecording(word.to_owned()))
    }

    /// Deletes the recording with this name or ID, and gives its disk space back.
    pub fn delete(&self, word: &str) -> Result<Recording, Error> {
        self.0.delete(word)
    }

    /// The types that the selection's time was recorded with, even if they have no sample.
    pub fn sample_types(&self, selection: &Selection) -> Result<Vec<SampleType>, Error> {
        self.0.sample_types(&Selection {
            within: selection.within,
            types: Vec::new(),
            labels: Some(Vec::new()),
            ..Selection::all_of(selection.source.clone())
        })
    }

    /// The selection as one profile. Its duration leaves gaps out; its losses are those of the
    /// whole windows, whatever the filters.
    pub fn load(&self, selection: &Selection) -> Result<Loaded, Error> {
        self.0.load(selection)
    }

    /// The selection as one profile for each run or host, or else cut into at most `blocks`.
    pub fn replicates(&self, selection: &Selection, blocks: usize) -> Result<Replicates, Error> {
        self.0.replicates(selection, blocks)
    }

    /// Totals of the wanted types by the label `key` in order of time, from windows coarse enough to
    /// give about `points` or fewer, where the store has such. A level is its mean in each window,
    /// and a peak the highest.
    pub fn timeline(
        &self,
        selection: &Selection,
        key: &str,
        points: usize,
    ) -> Result<Vec<Point>, Error> {
        self.0.timeline(selection, key, points)
    }

    /// Lends `work` the selection's CPU time in slices, which it may read in any order and again.
    pub fn slices<T>(
        &self,
        selection: &Selection,
        mut work: impl FnMut(Sliced) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut answer = Err(Error::NoRecordings);
        self.0.slices(selection, &mut |sliced| answer = work(sliced))?;
        answer
    }

    /// The restarts and new builds that recorders noticed, in no order. They are those of the
    /// selection's time and perhaps more, whatever its filters.
    pub fn deploys(&self, selection: &Selection) -> Result<Vec<Deploy>, Error> {
        self.0.deploys(selection)
    }
}
