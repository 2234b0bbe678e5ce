//! The reader's view of one store: a folder, the service's and the user's together, or a fleet's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::ZonedDateTime;
use rusqlite::Connection;

use crate::error::{Problem, Result};
use crate::fleet::{Catalog, Client, Question};
use crate::read::{Plan, Reader};
use crate::{
    Address, Error, Heartbeat, History, Loaded, Note, Point, Recording, Replicates, TimeRange,
};
use crate::{SERVICE_STORE, Selection, Source, catalog, database, location, maintain, user_store};

/// Each answer comes from one snapshot, whatever recorders do meanwhile.
#[derive(Default)]
pub struct Store {
    /// With this, there are no folders.
    fleet: Option<Client>,
    folders: Vec<Folder>,
    unavailable: Vec<(PathBuf, Problem)>,
}

struct Folder {
    dir: PathBuf,
    db: Connection,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let db = database::open_to_read(dir).map_err(|problem| problem.at(dir))?;
        Ok(Self { folders: vec![Folder { dir: dir.to_owned(), db }], ..Self::default() })
    }

    /// The store that a fleet pushes to.
    pub fn connect(address: Address) -> Result<Self, Error> {
        Ok(Self { fleet: Some(Client::connect(address)?), ..Self::default() })
    }

    /// Whether it is a fleet's.
    pub fn is_shared(&self) -> bool {
        self.fleet.is_some()
    }

    /// The service's store and the user's own. Either may be missing.
    pub fn open_default() -> Self {
        let own = location::home().map(|home| user_store(&home));
        Self::open_all([PathBuf::from(SERVICE_STORE)].into_iter().chain(own))
    }

    /// Those of `dirs` that exist, as one store. One that cannot be opened is named in the notes
    /// or the error of each answer that it might have changed.
    pub fn open_all(dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut store = Self::default();
        for dir in dirs {
            match database::open_to_read(&dir) {
                Ok(db) => store.folders.push(Folder { dir, db }),
                Err(Problem::Missing) => {}
                Err(problem) => store.unavailable.push((dir, problem)),
            }
        }
        store
    }

    /// Why each store that exists and is not part of this one could not be opened.
    pub fn unavailable(&self) -> impl Iterator<Item = Error> {
        self.unavailable.iter().map(|(dir, problem)| problem.clone().at(dir))
    }

    /// Oldest first.
    pub fn recordings(&self) -> Result<Vec<Recording>, Error> {
        if let Some(fleet) = &self.fleet {
            return Catalog(fleet).recordings();
        }
        let mut recordings = Vec::new();
        for folder in &self.folders {
            recordings.extend(folder.recordings("true", [])?);
        }
        recordings.sort_by_key(|recording| recording.start);
        Ok(recordings)
    }

    /// The keys of labels that users gave, which samples of `source` may have.
    pub fn label_keys(&self, source: &Source) -> Result<BTreeSet<String>, Error> {
        let recordings = match (source, &self.fleet) {
            (Source::Recording(recording), _) => vec![Recording::clone(recording)],
            (Source::Range(_), None) => self.recordings()?,
            (Source::Range(range), Some(fleet)) => {
                return Catalog(fleet).label_keys(*range).map(BTreeSet::from_iter);
            }
        };
        let labels = recordings.into_iter().flat_map(|recording| {
            recording.runs.into_iter().map(|run| run.labels).chain([recording.labels])
        });
        Ok(labels.flat_map(|labels| labels.into_keys()).collect())
    }

    /// One for each folder.
    pub fn history(&self) -> Result<Vec<History>, Error> {
        if let Some(fleet) = &self.fleet {
            return Ok(vec![Catalog(fleet).history()?]);
        }
        let history = |folder: &Folder| {
            let span = folder.read(|db| catalog::span(db, true))?;
            Ok(History {
                dir: folder.dir.clone(),
                bytes: location::bytes_on_disk(&folder.dir),
                span,
            })
        };
        self.folders.iter().map(history).collect()
    }

    /// The last heartbeat of each recording that has one, in the order in which they began.
    pub fn heartbeats(&self) -> Result<Vec<Heartbeat>, Error> {
        if let Some(fleet) = &self.fleet {
            return Catalog(fleet).heartbeats();
        }
        let each = self.folders.iter().map(|folder| folder.read(catalog::heartbeats));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The recording that began last.
    pub fn newest(&self) -> Result<Recording, Error> {
        if let Some(fleet) = &self.fleet {
            return Catalog(fleet).newest();
        }
        let found = self.find("id = (SELECT max(id) FROM recording)", [])?;
        found.map(|(_, recording)| recording).ok_or_else(|| self.explain(Error::NoRecordings))
    }

    /// Reads `word` as a name or an ID, else as a time range. A name used again means the newest.
    pub fn resolve(&self, word: &str, now: &ZonedDateTime) -> Result<Source, Error> {
        let named = match &self.fleet {
            Some(fleet) => Catalog(fleet).named(word)?,
            None => self.find_named(word)?.map(|(_, recording)| recording),
        };
        if let Some(recording) = named {
            return Ok(Source::Recording(Box::new(recording)));
        }
        let range = TimeRange::parse(word, now)?;
        range.map(Source::Range).ok_or_else(|| Error::NoSuchRecording(word.to_owned()))
    }

    /// Deletes the recording with this name or ID, and gives its disk space back.
    pub fn delete(&self, word: &str) -> Result<Recording, Error> {
        if let Some(fleet) = &self.fleet {
            return Err(
                fleet.error("is shared, and loses whole days only; see `profctl schema expire`")
            );
        }
        let (folder, recording) =
            self.find_named(word)?.ok_or_else(|| Error::NoSuchRecording(word.to_owned()))?;
        if recording.running {
            return Err(Error::StillRecording(recording.id));
        }
        database::open_to_write(&folder.dir)
            .and_then(|db| maintain::delete_recording(&db, &recording.id))
            .map_err(|problem| problem.at(&folder.dir))?;
        Ok(recording)
    }

    /// The selection as one profile. Its duration leaves gaps out; its quality counts are those of
    /// the whole windows, whatever the filters.
    pub fn load(&self, selection: &Selection) -> Result<Loaded, Error> {
        if let Some(fleet) = &self.fleet {
            return Question::new(fleet, selection)?.load();
        }
        self.answer(selection, |reader, plan| reader.load(plan))
    }

    /// The selection as one profile for each run or host, or else cut into at most `blocks`.
    pub fn replicates(&self, selection: &Selection, blocks: usize) -> Result<Replicates, Error> {
        if let Some(fleet) = &self.fleet {
            return Question::new(fleet, selection)?.replicates(blocks);
        }
        self.answer(selection, |reader, plan| reader.replicates(plan, blocks))
    }

    /// Totals by the label `key` in order of time, from windows coarse enough to give about
    /// `points` or fewer, where the store has such.
    pub fn timeline(
        &self,
        selection: &Selection,
        key: &str,
        points: usize,
    ) -> Result<Vec<Point>, Error> {
        if let Some(fleet) = &self.fleet {
            return Question::new(fleet, selection)?.timeline(key, points);
        }
        let selection = Selection { labels: Some(vec![key.to_owned()]), ..selection.clone() };
        self.answer(&selection, |reader, plan| reader.timeline(plan, key, points).map(Ok))
    }

    /// `work` gives its answer, or the reason why the selection is empty.
    fn answer<T>(
        &self,
        selection: &Selection,
        work: impl FnOnce(&mut Reader, Plan) -> Result<Result<T, String>>,
    ) -> Result<T, Error> {
        let folder = self.folder_of(&selection.source)?;
        let answer = folder.read(|db| match Plan::new(db, selection)? {
            Ok(mut plan) => {
                if let Source::Range(_) = selection.source {
                    let unread = self.unavailable().map(|why| Note::Unavailable(why.to_string()));
                    plan.notes.extend(unread);
                }
                work(&mut Reader::new(db, selection), plan)
            }
            Err(why) => Ok(Err(why)),
        })?;
        answer.map_err(Error::NothingSelected)
    }

    fn folder_of(&self, source: &Source) -> Result<&Folder, Error> {
        let range = match source {
            Source::Range(range) => range,
            Source::Recording(recording) => {
                let found = self.find_named(&recording.id)?.map(|(folder, _)| folder);
                return found.ok_or_else(|| Error::NoSuchRecording(recording.id.clone()));
            }
        };
        let mut spans = Vec::new();
        for services_only in [true, false] {
            for folder in &self.folders {
                if folder.read(|db| Plan::has_windows(db, range, services_only))? {
                    return Ok(folder);
                }
                spans.extend(folder.read(|db| catalog::span(db, services_only))?);
            }
        }
        let nothing = spans.first().map(|&span| Error::nothing_in(*range, span));
        Err(self.explain(nothing.unwrap_or(Error::NoRecordings)))
    }

    /// A store that could not be opened is the likelier reason for finding nothing.
    fn explain(&self, nothing: Error) -> Error {
        self.unavailable().next().unwrap_or(nothing)
    }

    fn find_named(&self, word: &str) -> Result<Option<(&Folder, Recording)>, Error> {
        let last = "id = (SELECT max(id) FROM recording WHERE name = ?1 OR public_id = lower(?1))";
        self.find(last, [word.trim()])
    }

    fn find(
        &self,
        condition: &str,
        with: impl rusqlite::Params + Copy,
    ) -> Result<Option<(&Folder, Recording)>, Error> {
        let mut found = Vec::new();
        for folder in &self.folders {
            found.extend(folder.recordings(condition, with)?.into_iter().map(|one| (folder, one)));
        }
        Ok(found.into_iter().max_by_key(|(_, recording)| recording.start))
    }
}

impl Folder {
    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T, Error> {
        let snapshot = self.db.unchecked_transaction().map_err(Problem::from);
        snapshot.and_then(|db| work(&db)).map_err(|problem| problem.at(&self.dir))
    }

    fn recordings(
        &self,
        condition: &str,
        with: impl rusqlite::Params,
    ) -> Result<Vec<Recording>, Error> {
        self.read(|db| {
            let listed = catalog::list(db, condition, with)?;
            listed.into_iter().map(|listed| listed.complete(db)).collect()
        })
    }
}
