//! The speedup stack and the threads report, which read every series of a source.

use std::ffi::OsStr;

use profiler_model::Profile;
use profiler_report::{Speedup, Threads};

use crate::error::{Error, Result};
use crate::needs::{Needs, WantedSeries};
use crate::note::{Answer, Note};
use crate::query::Query;
use crate::selected::Selected;
use crate::{load, quality};

impl Query {
    pub fn speedup(&self, source: &OsStr) -> Result<Answer<Speedup>> {
        let selected = select(self, source)?;
        let mut answer = answer(selected, profiler_report::speedup)?;
        answer.notes.splice(..0, answer.report.caveats().into_iter().map(Note::Speedup));
        Ok(answer)
    }

    /// With up to `rows` rows. Of a folder, it reads the first file.
    pub fn threads(&self, source: &OsStr, rows: usize) -> Result<Answer<Threads>> {
        of_first_file(select(self, source)?, |profile| profiler_report::threads(profile, rows))
    }

    /// As [`Self::threads`], and from the same samples a second report, to draw as `boxes` boxes.
    pub fn threads_and_graph(
        &self,
        source: &OsStr,
        rows: usize,
        boxes: usize,
    ) -> Result<Answer<(Threads, Threads)>> {
        of_first_file(select(self, source)?, |profile| {
            Ok((
                profiler_report::threads(profile, rows)?,
                profiler_report::threads(profile, boxes)?,
            ))
        })
    }
}

fn of_first_file<R>(
    mut selected: Selected,
    make: impl FnOnce(&Profile) -> Result<R, profiler_report::Error>,
) -> Result<Answer<R>> {
    let files = selected.side.profiles.len();
    if files > 1 {
        selected.side.profiles.truncate(1);
        selected.notes.push(Note::FirstOfFiles(files));
    }
    answer(selected, |profiles| make(profiles.first().ok_or(profiler_report::Error::NoSchedule)?))
}

fn select(query: &Query, source: &OsStr) -> Result<Selected> {
    if query.selects_stacks() {
        return Err(Error::NeedsEveryStack);
    }
    let needs = Needs { series: WantedSeries::All, ..Needs::default() };
    let mut selected = load::select(query, source, &needs)?;
    for profile in &mut selected.side.profiles {
        *profile = query.stacks.apply(std::mem::take(profile));
    }
    Ok(selected)
}

fn answer<R>(
    Selected { side, command, mut notes, .. }: Selected,
    make: impl FnOnce(&[Profile]) -> Result<R, profiler_report::Error>,
) -> Result<Answer<R>> {
    use profiler_report::Error::{NoSchedule, NoThreadCount};
    let name = side.name;
    match make(&side.profiles) {
        Ok(report) => {
            notes.extend(quality::notes(quality::of(&side.profiles).as_ref()));
            Ok(Answer { report, name, notes })
        }
        Err(cause @ (NoSchedule | NoThreadCount)) => {
            let command = command.unwrap_or_else(|| "COMMAND".to_owned());
            Err(Error::NotRecordedForScaling { name, cause: Box::new(cause), command })
        }
        Err(cause) => Err(Error::NoScalingReport { name, cause: Box::new(cause) }),
    }
}
