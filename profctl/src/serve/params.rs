//! The groups of parameters that routes share, and the types of their values.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::str::FromStr;

use profiler_model::SampleKind;
use profiler_query::{LabelFilter, Pattern, Query, parse_basis};
use profiler_report::By;
use profiler_report::diff::Basis;
use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};

use crate::flags::Frames;

pub(super) const MOST_ROWS: usize = 20_000;
pub(super) const MOST_FRAMES: usize = 200_000;

pub(super) type Rows = Limit<1000, MOST_ROWS>;

/// Selects samples by their labels.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct LabelParams {
    pub(super) source: Option<String>,
    #[serde(rename = "where")]
    filters: Vec<Parsed<LabelFilter>>,
    /// Whether answers call a recording by its name, though `source` has its ID.
    names: bool,
}

/// Selects samples by their labels and their kind.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Samples {
    pub(super) labels: LabelParams,
    kind: Option<Parsed<SampleKind>>,
    event: Option<String>,
}

/// Selects samples by their stacks too.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct StackParams {
    pub(super) samples: Samples,
    focus: Vec<Parsed<Pattern>>,
    ignore: Vec<Parsed<Pattern>>,
    hide: Vec<Parsed<Pattern>>,
    no_inline: bool,
    frames: Option<Parsed<Frames>>,
    /// Only a request that names a snapshot may get what was read for an earlier one.
    pub(super) snapshot: Option<String>,
}

/// Names the sides of a diff, and says how they compare.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Sides {
    pub(super) stacks: StackParams,
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    pub(super) by: Option<Parsed<By>>,
    pub(super) per: Option<Parsed<Per>>,
    pub(super) interleave: bool,
    pub(super) swap: bool,
}

/// Parameters that add to the command line's question, or replace parts of it.
pub(super) trait Selects {
    fn labels(&self) -> &LabelParams;
    fn add_to(&self, query: &mut Query);
}

impl Selects for LabelParams {
    fn labels(&self) -> &LabelParams {
        self
    }

    fn add_to(&self, query: &mut Query) {
        query.labels.extend(self.filters.iter().map(|filter| filter.value.clone()));
        query.prefers_names |= self.names;
    }
}

impl Selects for Samples {
    fn labels(&self) -> &LabelParams {
        &self.labels
    }

    fn add_to(&self, query: &mut Query) {
        self.labels.add_to(query);
        // Either takes the place of both flags.
        if self.kind.is_some() || self.event.is_some() {
            query.kind = self.kind.as_ref().map(|kind| kind.value);
            query.event.clone_from(&self.event);
        }
    }
}

impl Selects for StackParams {
    fn labels(&self) -> &LabelParams {
        &self.samples.labels
    }

    fn add_to(&self, query: &mut Query) {
        self.samples.add_to(query);
        let filter = &mut query.stacks;
        for (asked, patterns) in [
            (&self.focus, &mut filter.focus),
            (&self.ignore, &mut filter.ignore),
            (&self.hide, &mut filter.hide),
        ] {
            patterns.extend(asked.iter().map(|pattern| pattern.value.0.clone()));
        }
        filter.no_inline |= self.no_inline;
        if let Some(frames) = &self.frames {
            filter.only_language = frames.value == Frames::Language;
        }
    }
}

/// A value that is read as the command line reads it. Two are equal if their texts are.
#[derive(Clone)]
pub(super) struct Parsed<T> {
    text: String,
    pub(super) value: T,
}

impl<T> PartialEq for Parsed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> Eq for Parsed<T> {}

impl<T> Hash for Parsed<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text<T>(PhantomData<T>);

        impl<T: FromStr<Err: Display>> Visitor<'_> for Text<T> {
            type Value = Parsed<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
                Ok(Parsed { value: text.parse().map_err(E::custom)?, text: text.to_owned() })
            }
        }
        deserializer.deserialize_str(Text(PhantomData))
    }
}

/// The value of a parameter, or its type's default if it was left out.
pub(super) fn or_default<T: Clone + Default>(param: &Option<Parsed<T>>) -> T {
    param.as_ref().map(|param| param.value.clone()).unwrap_or_default()
}

/// A count from 1 to `MOST`, which is `USUAL` by default.
#[derive(Clone, Copy)]
pub(super) struct Limit<const USUAL: usize, const MOST: usize>(pub(super) usize);

impl<const USUAL: usize, const MOST: usize> Default for Limit<USUAL, MOST> {
    fn default() -> Self {
        Self(USUAL)
    }
}

impl<const USUAL: usize, const MOST: usize> FromStr for Limit<USUAL, MOST> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count| (1..=MOST).contains(count));
        count.map(Self).ok_or_else(|| format!("write a whole number from 1 to {MOST}"))
    }
}

/// What `--per` takes, or `share`.
#[derive(Clone, Copy)]
pub(super) struct Per(pub(super) Basis);

impl FromStr for Per {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "share" { Ok(Self(Basis::Share)) } else { parse_basis(text).map(Self) }
    }
}

impl FromStr for Frames {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        <Self as clap::ValueEnum>::from_str(text, true).map_err(|_| "write all or language")
    }
}
