//! A recorder's connection to the database, and turning a profile into the rows of a window.

use std::path::Path;

use profiler_model::{Cost, LabelSetId, Profile, Run, SampleType, Series, SeriesId, StackId};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::database::{self, begin_write};
use crate::dictionary::{Interner, ProfileIds};
use crate::error::{Problem, Result};
use crate::format::Format;
use crate::maintain::{EventRoom, Maintainer, Notices};
use crate::samples::{self, Combine, Entry, StoredEvent, events};
use crate::window::{self, Header, Part, Watched, WindowRow};
use crate::{Kind, NewRecording, Retention, Upkeep, catalog, deploys, location, time, upgrade};

/// It must be dropped after any error, since it caches the IDs of rows that were rolled back.
pub(crate) struct Writer {
    pub(crate) db: Connection,
    /// The identity of the database's file.
    pub(crate) file: Option<u64>,
    /// The recording's row.
    pub(crate) row: i64,
    pub(crate) maintainer: Maintainer,
    interner: Interner,
    format: Format,
    format_notice: Option<&'static str>,
    pub(crate) event_room: EventRoom,
}

impl Writer {
    /// Adds the recording to the store, unless it is there.
    pub(crate) fn connect(dir: &Path, id: &str, recording: &NewRecording) -> Result<Self> {
        let is_service = recording.kind == Kind::Service;
        let _lock = location::lock(dir, is_service)?;
        location::create_database_file(dir)?;
        let db = database::open_to_write(dir)?;
        let write = begin_write(&db)?;
        let row = catalog::save_recording(&db, id, recording)?;
        let found = database::format(&db)?;
        let format = upgrade::upgrade_if_possible(&db, row)?;
        write.commit()?;
        let format_notice = match (found, format) {
            (Format::One, Format::One) => Some(upgrade::POSTPONED),
            (Format::One, Format::Two) => Some(upgrade::UPGRADED),
            (Format::Two, _) => None,
        };
        let (file, maintainer) = (location::identity(dir), Maintainer::new(row, is_service));
        Ok(Self {
            db,
            file,
            row,
            maintainer,
            interner: Interner::default(),
            format,
            format_notice,
            event_room: EventRoom::default(),
        })
    }

    /// A line for the log about the store's format, once.
    pub(crate) fn take_format_notice(&mut self) -> Option<&'static str> {
        self.format_notice.take()
    }

    /// Closes without writing.
    pub(crate) fn abandon(self) {
        let _ = self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }

    pub(crate) fn write(&self, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let write = begin_write(&self.db)?;
        work(&write)?;
        Ok(write.commit()?)
    }

    pub(crate) fn maintain(
        &mut self,
        retention: &Retention,
        now: i64,
        notices: &mut Notices,
    ) -> Result<Upkeep> {
        if self.event_room.is_short(retention) {
            let write = begin_write(&self.db)?;
            self.event_room.make(&write, self.row, retention, notices)?;
            write.commit()?;
        }
        self.maintainer.work(&self.db, &mut self.interner, retention, now, notices)
    }

    pub(crate) fn write_window(&mut self, run: Option<&Run>, profile: &Profile) -> Result<()> {
        if profile.all_series().iter().any(|series| series.measure.decimals > 0) {
            return Err(Problem::Other("it holds only whole values".to_owned()));
        }
        let db = &self.db;
        let write = begin_write(db)?;
        if self.format == Format::One {
            self.format = upgrade::upgrade_if_possible(db, self.row)?;
            if self.format == Format::Two {
                self.format_notice = Some(upgrade::UPGRADED);
            }
        }
        self.interner.refresh(db)?;
        let ids = self.interner.hash_profile(profile)?;
        let mut encoder = SeriesEncoder { db, interner: &mut self.interner, profile, ids };

        let duration = time::length(profile.meta.duration);
        let start =
            profile.meta.start.map_or(time::now().saturating_sub(duration), time::nanoseconds);
        let mut header = Header::new(
            profile.losses.clone().unwrap_or_default(),
            profile.coverage.as_ref().map(Watched::from),
        );
        let (mut parts, mut total) = (Vec::new(), Cost::default());
        let is_idle =
            profile.all_series().iter().all(|it| it.is_empty() || it.sample_type().is_memory());
        for (id, series) in profile.series_ids().zip(profile.all_series()) {
            if window::can_hold(self.format, series.sample_type()) {
                let number = header.add_series(&series.measure);
                let (events, entries) = (encoder.events(id)?, encoder.entries(series)?);
                // The part of an idle window says that no event is missing from it.
                if !events.is_empty() || is_idle && number == 0 {
                    parts.push((Part::Events(number), events::encode(events, &entries, start)?));
                }
                if *series.sample_type() == SampleType::OFF_CPU
                    && (series.is_empty() || !profile.wait_counts.is_empty())
                {
                    parts.push((Part::wait_counts(number), encoder.wait_counts()?));
                }
                parts.push((Part::Samples(number), samples::encode(entries)?));
                total += series.total();
            }
        }
        parts.extend(deploys::encode(&profile.deploys)?);
        let window = WindowRow {
            recording: self.row,
            run: run.map(|run| catalog::save_run(db, self.row, run)).transpose()?,
            sequence: Some(catalog::count_window(db, self.row, profile.meta.duration)?),
            start,
            end: start.saturating_add(duration),
            duration,
            count: total.count,
            ..WindowRow::default()
        };
        let events = parts.iter().filter(|(part, _)| matches!(part, Part::Events(_)));
        let event_bytes = events.map(|(_, blob)| blob.len() as u64).sum();
        window::insert(db, self.format, window, header, parts)?;
        self.event_room.note_written(event_bytes);
        self.maintainer.note_window(&window);
        Ok(write.commit()?)
    }
}

/// Gives the samples and events of one profile the IDs of the dictionaries.
struct SeriesEncoder<'a> {
    db: &'a Connection,
    interner: &'a mut Interner,
    profile: &'a Profile,
    ids: ProfileIds<'a>,
}

impl SeriesEncoder<'_> {
    fn events(&mut self, series: SeriesId) -> Result<Vec<StoredEvent>> {
        let own = self.profile.events.iter().filter(|event| event.series == series);
        let mut events = Vec::with_capacity(own.clone().count());
        for event in own {
            events.push(StoredEvent {
                time: event.time,
                tid: event.tid,
                kind: event.kind,
                labels: self.interner.label_set_id(self.db, &mut self.ids, event.labels)?,
                stack: self.interner.stack_id(self.db, &mut self.ids, event.stack)?,
                weight: event.weight,
                span: event.span,
            });
        }
        Ok(events)
    }

    /// In order of stack and label set.
    fn entries(&mut self, series: &Series) -> Result<Vec<Entry>> {
        let entries = series.samples().map(|it| self.entry(it.stack, it.labels, it.cost));
        Ok(samples::in_order(entries.collect::<Result<_>>()?, Combine::of(series.sample_type())))
    }

    fn wait_counts(&mut self) -> Result<Vec<u8>> {
        let entries = self.profile.wait_counts.iter().map(|(&(stack, labels), waits)| {
            self.entry(stack, labels, Cost { count: waits.count, value: waits.longest })
        });
        samples::encode_unordered(entries.collect::<Result<_>>()?, Combine::Max)
    }

    fn entry(&mut self, stack: StackId, labels: LabelSetId, cost: Cost) -> Result<Entry> {
        Ok(Entry {
            labels: self.interner.label_set_id(self.db, &mut self.ids, labels)?,
            stack: self.interner.stack_id(self.db, &mut self.ids, stack)?,
            cost,
        })
    }
}
