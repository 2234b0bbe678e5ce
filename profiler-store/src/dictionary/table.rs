//! The four dictionaries, and their tables.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dictionary {
    Stack,
    LabelSet,
    Frame,
    String,
}

impl Dictionary {
    /// Each comes before those that it refers to.
    pub(crate) const ALL: [Self; 4] = [Self::Stack, Self::LabelSet, Self::Frame, Self::String];

    pub(crate) fn table(self) -> &'static str {
        ["stack", "label_set", "frame", "string"][self as usize]
    }
}
