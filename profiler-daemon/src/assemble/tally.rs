//! Counts how many stacks of each binary are whole, bridged, cut or unnamed.

use foldhash::HashMap;
use profiler_model::quality::{BinaryCounts, Cut};
use profiler_model::{ModuleId, Profile, Quality};

use super::Traits;

#[derive(Default)]
pub(super) struct Tally {
    quality: Quality,
    binaries: HashMap<ModuleId, BinaryCounts>,
    /// The binaries of the stack at hand.
    touched: Vec<(ModuleId, BinaryCounts)>,
}

impl Tally {
    /// Takes the frames of a stack from the leaf.
    pub(super) fn add<'a>(
        &mut self,
        frames: impl ExactSizeIterator<Item = &'a Traits>,
        cut: Option<Cut>,
        samples: u64,
    ) {
        self.quality.samples += samples;
        self.quality.frames += samples * frames.len() as u64;
        let fresh = BinaryCounts {
            samples,
            whole: if cut.is_none() { samples } else { 0 },
            ..BinaryCounts::default()
        };
        let (mut at, mut is_guessed) = (0, false);
        for frame in frames {
            if self.touched.get(at).is_none_or(|&(module, _)| module != frame.module) {
                at = self.touched.iter().take_while(|it| it.0 != frame.module).count();
                self.touched.extend((at == self.touched.len()).then_some((frame.module, fresh)));
            }
            is_guessed |= frame.is_guess;
            if frame.is_bridge {
                self.touched[at].1.bridged = samples;
            }
            if let Some(reason) = frame.unnamed {
                self.touched[at].1.unnamed = samples;
                *self.quality.unnamed.entry(reason).or_default() += samples;
            }
        }
        self.quality.guessed += if is_guessed { samples } else { 0 };
        if let (Some(reason), Some((_, outermost))) = (cut, self.touched.get_mut(at)) {
            *self.quality.cut.entry(reason).or_default() += samples;
            outermost.cut = samples;
        }
        for (module, counts) in
            self.touched.drain(..).filter(|&(module, _)| module != ModuleId::default())
        {
            *self.binaries.entry(module).or_default() += counts;
        }
    }

    pub(super) fn write_to(mut self, profile: &mut Profile) {
        for (module, counts) in self.binaries {
            let name = profile.module_name(module).to_owned();
            *self.quality.binaries.entry(name).or_default() += counts;
        }
        profile.quality.merge(&self.quality);
    }
}
