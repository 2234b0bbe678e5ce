//! Reads the two sides of a diff, and compares them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use profiler_model::{Profile, label};
use profiler_report::By;
use profiler_report::diff::{self, Comparison, ExitStatuses, Options, Side};

use crate::error::{Error, Result};
use crate::needs::Needs;
use crate::note::{self, Note};
use crate::query::Query;
use crate::selected::{Selected, has_samples};
use crate::unnamed::UnnamedRows;
use crate::{account, filter, load, neighbours, quality};

pub struct Compared {
    pub comparison: Comparison,
    /// Before and after.
    pub names: [String; 2],
    pub notes: Vec<Note>,
    pub unnamed: UnnamedRows,
}

impl Query {
    /// `sources` are before and after, or one that holds both, or none for the newest recording.
    pub fn compare(&self, sources: &[OsString], options: &Options) -> Result<Compared> {
        if self.is_of_resident() {
            return Err(Error::ResidentHasNoStacks("compare it with `profctl diff`"));
        }
        if let Some(query) = self.with_input_kept(sources)? {
            return query.compare(sources, options);
        }
        let needs = Needs {
            replicates: true,
            interleaves: options.interleaves,
            ..Needs::rows(&options.by)
        };
        let (mut sides, mut notes) = match sources {
            [] => split(self, OsStr::new(""), &needs)?,
            [both] => split(self, both, &needs)?,
            [before, after] => select_both(self, [before, after], &needs)?,
            _ => return Err(Error::TooManySides),
        };
        // A program that crashes at once leaves no samples, and the crash is then the cause to name.
        if let Some(empty) = sides.iter().find(|it| !has_samples(&it.side.profiles))
            && let Some(mismatch) = ExitStatuses::of(sides.each_ref().map(|it| &it.side)).mismatch()
        {
            return Err(Error::SideFailed { mismatch, name: empty.side.name.clone() });
        }
        // Only the whole call tree tells load from a change that is spread over many functions.
        let is_cut = self.selects_stacks();
        let is_coarse = matches!(options.by, By::Module | By::File | By::Language);
        let load = (is_cut || is_coarse)
            .then(|| diff::measure_load(sides.each_ref().map(|it| &it.side), options))
            .flatten();
        notes.extend(filter::apply(self, &mut sides, &needs)?);

        let sides = sides.map(|selected| selected.side);
        notes.extend(quality::notes_on_diff(sides.each_ref()));
        let unnamed = UnnamedRows::among(sides.iter().flat_map(|side| &side.profiles), &options.by);
        let names = sides.each_ref().map(|side| side.name.clone());
        let options = Options { verbatim: self.verbatim, load, ..options.clone() };
        Ok(Compared { comparison: diff::compare(sides, &options)?, names, notes, unnamed })
    }
}

/// The sides within one source: two variants of a recording, or two counts of folded stacks.
fn split(query: &Query, source: &OsStr, needs: &Needs) -> Result<([Selected; 2], Vec<Note>)> {
    if let Some([before, after]) = query.variants(source)? {
        let (sides, mut notes) = select_both(query, [&before, &after], needs)?;
        let [before, after] = sides.each_ref().map(|selected| selected.side.name.clone());
        notes.insert(0, Note::Sides { before, after });
        return Ok((sides, notes));
    }
    let Selected { side, second_count, notes, .. } = load::select(query, source, needs)?;
    let Side { name, profiles, .. } = side;
    let Some(second_count) = second_count else {
        return Err(match two_variants_in(&profiles) {
            Some(variants) => Error::UnorderedVariants { name, variants },
            None => Error::OneSide(name),
        });
    };
    let column = |which, profiles| {
        let side = Side { name: format!("{name} ({which} count)"), profiles, ..Side::default() };
        Selected { side, ..Selected::default() }
    };
    let mut sides = [column("first", profiles), column("second", vec![second_count])];
    if query.swaps_counts {
        sides.reverse();
    }
    Ok((sides, notes))
}

/// `@bin=./old` and `@bin=./new`, from those of the user's labels that differ between samples.
fn two_variants_in(profiles: &[Profile]) -> Option<[String; 2]> {
    let mut variants = BTreeSet::new();
    for profile in profiles {
        for set in profile.label_set_ids() {
            let own = profile.labels(set).filter(|(key, _)| !label::BUILT_IN.contains(key));
            variants.insert(own.collect::<Vec<_>>());
        }
    }
    variants.retain(|labels| !labels.is_empty());
    let [one, other] = <[_; 2]>::try_from(Vec::from_iter(variants)).ok()?;
    let spell = |own: &[(&str, &str)], rest: &[(&str, &str)]| {
        label::as_filters(own.iter().copied().filter(|pair| !rest.contains(pair)))
    };
    Some([spell(&one, &other), spell(&other, &one)])
}

fn select_both(
    query: &Query,
    sources: [&OsString; 2],
    needs: &Needs,
) -> Result<([Selected; 2], Vec<Note>)> {
    if sources == ["-"; 2] {
        return Err(Error::InputTwice);
    }
    let select = |source: &OsString| {
        let mut selected = load::select(query, source, needs)?;
        let account = account::of(query, source, &selected.side.profiles)?;
        selected.notes.splice(..0, account::notes(account.as_ref()));
        match selected.second_count {
            Some(_) => Err(Error::TwoCountsAsSide(selected.side.name)),
            None => Ok(selected),
        }
    };
    let [before, after] = crate::both::map(sources, select);
    let mut sides = [before?, after?];
    neighbours::add(query, sources.map(OsString::as_os_str), &mut sides, needs);
    let names = sides.each_ref().map(|selected| selected.side.name.as_str());
    let notes = note::of_both_sides(names, sides.each_ref().map(|it| it.notes.as_slice()));
    Ok((sides, notes))
}
