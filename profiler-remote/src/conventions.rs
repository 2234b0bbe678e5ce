//! What Pyroscope and OTLP's receivers call our series, and the limits that both routes share.

use profiler_model::{SampleType, Series};

/// Half of the burst that Pyroscope's rate limit allows, uncompressed. More never gets through.
pub(crate) const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Of a label, as Pyroscope has it by default.
const MAX_VALUE_BYTES: usize = 2048;
pub(crate) const MEMORY: &str = "memory";

pub(crate) struct TypeNames {
    /// Pyroscope's `__name__`.
    pub(crate) family: String,
    pub(crate) sample_type: String,
    pub(crate) unit: String,
}

impl TypeNames {
    /// None for the scheduler's totals, which mean nothing once a server adds them up.
    pub(crate) fn of(series: &Series) -> Option<Self> {
        let own = series.sample_type();
        // Pyroscope refuses `-`, and joins these names with `:`.
        let word = |text: &str| text.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let name = word(&own.name);
        let (family, sample_type) = match own {
            _ if *own == SampleType::CPU => ("process_cpu", "cpu"),
            _ if own.is_of_heap() || *own == SampleType::RESIDENT => {
                (MEMORY, own.pprof_name().unwrap_or(&name))
            }
            // A server would add up peaks, and the totals of different accounts.
            _ if *own == SampleType::SCHEDULER || own.is_resident() => return None,
            _ => (&*name, &*name),
        };
        let unit = word(own.unit.name());
        Some(Self { family: family.to_owned(), sample_type: sample_type.to_owned(), unit })
    }
}

pub(crate) fn cut_to_size(value: &str) -> String {
    value[..value.floor_char_boundary(MAX_VALUE_BYTES)].to_owned()
}
