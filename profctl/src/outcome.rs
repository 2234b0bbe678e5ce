//! How a command that could do its work came out.

pub(crate) enum Outcome {
    Fine,
    /// A gate or a check failed.
    Failed,
}
