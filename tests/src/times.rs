//! How long a workload ran by its own measure, and how many samples that makes.

use crate::numbers;

#[derive(Clone, Copy, Debug, Default)]
pub struct Times {
    cpu_milliseconds: f64,
    /// With the time that a hypervisor took while the workload held a CPU. The sampling timer
    /// runs on through that time, and the CPU clock does not.
    pub held_milliseconds: f64,
}

impl Times {
    pub(crate) fn parse(line: &str) -> Self {
        let [cpu_milliseconds, held_milliseconds] = numbers(line);
        Self { cpu_milliseconds, held_milliseconds }
    }

    pub fn sum(runs: impl IntoIterator<Item = Self>) -> Self {
        runs.into_iter().fold(Self::default(), |sum, run| Self {
            cpu_milliseconds: sum.cpu_milliseconds + run.cpu_milliseconds,
            held_milliseconds: sum.held_milliseconds + run.held_milliseconds,
        })
    }

    /// Fails unless `samples` lie between what the two clocks make at `frequency`. The margin, 2% and
    /// two standard deviations of a random count, is for turns on a CPU that end between samples.
    #[track_caller]
    pub fn assert_sampled(self, samples: u64, frequency: u32) {
        let [least, most] = [self.cpu_milliseconds, self.held_milliseconds]
            .map(|milliseconds| milliseconds * f64::from(frequency) / 1000.0);
        let margin = 0.02 * least + 2.0 * least.sqrt();
        let found = format!("{samples} samples, for {least:.0} to {most:.0} within {margin:.0}");
        eprintln!("{found}");
        assert!((least - margin..=most.max(least) + margin).contains(&(samples as f64)), "{found}");
    }
}
