//! The quality of the samples that a report shows, computed from their stacks.

mod counts;
mod hints;
mod tally;

pub use self::counts::{BinaryCounts, Quality};
pub use self::tally::{FrameFacts, Path, Tally};
use crate::profile::Profile;
use crate::series::Sample;

impl Profile {
    /// The quality of the series that is shown. None for another tool's profile, which does not say.
    pub fn quality(&self) -> Option<Quality> {
        self.quality_of(self.samples())
    }

    /// The quality of some of this profile's samples, from any series.
    pub fn quality_of(&self, samples: impl Iterator<Item = Sample>) -> Option<Quality> {
        let losses = self.losses.clone()?;
        let mut ending = vec![0_u64; self.stack_ids().len()];
        for Sample { stack, cost, .. } in samples {
            ending[stack.index()] = ending[stack.index()].saturating_add(cost.count);
        }
        let nodes = || self.stack_ids().filter_map(|stack| Some((stack, self.split_leaf(stack)?)));
        let mut passing = ending.clone();
        for (stack, (parent, _)) in nodes().rev() {
            passing[parent.index()] =
                passing[parent.index()].saturating_add(passing[stack.index()]);
        }
        let mut tally = Tally::new(self.frame_ids().map(|id| {
            let (frame, function) = (self.frame(id), self.function(id));
            let module = function.module.index() as u32;
            FrameFacts {
                module,
                kind: function.kind,
                step: frame.step,
                is_inlined: frame.is_inlined,
            }
        }));
        let mut paths = vec![Path::default(); ending.len()];
        tally.end(paths[0], ending[0]);
        for (stack, (parent, frame)) in nodes().filter(|(stack, _)| passing[stack.index()] > 0) {
            let at = stack.index();
            paths[at] = tally.step(paths[parent.index()], frame.index(), passing[at]);
            tally.end(paths[at], ending[at]);
        }
        let modules: Vec<_> = self.module_ids().collect();
        Some(tally.finish(losses, |module| self.module_name(modules[module as usize])))
    }
}
