//! One cost that moved from one name to another.

use serde::Serialize;

use crate::tree::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MoveKind {
    Renamed,
    NewLine,
    Inlined,
    Outlined,
    OtherCaller,
}

impl MoveKind {
    pub(crate) fn describe(self) -> &'static str {
        match self {
            Self::Renamed => "renamed",
            Self::NewLine => "new line",
            Self::Inlined => "inlined",
            Self::Outlined => "no longer inlined",
            Self::OtherCaller => "same work, other caller",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub(crate) from: Name,
    pub(crate) to: Name,
    pub(crate) how: MoveKind,
    /// What moved, as it was before and after.
    pub(crate) costs: [f64; 2],
}

impl Move {
    /// The name that has the cost once the move is undone.
    pub(crate) fn holder(&self) -> Name {
        if self.how == MoveKind::Outlined { self.from } else { self.to }
    }

    /// The name that no longer has it.
    pub(crate) fn absorbed(&self) -> Name {
        if self.how == MoveKind::Outlined { self.to } else { self.from }
    }
}
