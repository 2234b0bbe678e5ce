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
    /// The verdict on a total, which is tested alone.
    pub(super) fn of_total(change: &Estimate) -> Self {
        if change.p_value() > SIGNIFICANCE { Self::Noise } else { Self::of_change(change) }
    }

    /// The verdict on a change that is known to be significant.
    pub(super) fn of_change(change: &Estimate) -> Self {
        if change.delta() > 0.0 { Self::Slower } else { Self::Faster }
    }
}
