//! Made-up windows of memory, whose answers are known.

use std::time::Duration;

use jiff::Timestamp;
use profiler_model::resident::{CHANGED, PARTS};
use profiler_model::{Cost, FunctionKind, Losses, Measure, Meta, Profile, SampleType};

pub const MIB: u64 = 1 << 20;

pub type Labels<'a> = &'a [(&'a str, &'a str)];

pub struct Window(pub Profile);

impl Window {
    /// With the series that profilerd always writes.
    pub fn new(start: Timestamp, seconds: u64) -> Self {
        let meta =
            Meta { start: Some(start), duration: Duration::from_secs(seconds), ..Meta::default() };
        let mut profile = Profile::new(meta, SampleType::CPU);
        profile.losses = Some(Losses::default());
        profile.intern_series(Measure { readings: seconds, ..SampleType::RESIDENT.into() });
        for sample_type in
            [SampleType::RESIDENT_PEAK, SampleType::RESIDENT_GAINED, SampleType::RESIDENT_LOST]
        {
            profile.intern_series(sample_type);
        }
        Self(profile)
    }

    /// As with `--memory`.
    pub fn with_allocations(mut self) -> Self {
        self.0.intern_series(SampleType::ALLOCATED);
        self.0.intern_series(SampleType::RETAINED);
        self
    }

    /// `stack` is folded.
    pub fn add(
        &mut self,
        sample_type: SampleType,
        labels: Labels,
        stack: &str,
        count: u64,
        value: u64,
    ) {
        let profile = &mut self.0;
        let kind =
            if sample_type.is_resident() { FunctionKind::Marker } else { FunctionKind::Named };
        let frames =
            Vec::from_iter(stack.split_terminator(';').map(|it| profile.intern_stand_in(it, kind)));
        let (series, stack) = (profile.intern_series(sample_type), profile.intern_stack(frames));
        let labels = profile.intern_labels(labels.iter().copied());
        profile.add_to(series, stack, labels, Cost { count, value });
    }

    /// A process whose anonymous memory goes steadily from one size to another, in MiB.
    pub fn holds(&mut self, labels: Labels, from: u64, to: u64) {
        let seconds = self.0.meta.duration.as_secs();
        self.add(SampleType::RESIDENT, labels, PARTS[0], 0, (from + to) * MIB / 2 * seconds);
        if from != to {
            let change =
                if to > from { SampleType::RESIDENT_GAINED } else { SampleType::RESIDENT_LOST };
            self.add(change, labels, CHANGED, 0, from.abs_diff(to) * MIB);
            self.peaks(labels, from.max(to));
        }
    }

    pub fn peaks(&mut self, labels: Labels, size: u64) {
        self.add(SampleType::RESIDENT_PEAK, labels, CHANGED, 0, size * MIB);
    }
}
