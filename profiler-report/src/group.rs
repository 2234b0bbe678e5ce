//! What the rows of a table stand for.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::str::FromStr;

use profiler_model::{FrameId, LabelSetId, Language, Profile, UNKNOWN, named_after_binary};

use crate::Error;
use crate::tree::{Leaf, Tree};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum By {
    #[default]
    Function,
    Line,
    File,
    Module,
    Language,
    /// `file:function`, as cachegrind names its rows.
    FileFunction,
    Label(String),
}

impl FromStr for By {
    type Err = Infallible;

    fn from_str(word: &str) -> Result<Self, Infallible> {
        let known = [
            Self::Function,
            Self::Line,
            Self::File,
            Self::Module,
            Self::Language,
            Self::FileFunction,
        ];
        let found = known.into_iter().find(|by| by.name().eq_ignore_ascii_case(word));
        Ok(found.unwrap_or_else(|| Self::Label(word.to_owned())))
    }
}

/// The texts of a frame that rows are named by.
pub(crate) struct FrameText<'a> {
    pub(crate) function: &'a str,
    pub(crate) file: &'a str,
    pub(crate) line: u32,
    pub(crate) module: &'a str,
    pub(crate) language: Language,
}

impl<'a> FrameText<'a> {
    pub(crate) fn of(profile: &'a Profile, id: FrameId) -> Self {
        let function = profile.function(id);
        let module = match profile.module_name(function.module) {
            "" if function.language == Language::Kernel => "[kernel]",
            name => name,
        };
        Self {
            function: profile.function_name(id),
            file: profile.string(function.file),
            line: profile.frame(id).line,
            module,
            language: function.language,
        }
    }
}

impl By {
    pub fn name(&self) -> &str {
        match self {
            Self::Function => "function",
            Self::Line => "line",
            Self::File => "file",
            Self::Module => "module",
            Self::Language => "language",
            Self::FileFunction => "file:function",
            Self::Label(key) => key,
        }
    }

    /// What one row is called in a sentence.
    pub(crate) fn noun(&self) -> &str {
        match self {
            Self::FileFunction => "function",
            Self::Label(_) => "value",
            other => other.name(),
        }
    }

    /// The row that a frame belongs to; none when rows are labels.
    pub(crate) fn row_of(&self, frame: &FrameText) -> Option<String> {
        let FrameText { function, file, line, module, language } = *frame;
        Some(match self {
            Self::Label(_) => return None,
            Self::Line if line > 0 => format!("{function} {file}:{line}"),
            Self::Function | Self::Line => function.to_owned(),
            Self::FileFunction if file.is_empty() => format!("???:{function}"),
            Self::FileFunction => format!("{file}:{function}"),
            Self::File if !file.is_empty() => file.to_owned(),
            Self::File => named_after_binary(module),
            Self::Module if module.is_empty() => UNKNOWN.to_owned(),
            Self::Module => module.to_owned(),
            Self::Language => language.name().to_owned(),
        })
    }

    /// The row that a sample belongs to when rows are labels.
    pub(crate) fn row_of_labels<'a>(
        &self,
        profile: &'a Profile,
        labels: LabelSetId,
    ) -> Option<&'a str> {
        let Self::Label(key) = self else { return None };
        Some(profile.label(labels, key).filter(|value| !value.is_empty()).unwrap_or("[none]"))
    }

    pub(crate) fn tree(&self, profile: &Profile) -> (Tree, Vec<Leaf>) {
        let mut tree = Tree::default();
        let leaves = tree.add(
            profile,
            |labels| self.row_of_labels(profile, labels),
            |frame| self.row_of(&FrameText::of(profile, frame)),
        );
        (tree, leaves)
    }

    /// Refuses a grouping that would put everything in one nameless row.
    pub(crate) fn check<'a>(
        &self,
        profiles: impl Iterator<Item = &'a Profile> + Clone,
    ) -> Result<(), Error> {
        let mut frames = profiles
            .clone()
            .flat_map(|profile| profile.frame_ids().map(|id| FrameText::of(profile, id)));
        match self {
            Self::Line if frames.all(|frame| frame.line == 0) => {
                Err(Error::NoDetail("line numbers"))
            }
            Self::File if frames.all(|frame| frame.file.is_empty()) => {
                Err(Error::NoDetail("source files"))
            }
            Self::Module if frames.all(|frame| frame.module.is_empty()) => {
                Err(Error::NoDetail("modules"))
            }
            Self::Label(key) => {
                let sets = profiles
                    .flat_map(|profile| profile.label_set_ids().map(|id| profile.labels(id)));
                let keys: BTreeSet<&str> = sets.flatten().map(|(key, _)| key).collect();
                if keys.contains(key.as_str()) {
                    return Ok(());
                }
                Err(Error::no_such_label(key, keys))
            }
            _ => Ok(()),
        }
    }
}
