//! Reads a fleet's tables as a store.

use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::read::Question;
use super::{Client, Result};
use crate::backend::Backend;
use crate::{
    Error, Heartbeat, History, Loaded, Point, Recording, Replicates, Selection, TimeRange,
};

impl Backend for Client {
    fn is_shared(&self) -> bool {
        true
    }

    fn unavailable(&self) -> Vec<Error> {
        Vec::new()
    }

    fn recordings(&self) -> Result<Vec<Recording>> {
        Catalog(self).recordings()
    }

    fn label_keys(&self, range: TimeRange) -> Result<BTreeSet<String>> {
        Catalog(self).label_keys(range).map(BTreeSet::from_iter)
    }

    fn history(&self) -> Result<Vec<History>> {
        Ok(vec![Catalog(self).history()?])
    }

    fn heartbeats(&self) -> Result<Vec<Heartbeat>> {
        Catalog(self).heartbeats()
    }

    fn newest(&self) -> Result<Recording> {
        Catalog(self).newest()
    }

    fn named(&self, word: &str) -> Result<Option<Recording>> {
        Catalog(self).named(word)
    }

    fn delete(&self, _: &str) -> Result<Recording> {
        Err(self.error("is shared, and loses whole days only; see `profctl schema expire`"))
    }

    fn load(&self, selection: &Selection) -> Result<Loaded> {
        Question::new(self, selection)?.load()
    }

    fn replicates(&self, selection: &Selection, blocks: usize) -> Result<Replicates> {
        Question::new(self, selection)?.replicates(blocks)
    }

    fn timeline(&self, selection: &Selection, key: &str, points: usize) -> Result<Vec<Point>> {
        Question::new(self, selection)?.timeline(key, points)
    }
}
