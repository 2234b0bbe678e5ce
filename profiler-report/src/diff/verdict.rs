//! What a diff says of one cost.

use serde::Serialize;

use super::stats::{Estimate, SIGNIFICANCE};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    Moved,
    Noise,
}

impl Verdict {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Moved => "moved",
            Self::Noise => "noise",
        }
    }

    /// The verdict on a total, which is tested alone.
    pub(super) fn of_total(change: &Estimate) -> Self {
        if change.passes(SIGNIFICANCE) { Self::of_change(change) } else { Self::Noise }
    }

    /// The verdict on a change that is known to be significant.
    pub(super) fn of_change(change: &Estimate) -> Self {
        if change.delta() > 0.0 { Self::Slower } else { Self::Faster }
    }
}
