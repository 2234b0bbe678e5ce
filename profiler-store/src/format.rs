//! The formats that a store can have.

/// A store of format 2 may still hold windows of format 1: they are never rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    One = 1,
    Two = 2,
}

impl Format {
    pub(crate) const NEWEST: Self = Self::Two;

    /// As SQLite's `user_version` holds it.
    pub(crate) fn number(self) -> i64 {
        self as i64
    }

    pub(crate) fn from_number(number: i64) -> Option<Self> {
        [Self::One, Self::Two].into_iter().find(|format| format.number() == number)
    }
}
