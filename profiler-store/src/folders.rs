//! Reads several folders as one store.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use profiler_model::{Deploy, SampleType};
use rusqlite::{Connection, Transaction};

use crate::backend::Backend;
use crate::error::{Problem, Result};
use crate::read::{Databases, Plan, Reader, SliceReader};
use crate::{Error, Heartbeat, History, Loaded, Note, Point, Recording, Replicates, TimeRange};
use crate::{Selection, Sliced, Source, catalog, database, deploys, location, maintain, time};

#[derive(Default)]
pub(crate) struct Folders {
    folders: Vec<Folder>,
    unavailable: Vec<(PathBuf, Problem)>,
}

struct Folder {
    dir: PathBuf,
    db: Connection,
}

impl Backend for Folders {
    fn is_shared(&self) -> bool {
        false
    }

    fn unavailable(&self) -> Vec<Error> {
        self.unavailable.iter().map(|(dir, problem)| problem.clone().at(dir)).collect()
    }

    fn recordings(&self) -> Result<Vec<Recording>, Error> {
        let each = self.folders.iter().map(|folder| folder.recordings("true", []));
        Ok(interleave(each.collect::<Result<_, _>>()?, |recording| recording.start))
    }

    fn label_keys(&self, _: TimeRange) -> Result<BTreeSet<String>, Error> {
        Ok(self.recordings()?.iter().flat_map(Recording::label_keys).collect())
    }

    fn history(&self) -> Result<Vec<History>, Error> {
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

    fn heartbeats(&self) -> Result<Vec<Heartbeat>, Error> {
        let each = self.folders.iter().map(|folder| folder.read(catalog::heartbeats));
        Ok(interleave(each.collect::<Result<_, _>>()?, |heartbeat| heartbeat.time))
    }

    fn newest(&self) -> Result<Recording, Error> {
        let found = self.find("id = (SELECT max(id) FROM recording)", [])?;
        found.map(|(_, recording)| recording).ok_or_else(|| self.explain(Error::NoRecordings))
    }

    fn named(&self, word: &str) -> Result<Option<Recording>, Error> {
        Ok(self.find_named(word)?.map(|(_, recording)| recording))
    }

    fn delete(&self, word: &str) -> Result<Recording, Error> {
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

    fn sample_types(&self, selection: &Selection) -> Result<Vec<SampleType>, Error> {
        self.answer(selection, |reader, plan| reader.sample_types(&plan).map(Ok))
    }

    fn load(&self, selection: &Selection) -> Result<Loaded, Error> {
        self.answer(selection, |reader, plan| reader.load(plan))
    }

    fn replicates(&self, selection: &Selection, blocks: usize) -> Result<Replicates, Error> {
        self.answer(selection, |reader, plan| reader.replicates(plan, blocks))
    }

    fn timeline(
        &self,
        selection: &Selection,
        key: &str,
        points: usize,
    ) -> Result<Vec<Point>, Error> {
        let selection = Selection { labels: Some(vec![key.to_owned()]), ..selection.clone() };
        self.answer(&selection, |reader, plan| reader.timeline(plan, key, points).map(Ok))
    }

    fn slices(&self, selection: &Selection, work: &mut dyn FnMut(Sliced)) -> Result<(), Error> {
        let dir = &self.folders_of(&selection.source)?[0].dir;
        self.answer(selection, |reader, mut plan| {
            let notes = std::mem::take(&mut plan.notes);
            Ok(SliceReader::new(reader, plan)?.map(|(mut reader, slices)| {
                let read = &mut |slice, costs: &mut _| {
                    reader.read(slice, costs).map_err(|problem| problem.at(dir))
                };
                work(Sliced { slices, notes, read });
            }))
        })
    }

    fn deploys(&self, selection: &Selection) -> Result<Vec<Deploy>, Error> {
        let each =
            self.folders.iter().map(|it| it.read(|db| deploys::since_start_of(db, selection)));
        Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

impl Folders {
    pub(crate) fn open(dir: &Path) -> Result<Self, Error> {
        let db = database::open_to_read(dir).map_err(|problem| problem.at(dir))?;
        Ok(Self { folders: vec![Folder { dir: dir.to_owned(), db }], ..Self::default() })
    }

    pub(crate) fn open_all(dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut all = Self::default();
        for dir in dirs {
            match database::open_to_read(&dir) {
                Ok(db) => all.folders.push(Folder { dir, db }),
                Err(Problem::Missing) => {}
                Err(problem) => all.unavailable.push((dir, problem)),
            }
        }
        all
    }

    /// `work` gives its answer, or the reason why the selection is empty.
    fn answer<T>(
        &self,
        selection: &Selection,
        work: impl FnOnce(&mut Reader, Plan) -> Result<Result<T, String>>,
    ) -> Result<T, Error> {
        let folders = self.folders_of(&selection.source)?;
        let snapshots: Vec<_> =
            folders.iter().map(|one| one.snapshot()).collect::<Result<_, _>>()?;
        let databases = Databases::new(snapshots.iter().map(|snapshot| &**snapshot).collect());
        let answer = Plan::new(&databases, selection).and_then(|plan| match plan {
            Ok(mut plan) => {
                if let Source::Range(_) = selection.source {
                    let unread = self.unavailable().into_iter();
                    plan.notes.extend(unread.map(|why| Note::Unavailable(why.to_string())));
                }
                work(&mut Reader::new(&databases, selection), plan)
            }
            Err(why) => Ok(Err(why)),
        });
        let answer = answer.map_err(|problem| problem.at(&folders[databases.last_used()].dir))?;
        answer.map_err(Error::NothingSelected)
    }

    /// Those that hold any of `source`; at least one.
    fn folders_of(&self, source: &Source) -> Result<Vec<&Folder>, Error> {
        let range = match source {
            Source::Range(range) => range,
            Source::Recording(recording) => {
                let found = self.find_named(&recording.id)?.map(|(folder, _)| vec![folder]);
                return found.ok_or_else(|| Error::NoSuchRecording(recording.id.clone()));
            }
        };
        let mut found = Vec::new();
        for folder in &self.folders {
            if folder.read(|db| Plan::has_windows(db, range))? {
                found.push(folder);
            }
        }
        if !found.is_empty() {
            return Ok(found);
        }
        let mut spans = Vec::new();
        for services_only in [true, false] {
            for folder in &self.folders {
                spans.extend(folder.read(|db| catalog::span(db, services_only))?);
            }
        }
        let nothing = spans.first().map(|&span| Error::nothing_in(*range, span));
        Err(self.explain(nothing.unwrap_or(Error::NoRecordings)))
    }

    /// A store that could not be opened is the likelier reason for finding nothing.
    fn explain(&self, nothing: Error) -> Error {
        self.unavailable().into_iter().next().unwrap_or(nothing)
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
        Ok(found.into_iter().max_by_key(|(_, recording)| unless_future(recording.start)))
    }
}

/// Joins the lists of several stores by `time`. Each keeps its own order, which no clock can upset.
fn interleave<T>(lists: Vec<Vec<T>>, time: impl Fn(&T) -> Timestamp) -> Vec<T> {
    let mut all = Vec::new();
    for list in lists {
        let mut latest = None;
        for item in list {
            latest = latest.max(unless_future(time(&item)));
            all.push((latest, item));
        }
    }
    all.sort_by_key(|&(latest, _)| latest);
    all.into_iter().map(|(_, item)| item).collect()
}

fn unless_future(time: Timestamp) -> Option<Timestamp> {
    (time::nanoseconds(time) < time::horizon()).then_some(time)
}

impl Folder {
    fn snapshot(&self) -> Result<Transaction<'_>, Error> {
        self.db.unchecked_transaction().map_err(|error| Problem::from(error).at(&self.dir))
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T, Error> {
        work(&*self.snapshot()?).map_err(|problem| problem.at(&self.dir))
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
