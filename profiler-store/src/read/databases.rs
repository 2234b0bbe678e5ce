//! The stores that one answer is read from.

use std::cell::Cell;

use rusqlite::Connection;

/// [`crate::window::WindowRow::folder`] is an index into this list.
pub(crate) struct Databases<'a> {
    all: Vec<&'a Connection>,
    last_used: Cell<usize>,
}

impl<'a> Databases<'a> {
    pub(crate) fn new(all: Vec<&'a Connection>) -> Self {
        Self { all, last_used: Cell::new(0) }
    }

    pub(super) fn folders(&self) -> std::ops::Range<usize> {
        0..self.all.len()
    }

    /// Call it right before each use, so that an error is blamed on the right store.
    pub(super) fn get(&self, folder: usize) -> &'a Connection {
        self.note_use(folder);
        self.all[folder]
    }

    /// As [`Self::get`], for those who hold the connection already.
    pub(super) fn note_use(&self, folder: usize) {
        self.last_used.set(folder);
    }

    pub(crate) fn last_used(&self) -> usize {
        self.last_used.get()
    }
}
