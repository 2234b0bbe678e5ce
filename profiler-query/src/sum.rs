//! A source as one filtered profile.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::time::Duration;

use profiler_model::{Aggregation, Profile, Quality, SampleType, TimeKind, Unit};

use profiler_report::memory::Account;

use crate::error::Result;
use crate::needs::Needs;
use crate::note::Note;
use crate::query::Query;
use crate::selected::{Whole, merged};
use crate::{account, filter, load, quality, runs, series};

pub struct Summed {
    pub name: String,
    pub profile: Profile,
    /// The quality of the samples in `profile`. None for another tool's profile, which does not say.
    pub quality: Option<Quality>,
    /// For allocated and retained memory.
    pub account: Option<Account>,
    /// The notes on the quality come last.
    pub notes: Vec<Note>,
    pub(crate) whole: Whole,
}

impl Summed {
    /// The cost of the series that is shown, in its unit.
    pub fn total(&self) -> f64 {
        self.profile.total().value as f64 * self.profile.measure().scale()
    }

    /// For a picture, which is passed on without its notes.
    pub fn heading(&self, title: &str) -> String {
        self.account
            .as_ref()
            .map_or_else(|| title.to_owned(), |it| format!("{title}: {}", it.brief()))
    }

    /// The kind of time that is shown; none for bytes, and for times that `--kind` does not know.
    pub fn kind(&self) -> Option<TimeKind> {
        let shown = self.profile.series().sample_type();
        TimeKind::of(shown).or(series::may_be_cpu_work(shown).then_some(TimeKind::Cpu))
    }

    /// The note for whoever saves the profile in a format that can hold an order of time.
    pub fn note_on_order(&self) -> Option<Note> {
        (!self.profile.is_timed()).then_some(Note::NotInTimeOrder)
    }

    /// The note for whoever saves the profile as folded stacks.
    pub fn note_on_folded_counts(&self) -> Option<Note> {
        let measure = self.profile.measure();
        let is_time = measure.sample_type.unit == Unit::Nanoseconds;
        (is_time && measure.period.is_none()).then_some(Note::CountsAreMicroseconds)
    }
}

impl Query {
    pub fn sum(&self, source: &OsStr, needs: &Needs) -> Result<Summed> {
        if let Some(query) = self.with_input_kept(&[source.to_owned()])? {
            return query.sum(source, needs);
        }
        let mut selected = load::select(self, source, needs)?;
        let name = selected.side.name.clone();
        let mut notes = std::mem::take(&mut selected.notes);
        let mut profiles = std::mem::take(&mut selected.side.profiles);
        if let Some(second_count) = selected.second_count.take() {
            profiles = vec![second_count];
            notes.push(Note::SecondCount);
            selected.side.name += " (second count)";
        }
        if profiles.len() > 1 || self.selects_stacks() {
            profiles = profiles.into_iter().map(series::without_scheduler_totals).collect();
        }
        if selected.runs > 1 {
            notes.push(Note::SumOfRuns(selected.runs));
        }
        notes.extend(notes_on_files(&profiles));
        selected.side.profiles = vec![add_up(profiles)];
        notes.extend(filter::apply(self, std::slice::from_mut(&mut selected), needs)?);

        let quality = selected.uncut_quality.or_else(|| quality::of(&selected.side.profiles));
        notes.extend(quality::notes(quality.as_ref()));
        let account = account::of(self, source, &selected.side.profiles)?;
        notes.splice(..0, account::notes(account.as_ref()));
        let profile = selected.side.profiles.pop().unwrap_or_default();
        Ok(Summed { name, profile, quality, account, notes, whole: selected.whole })
    }
}

/// How the files of a folder come to one profile.
fn notes_on_files(profiles: &[Profile]) -> Vec<Note> {
    let [first, _, ..] = profiles else { return Vec::new() };
    let files = profiles.len();
    let mut notes = vec![match first.series().sample_type().aggregation {
        Aggregation::Sum | Aggregation::Peak => Note::SumOfFiles(files),
        Aggregation::Level => Note::MeanOfFiles(files),
    }];
    let mut files_by_type = BTreeMap::<&SampleType, usize>::new();
    for series in profiles.iter().flat_map(Profile::all_series) {
        *files_by_type.entry(series.sample_type()).or_default() += 1;
    }
    for (sample_type, having) in files_by_type.into_iter().filter(|&(_, having)| having < files) {
        notes.push(Note::TypeInSomeFiles { name: sample_type.name.to_string(), having, files });
    }
    notes
}

/// Type by type: sums add up, and levels become their mean.
fn add_up(mut profiles: Vec<Profile>) -> Profile {
    let all_series = profiles.iter().flat_map(Profile::all_series);
    let decimals = all_series.map(|series| series.measure.decimals).max().unwrap_or(0);
    if decimals > 0 {
        let all_series = profiles.iter_mut().flat_map(Profile::all_series_mut);
        all_series.for_each(|series| series.widen_decimals(decimals));
    }
    let covered = time_covered(&profiles);
    let mut sum = merged(profiles);
    sum.all_series_mut().iter_mut().for_each(|series| series.average());
    if let Some(covered) = covered {
        sum.meta.duration = covered;
    }
    sum
}

/// Time that several files share, as the ranks of a parallel job do, counts once. None if a start
/// is unknown.
fn time_covered(profiles: &[Profile]) -> Option<Duration> {
    let spans = profiles.iter().map(|one| Some((one.meta.start?, one.meta.duration)));
    let mut spans = spans.collect::<Option<Vec<_>>>()?;
    spans.sort();
    let (first, _) = *spans.first()?;
    let mut covered = Duration::ZERO;
    let mut reached = Duration::ZERO;
    let mut added_up = Duration::ZERO;
    for (start, length) in spans {
        let start = start.duration_since(first).unsigned_abs();
        let end = start.saturating_add(length).max(reached);
        covered += end.saturating_sub(start.max(reached));
        reached = end;
        added_up = added_up.saturating_add(length);
    }
    // Runs have gaps between them, so files of several may have run together or in turns.
    let is_unknown = covered < added_up && profiles.iter().any(|one| runs::runs_in(one).len() > 1);
    Some(if is_unknown { Duration::ZERO } else { covered })
}
