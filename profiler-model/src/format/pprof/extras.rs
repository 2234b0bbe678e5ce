//! What a profile holds and pprof has no field for. Our files have it in a comment, as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use crate::{Extent, FunctionKind, Language, Losses, RunOutcome, Step};

/// Starts the comment. pprof does not show comments that start with `#`.
pub(super) const EXTRAS_MARK: &str = "#profilerd ";
/// The `kind` of a file with both CPU time and waits.
pub(super) const EVERY_KIND: &str = "everything";

/// Binaries go by path and sample types by name, since pprof renumbers them.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Extras {
    /// A word of `--kind`, or [`EVERY_KIND`].
    pub(super) kind: String,
    pub(super) extent: Extent,
    pub(super) cut_short: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) runs: Vec<RunOutcome>,
    pub(super) exact: bool,
    pub(super) main: BTreeSet<String>,
    pub(super) kernel: BTreeSet<String>,
    pub(super) jit: BTreeSet<String>,
    /// A [`crate::Quality`]. A profile that came from another tool has none, or an empty one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) quality: Option<serde_json::Value>,
    /// None in the files of the first release.
    pub(super) types: Option<BTreeMap<String, TypeFacts>>,
    /// Whether a sample can have values of several types, as in other tools' files.
    pub(super) shared_samples: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) marks: Option<Marks>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TypeFacts {
    pub(super) period: Option<u64>,
    pub(super) level: bool,
    /// Our name for it, if the file has one that pprof knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) name: Option<String>,
}

/// The frames whose facts are not those that [`FrameMark::implied`] gives.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Marks {
    /// The CRC-32 of the file's locations and functions. Once another tool has rewritten those,
    /// the numbers of the frames mean nothing.
    pub(super) checksum: u32,
    /// Frames are numbered from 0 through all locations, in each from its outermost line.
    pub(super) frames: Vec<(FrameMark, Vec<u32>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FrameMark {
    pub(super) language: Language,
    pub(super) kind: FunctionKind,
    pub(super) step: Step,
    pub(super) is_inlined: bool,
    /// An offset that the location's address does not give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) discriminator: Option<NonZeroU16>,
}

impl FrameMark {
    /// What pprof's own fields say of the line at this depth of its location.
    pub(super) fn implied(name: &str, module_name: &str, language: Language, depth: usize) -> Self {
        let kind = FunctionKind::from_name(name, module_name);
        Self { language, kind, is_inlined: depth > 0, ..Self::default() }
    }
}

impl Extras {
    pub(super) fn language(&self, path: &str) -> Language {
        if self.kernel.contains(path) {
            Language::Kernel
        } else if self.jit.contains(path) {
            Language::Jit
        } else {
            Language::Native
        }
    }

    /// The comments of a file as one, with its losses. A file that pprof merged from several of
    /// ours has the comment of each. `checksum` is that of the file as it is now.
    pub(super) fn from_comments<'a>(
        comments: impl Iterator<Item = &'a str>,
        checksum: u32,
    ) -> Option<(Self, Option<Losses>)> {
        let ours = comments.filter_map(|comment| comment.strip_prefix(EXTRAS_MARK));
        let mut parts: Vec<Self> =
            ours.filter_map(|json| serde_json::from_str(json).ok()).collect();
        let is_alone = parts.len() == 1;
        let mut losses = None;
        for part in &mut parts {
            part.marks.take_if(|marks| !is_alone || marks.checksum != checksum);
            if let Some(more) = part.losses() {
                losses.get_or_insert_with(Losses::default).merge(&more);
            }
        }
        let all = parts.into_iter().reduce(|mut all, more| {
            all.main.extend(more.main);
            all.kernel.extend(more.kernel);
            all.jit.extend(more.jit);
            all.runs.extend(more.runs);
            all
        })?;
        Some((all, losses))
    }

    fn losses(&self) -> Option<Losses> {
        let quality = self.quality.as_ref()?;
        if self.marks.is_some() {
            return Losses::deserialize(quality).ok();
        }
        Losses::from_unmarked_counts(quality).ok().filter(|losses| *losses != Losses::default())
    }
}
