//! Reads the two sides of a diff and compares them, for every command that shows one.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use profiler_model::{Profile, label};
use profiler_report::By;
use profiler_report::diff::{self, Basis, Comparison, ExitStatuses, Options, Side, Substitution};

use crate::Shared;
use crate::source::{self, Loaded, Needs, Unnamed};

/// The flags that say how two sides compare.
#[derive(Clone, clap::Args)]
pub(crate) struct Terms {
    /// Compare the cost of an operation, where a run did N before and M after; or of a `run` or a
    /// `second` [default: a run for commands and files, else a second]
    #[arg(long, value_name = "N,M", value_parser = basis)]
    per: Option<Basis>,
    /// Compare shares of the total
    #[arg(long, conflicts_with = "per")]
    share: bool,
    /// Edit function names first, as in s/_v[0-9]+//; repeatable
    #[arg(long, value_name = "EXPR")]
    mod_funcname: Vec<Substitution>,
    /// Edit file names first, as in s/version[0-9]/versionN/; repeatable
    #[arg(long, value_name = "EXPR")]
    mod_filename: Vec<Substitution>,
}

pub(crate) struct Compared {
    pub(crate) comparison: Comparison,
    pub(crate) names: [String; 2],
    pub(crate) notes: Vec<String>,
    pub(crate) unnamed: Unnamed,
}

/// A single source that does not hold both sides.
#[derive(Debug)]
pub(crate) struct OneSide(String);

impl fmt::Display for OneSide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is one side; give two sources, before and after", self.0)
    }
}

impl Terms {
    pub(crate) fn are_given(&self) -> bool {
        self.per.is_some()
            || self.share
            || !self.mod_funcname.is_empty()
            || !self.mod_filename.is_empty()
    }

    /// With the basis that `--per` would read from `text`, or else `share`.
    pub(crate) fn with_basis(&self, text: &str) -> Result<Self, &'static str> {
        let per = if text == "share" { Basis::Share } else { basis(text)? };
        Ok(Self { per: Some(per), share: false, ..self.clone() })
    }

    pub(crate) fn compare(
        &self,
        sources: &[OsString],
        by: By,
        shared: &Shared,
    ) -> Result<Compared> {
        let needs = Needs { replicates: true, ..Needs::rows(&by) };
        let ([mut before, mut after], mut notes) = read_sides(sources, &needs, shared)?;
        // A program that crashes at once leaves no samples, and the crash is then the cause to name.
        if let Some(empty) = [&before, &after].iter().find(|it| !source::has_samples(&it.profiles))
            && let Some(mismatch) = ExitStatuses::of([&before, &after]).mismatch()
        {
            bail!("{mismatch} {} has no samples; fix the failure, and record again.", empty.name);
        }
        notes.extend(source::filter(&mut [&mut before, &mut after], &needs, shared)?);
        notes.extend(source::quality_notes(before.profiles.iter().chain(&after.profiles)));
        let unnamed = Unnamed::among(before.profiles.iter().chain(&after.profiles), &by);
        let options = Options {
            by,
            basis: self.per.or(self.share.then_some(Basis::Share)),
            function_edits: self.mod_funcname.clone(),
            file_edits: self.mod_filename.clone(),
            verbatim: shared.verbatim,
        };
        let names = [before.name.clone(), after.name.clone()];
        Ok(Compared {
            comparison: diff::compare([before, after], &options)?,
            names,
            notes,
            unnamed,
        })
    }
}

fn read_sides(
    sources: &[OsString],
    needs: &Needs,
    shared: &Shared,
) -> Result<([Side; 2], Vec<String>)> {
    ensure!(sources.len() <= 2, "a diff takes two sources, before and after");
    if let [before, after] = sources {
        return read_both([before, after], needs, shared);
    }
    let word = sources.first().map(AsRef::as_ref);
    if let Some([before, after]) = source::variants(word, shared)? {
        let (sides, mut notes) = read_both([&before, &after], needs, shared)?;
        notes.insert(0, format!("Before is {}, and after is {}.", sides[0].name, sides[1].name));
        return Ok((sides, notes));
    }
    let Loaded { side, after, notes, .. } = source::read(word, needs, shared)?;
    let Some(after) = after else {
        if let [one, other] = &variants_in(&side.profiles)[..] {
            let name = &side.name;
            bail!(
                "{name} does not say which variant came first; give both in your order: {name}{one} {name}{other}"
            );
        }
        bail!(OneSide(side.name));
    };
    let named = |column, profiles| Side {
        name: format!("{} ({column} count)", side.name),
        profiles,
        are_blocks: false,
    };
    Ok(([named("first", side.profiles), named("second", vec![after])], notes))
}

/// `@bin=./old` and so on, from those of the user's labels that differ between samples.
fn variants_in(profiles: &[Profile]) -> Vec<String> {
    let own_labels = profiles.iter().flat_map(|one| {
        let is_own = |(key, _): &(&str, &str)| !label::BUILT_IN.contains(key);
        one.label_set_ids().map(move |set| one.labels(set).filter(is_own).collect::<Vec<_>>())
    });
    let variants: BTreeSet<_> = own_labels.filter(|labels| !labels.is_empty()).collect();
    let spell = |labels: &Vec<_>| {
        let telling =
            labels.iter().filter(|pair| variants.iter().any(|other| !other.contains(pair)));
        telling.map(|(key, value)| format!("@{key}={value}")).collect()
    };
    if variants.len() == 2 { variants.iter().map(spell).collect() } else { Vec::new() }
}

fn read_both(
    words: [&OsString; 2],
    needs: &Needs,
    shared: &Shared,
) -> Result<([Side; 2], Vec<String>)> {
    ensure!(words != ["-"; 2], "standard input can be only one of the sides");
    let read = |word: &OsString| {
        let loaded = source::read(Some(word), needs, shared)?;
        ensure!(
            loaded.after.is_none(),
            "{} has two counts a line, so it is both sides; give it alone",
            loaded.side.name
        );
        Ok(loaded)
    };
    let (before, after) = std::thread::scope(|scope| {
        let after = scope.spawn(|| read(words[1]));
        (read(words[0]), after.join())
    });
    let (before, after) =
        (before?, after.map_err(|_| anyhow!("reading the second source failed"))??);
    // What holds for both sides is said once, and the rest with its side.
    let mut notes: Vec<String> =
        before.notes.iter().filter(|note| after.notes.contains(note)).cloned().collect();
    for (own, other) in [(&before, &after), (&after, &before)] {
        let alone = own.notes.iter().filter(|note| !other.notes.contains(note));
        notes.extend(alone.map(|note| format!("{}: {note}", own.side.name)));
    }
    Ok(([before.side, after.side], notes))
}

fn basis(text: &str) -> Result<Basis, &'static str> {
    let count = |word: &str| {
        word.trim()
            .replace('_', "")
            .parse::<f64>()
            .ok()
            .filter(|count| (1e-9..1e19).contains(count))
    };
    match text.split_once(',') {
        None if text.eq_ignore_ascii_case("run") => Some(Basis::Run),
        None if text.eq_ignore_ascii_case("second") => Some(Basis::Second),
        None => None,
        Some((before, after)) => {
            count(before).zip(count(after)).map(|counts| Basis::Operation(counts.into()))
        }
    }
    .ok_or("write the operations before and after, as in 50000,42000, or `run` or `second`")
}
