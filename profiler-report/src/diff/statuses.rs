//! Compares how the runs of a command ended.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::Side;
use super::stats::SIGNIFICANCE;

/// For each side, how many runs ended with each exit status. Empty where the source does not say.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ExitStatuses([BTreeMap<i32, u64>; 2]);

impl ExitStatuses {
    pub fn of(sides: [&Side; 2]) -> Self {
        Self(sides.map(|side| {
            let mut counts = BTreeMap::new();
            for status in side.outcomes().iter().filter_map(|run| run.exit_status) {
                *counts.entry(status).or_default() += 1;
            }
            counts
        }))
    }

    /// A sentence, if the sides did not end alike and so did not do the same work.
    pub fn mismatch(&self) -> Option<String> {
        let statuses: BTreeSet<i32> = self.0.iter().flat_map(BTreeMap::keys).copied().collect();
        let differs = self.has_failures() && statuses.into_iter().any(|one| self.differs_in(one));
        differs.then(|| format!("The runs ended differently: {}.", self.failures()))
    }

    pub(super) fn has_failures(&self) -> bool {
        self.0.iter().flat_map(BTreeMap::keys).any(|&status| status != 0)
    }

    /// Whether only one side has `status`, or has it more often than chance explains.
    fn differs_in(&self, status: i32) -> bool {
        let [before, after] = self.0.each_ref().map(|side| side.get(&status).copied().unwrap_or(0));
        if before == 0 || after == 0 {
            return true;
        }
        // Fisher's exact test.
        let runs = self.0.each_ref().map(|side| side.values().sum::<u64>());
        Hypergeometric::new(runs[0] + runs[1], before + after, runs[1])
            .is_ok_and(|chance| chance.cdf(after).min(chance.sf(after - 1)) < SIGNIFICANCE / 2.0)
    }

    /// `none failed before, and 3 of 10 failed after (status 139)`.
    pub(super) fn failures(&self) -> String {
        let describe = |side: &BTreeMap<i32, u64>, when: &str| {
            let failures = || side.iter().filter(|&(&status, _)| status != 0);
            let statuses: Vec<_> = failures().take(5).map(|(it, _)| it.to_string()).collect();
            let runs: u64 = side.values().sum();
            match failures().map(|(_, count)| count).sum::<u64>() {
                0 if runs == 0 => format!("none is known to have failed {when}"),
                0 => format!("none failed {when}"),
                failed => {
                    format!("{failed} of {runs} failed {when} (status {})", statuses.join(", "))
                }
            }
        };
        format!("{}, and {}", describe(&self.0[0], "before"), describe(&self.0[1], "after"))
    }
}
