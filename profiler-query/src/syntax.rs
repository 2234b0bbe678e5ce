//! The parts of a question as users write them, on the command line and in requests.

use std::fmt;
use std::str::FromStr;

use profiler_report::diff::Basis;
use regex::Regex;

/// `KEY=VALUE`. An empty value selects the samples that lack the label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelFilter {
    pub key: String,
    pub value: String,
}

impl FromStr for LabelFilter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((key, value)) if !key.trim().is_empty() => {
                Ok(Self { key: key.trim().to_owned(), value: value.to_owned() })
            }
            _ => Err("write it as KEY=VALUE"),
        }
    }
}

impl fmt::Display for LabelFilter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// A regular expression whose parse errors fit on one line.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl Pattern {
    /// For this very text, in any case. None if it is too long.
    pub fn literal(text: &str) -> Option<Self> {
        Regex::new(&format!("(?i){}", regex::escape(text))).ok().map(Self)
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Regex::new(text).map(Self).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!(
                "{cause}; it is a regular expression, so put \\ before a literal ( [ {{ + * or ?"
            )
        })
    }
}

/// Reads `run`, `second`, or the operations of both sides as `N,M`.
pub fn parse_basis(text: &str) -> Result<Basis, &'static str> {
    let count = |word: &str| {
        let count = word.trim().replace('_', "").parse::<f64>().ok()?;
        (1e-9..1e19).contains(&count).then_some(count)
    };
    let basis = match text.split_once(',') {
        None if text.eq_ignore_ascii_case("run") => Some(Basis::Run),
        None if text.eq_ignore_ascii_case("second") => Some(Basis::Second),
        None => None,
        Some((before, after)) => {
            count(before).zip(count(after)).map(|counts| Basis::Operation(counts.into()))
        }
    };
    basis.ok_or("write the operations before and after, as in 50000,42000, or `run` or `second`")
}
