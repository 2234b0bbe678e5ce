//! The result of one check, and the machine, file or runtime that it is about.

use profiler_report::render::Block;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Ok,
    /// Profiles are right, but could say more or cost less.
    Warn,
    Fail,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) check: &'static str,
    pub(super) verdict: Verdict,
    pub(super) found: String,
    pub(super) fix: Option<String>,
    #[serde(skip)]
    pub(super) general: Option<Generalized>,
    /// The package that `fix` installs.
    #[serde(skip)]
    pub(super) debug_package: Option<String>,
}

/// What was found, with this file's figure apart, so that it can be said of several.
pub(super) struct Generalized {
    pub(super) found: &'static str,
    pub(super) percent: usize,
}

#[derive(Serialize)]
pub(super) struct Subject {
    pub(super) name: String,
    pub(super) findings: Vec<Finding>,
    #[serde(skip)]
    pub(super) is_library: bool,
}

impl Finding {
    pub(super) fn ok(check: &'static str, found: impl Into<String>) -> Self {
        Self {
            check,
            verdict: Verdict::Ok,
            found: found.into(),
            fix: None,
            general: None,
            debug_package: None,
        }
    }

    pub(super) fn warn(
        check: &'static str,
        found: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict: Verdict::Warn, fix: Some(fix.into()), ..Self::ok(check, found) }
    }

    pub(super) fn fail(
        check: &'static str,
        found: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict: Verdict::Fail, ..Self::warn(check, found, fix) }
    }
}

impl Subject {
    pub(super) fn new(name: impl Into<String>, findings: Vec<Finding>) -> Self {
        Self { name: name.into(), findings, is_library: false }
    }

    pub(super) fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

pub(super) fn finding_blocks(
    verdict: Verdict,
    check: &str,
    found: &str,
    fixes: impl IntoIterator<Item = String>,
) -> Vec<Block> {
    let fixes = fixes.into_iter().map(|fix| format!("        Fix: {fix}."));
    let first = format!("  {:4}  {check}: {found}.", verdict.word());
    [first].into_iter().chain(fixes).map(Block::Sentence).collect()
}

impl Verdict {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}
