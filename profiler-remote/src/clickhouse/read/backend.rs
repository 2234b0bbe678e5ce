//! Reads a fleet's tables as a store.

use std::collections::BTreeSet;

use profiler_model::{Deploy, SampleType};
use profiler_store::{
    Backend, Error, Heartbeat, History, Loaded, Point, Recording, Replicates, Selection, Sliced,
    Store, TimeRange,
};

use super::plan::Plan;
use super::slices::SliceReader;
use super::{answers, timeline};
use crate::clickhouse::catalog::Catalog;
use crate::clickhouse::client::{Client, QUERY_TIMEOUT};
use crate::clickhouse::marks;
use crate::http::Address;

struct Fleet(Client);

/// The store that a fleet pushes to, of schema 1 or 2. Trouble with the server is [`Error::Remote`].
pub fn connect(address: Address) -> Result<Store, Error> {
    let mut client = Client::new(address, QUERY_TIMEOUT)?;
    client.require_schema()?;
    Ok(Store::new(Box::new(Fleet(client))))
}

impl Backend for Fleet {
    fn is_shared(&self) -> bool {
        true
    }

    fn unavailable(&self) -> Vec<Error> {
        Vec::new()
    }

    fn recordings(&self) -> Result<Vec<Recording>, Error> {
        Ok(Catalog(&self.0).recordings()?)
    }

    fn label_keys(&self, range: TimeRange) -> Result<BTreeSet<String>, Error> {
        Ok(Catalog(&self.0).label_keys(range)?.into_iter().collect())
    }

    fn history(&self) -> Result<Vec<History>, Error> {
        Ok(vec![Catalog(&self.0).history()?])
    }

    fn heartbeats(&self) -> Result<Vec<Heartbeat>, Error> {
        Ok(Catalog(&self.0).heartbeats()?)
    }

    fn newest(&self) -> Result<Recording, Error> {
        Ok(Catalog(&self.0).newest()?)
    }

    fn named(&self, word: &str) -> Result<Option<Recording>, Error> {
        Ok(Catalog(&self.0).named(word)?)
    }

    fn delete(&self, _: &str) -> Result<Recording, Error> {
        let why = "is shared, and loses whole days only; see `profctl schema expire`";
        Err(self.0.error(why).into())
    }

    fn sample_types(&self, selection: &Selection) -> Result<Vec<SampleType>, Error> {
        Ok(Plan::new(&self.0, selection)?.measures.into_iter().map(|it| it.sample_type).collect())
    }

    fn load(&self, selection: &Selection) -> Result<Loaded, Error> {
        Ok(answers::load(Plan::new(&self.0, selection)?)?)
    }

    fn replicates(&self, selection: &Selection, blocks: usize) -> Result<Replicates, Error> {
        Ok(answers::replicates(Plan::new(&self.0, selection)?, blocks)?)
    }

    fn timeline(
        &self,
        selection: &Selection,
        key: &str,
        points: usize,
    ) -> Result<Vec<Point>, Error> {
        Ok(timeline::points(&Plan::new(&self.0, selection)?, key, points)?)
    }

    fn slices(&self, selection: &Selection, work: &mut dyn FnMut(Sliced)) -> Result<(), Error> {
        let (mut reader, slices, notes) = SliceReader::new(Plan::new(&self.0, selection)?)?;
        work(Sliced { slices, notes, read: &mut |slice, costs| Ok(reader.read(slice, costs)?) });
        Ok(())
    }

    fn deploys(&self, selection: &Selection) -> Result<Vec<Deploy>, Error> {
        Ok(marks::read(&self.0, selection)?)
    }
}
