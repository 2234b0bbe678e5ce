//! The words that the reader and the writer of valgrind's formats share.

use crate::SampleType;

/// Valgrind's name for a file or function that it does not know.
pub(super) const NO_NAME: &str = "???";
/// Starts the description by which our own files say how much one sample weighs.
pub(super) const SAMPLED_MARK: &str = "desc: Sampled, mean period:";
/// Starts the description that holds the sample type as JSON, where the event does not imply it.
pub(super) const TYPE_MARK: &str = "desc: Sample type:";

pub(super) fn type_of_event(event: &str) -> SampleType {
    match event {
        "nanoseconds" => SampleType::CPU,
        name => SampleType::event(name),
    }
}
