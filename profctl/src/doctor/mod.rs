//! `profctl doctor`: whether a machine, a binary or a process profiles well, and the fix.

mod binary;
mod finding;
mod libraries;
mod machine;
mod proc;
mod process;
mod runtime;
mod sample;
mod symbols;
mod toolchain;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use finding::{Finding, Subject, Verdict, finding_blocks};
use profiler_report::counted;
use profiler_report::render::{Block, Field, Report, Style, write_csv};
use serde::Serialize;

use crate::flags::TableFlags;
use crate::outcome::Outcome;
use crate::output;

/// Tell whether this machine, a binary or a process profiles well, and the fix
///
/// Exits with 1 when a check fails. So that a build can gate on it, a BINARY of your own fails
/// when it omits frame pointers.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A program or a library. Without one, the machine is checked
    binary: Option<PathBuf>,
    /// Check each binary of a running process, and its runtime
    #[arg(short, long, conflicts_with = "binary")]
    pid: Option<u32>,
    #[command(flatten)]
    table: TableFlags,
}

#[derive(Serialize)]
struct Diagnosis {
    subjects: Vec<Subject>,
    #[serde(skip)]
    shows_each_library: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let subjects = match (self.binary, self.pid) {
            (Some(path), _) => vec![binary::examine_path(&path)?],
            (_, Some(pid)) => process::examine(pid)?,
            _ => vec![machine::examine()?],
        };
        let diagnosis = Diagnosis { subjects, shows_each_library: self.table.rows.all };
        output::print(&diagnosis, &[], &self.table.print)?;
        let has_failed = diagnosis.findings().any(|(_, finding)| finding.verdict == Verdict::Fail);
        Ok(if has_failed { Outcome::Failed } else { Outcome::Fine })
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
        let has_several = self.subjects.iter().filter(|subject| subject.is_library).count() > 1;
        let (together, apart): (Vec<_>, Vec<_>) = (self.subjects.iter())
            .partition(|subject| subject.is_library && has_several && !self.shows_each_library);
        let groups = libraries::groups(&together);
        let own = apart.iter().flat_map(|subject| &subject.findings).map(|it| it.verdict);
        let shown: Vec<_> = own.chain(groups.iter().map(|group| group.verdict)).collect();
        let count = |verdict| shown.iter().filter(|&&it| it == verdict).count();
        let mut blocks = vec![Block::Heading(match [count(Verdict::Fail), count(Verdict::Warn)] {
            [0, 0] => "Nothing to fix.".to_owned(),
            [0, warnings] => format!("No check failed; {}.", counted(warnings as u64, "warning")),
            [failures, _] => format!("{failures} of {} checks failed.", shown.len()),
        })];
        for subject in apart {
            blocks.push(Block::Heading(subject.name.clone()));
            for Finding { check, verdict, found, fix, .. } in &subject.findings {
                blocks.extend(finding_blocks(*verdict, check, found, fix.clone()));
            }
        }
        if !together.is_empty() {
            blocks.push(Block::Heading(format!(
                "Its {} libraries (--all shows each)",
                together.len()
            )));
            blocks.extend(groups.iter().flat_map(libraries::Group::blocks));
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
