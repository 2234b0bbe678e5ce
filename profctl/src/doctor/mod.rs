//! `profctl doctor`: whether a machine, a binary or a process profiles well, and the fix.

mod binary;
mod libraries;
mod machine;
mod process;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use profiler_report::counted;
use profiler_report::render::{Block, Field, Report, Style, write_csv};
use serde::Serialize;

use crate::{Outcome, Shared, output};

/// Tell whether this machine, a binary or a process profiles well, and the fix
///
/// Exits with 1 when stacks would be cut or wrong. So that a build can gate on it, a BINARY of your
/// own also fails when it omits frame pointers.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A program or a library. Without one, the machine is checked
    binary: Option<PathBuf>,
    /// Check each binary of a running process, and its runtime
    #[arg(short, long, conflicts_with = "binary")]
    pid: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// Profiles are right, but could say more or cost less.
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Verdict,
    found: String,
    fix: Option<String>,
    #[serde(skip)]
    general: Option<General>,
    /// The one that `fix` installs.
    #[serde(skip)]
    debug_package: Option<String>,
}

/// What was found, with this file's figure apart, so that it can be said of several.
struct General {
    found: &'static str,
    percent: usize,
}

#[derive(Serialize)]
struct Subject {
    name: String,
    findings: Vec<Finding>,
    #[serde(skip)]
    is_library: bool,
}

#[derive(Serialize)]
struct Diagnosis {
    subjects: Vec<Subject>,
    #[serde(skip)]
    shows_each: bool,
}

impl Args {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let subjects = match (self.binary, self.pid) {
            (Some(path), _) => vec![binary::examine_path(&path)?],
            (_, Some(pid)) => process::examine(pid)?,
            _ => vec![machine::examine()?],
        };
        let diagnosis = Diagnosis { subjects, shows_each: shared.all };
        output::print(&diagnosis, &[], shared)?;
        let has_failed = diagnosis.findings().any(|(_, finding)| finding.verdict == Verdict::Fail);
        Ok(if has_failed { Outcome::Failed } else { Outcome::Fine })
    }
}

impl Finding {
    fn ok(check: &'static str, found: impl Into<String>) -> Self {
        Self {
            check,
            verdict: Verdict::Ok,
            found: found.into(),
            fix: None,
            general: None,
            debug_package: None,
        }
    }

    fn warn(check: &'static str, found: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Warn, fix: Some(fix.into()), ..Self::ok(check, found) }
    }

    fn fail(check: &'static str, found: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Fail, ..Self::warn(check, found, fix) }
    }
}

impl Subject {
    fn new(name: impl Into<String>, findings: Vec<Finding>) -> Self {
        Self { name: name.into(), findings, is_library: false }
    }

    fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }
}

fn finding_blocks(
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
    fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

impl Diagnosis {
    fn findings(&self) -> impl Iterator<Item = (&str, &Finding)> {
        self.subjects
            .iter()
            .flat_map(|subject| subject.findings.iter().map(|finding| (&*subject.name, finding)))
    }
}

impl Report for Diagnosis {
    fn blocks(&self, _: &Style) -> Vec<Block> {
        let count =
            |verdict| self.findings().filter(|(_, finding)| finding.verdict == verdict).count();
        let mut blocks = vec![Block::Heading(match [count(Verdict::Fail), count(Verdict::Warn)] {
            [0, 0] => "Nothing to fix.".to_owned(),
            [0, warnings] => format!("No check failed; {}.", counted(warnings as u64, "warning")),
            [failures, _] => format!("{failures} of {} checks failed.", self.findings().count()),
        })];
        let has_several = self.subjects.iter().filter(|subject| subject.is_library).count() > 1;
        let (together, apart): (Vec<_>, Vec<_>) = (self.subjects.iter())
            .partition(|subject| subject.is_library && has_several && !self.shows_each);
        for subject in apart {
            blocks.push(Block::Heading(subject.name.clone()));
            for Finding { check, verdict, found, fix, .. } in &subject.findings {
                blocks.extend(finding_blocks(*verdict, check, found, fix.clone()));
            }
        }
        if !together.is_empty() {
            blocks.extend(libraries::blocks(&together));
        }
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.findings().map(|(subject, Finding { check, verdict, found, fix, .. })| {
            [subject, check, verdict.word(), found, fix.as_deref().unwrap_or_default()]
                .map(Field::Text)
        });
        write_csv(["subject", "check", "verdict", "found", "fix"], rows, out)
    }
}
