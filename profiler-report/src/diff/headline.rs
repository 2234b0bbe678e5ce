//! The first line of a diff: what was found, in what, and how the total changed.

use profiler_model::{SampleType, TimeKind};

use super::report::Context;
use super::{Basis, Diff, Elapsed, Load, Verdict};
use crate::amount::{self, bare, counted};
use crate::shorten::{keep_end, without_generics};

/// A regression with this part of all is named in the first line.
const MOST: f64 = 0.75;
/// A change of the total that is this large and not significant is uncertain, not small.
const LARGE: f64 = 0.15;

impl Diff {
    /// `1 regression in 10 runs a side. Total 2.02 s -> 2.10 s a run (+4%).`
    /// Runs that ended differently come first, since they did not do the same work.
    pub fn headline(&self) -> String {
        let findings = self.findings();
        match self.exit_statuses.mismatch() {
            Some(mismatch) => format!("{mismatch} {findings}"),
            None => findings,
        }
    }

    fn findings(&self) -> String {
        let (setup, whole) = (&self.context.setup, &self.context.whole);
        let Context { regressions, improvements, .. } = self.context;
        let found = match [regressions as u64, improvements as u64] {
            _ if self.needed.is_some() => "Too little data to tell".to_owned(),
            [0, 0] if !self.load.is_empty() => format!("No {} got dearer", self.context.by.noun()),
            [0, 0] => format!("No {} changed significantly", self.context.by.noun()),
            [slower, 0] => counted(slower, "regression"),
            [0, faster] => format!("No regression and {}", counted(faster, "improvement")),
            [slower, faster] => {
                format!("{} and {}", counted(slower, "regression"), counted(faster, "improvement"))
            }
        };
        let (mut basis, mut remarks) = (self.evidence(), String::new());
        if let Some(needed) = self.needed {
            let [before, after] = self.context.samples.map(|count| amount::number(count.round()));
            basis += &format!(" ({before} and {after} samples)");
            remarks += &format!("; record {} a side", needed.describe());
        }
        for remark in self.main_cause().into_iter().chain(self.load.first().map(Load::describe)) {
            remarks += &format!("; {remark}");
        }
        if setup.basis == Basis::Share {
            let total = match &setup.measured {
                Some(measured) if !amount::is_plain(measured) => &measured.name,
                _ => "the total",
            };
            return format!("{found} in {basis}, by share of {total}{remarks}.");
        }
        if let Some(elapsed) = &self.elapsed {
            return format!("{found} in {basis}{remarks}. {}.", self.total_beside(elapsed));
        }
        let (before, after) = (
            bare(self.before, &self.sample_type),
            amount::with_type(self.after, &self.sample_type),
        );
        let certainty = match whole.relative_interval().map(|bounds| bounds.map(amount::change)) {
            _ if whole.delta() == 0.0 => String::new(),
            _ if self.verdict == Verdict::Noise && self.needed.is_some() => {
                ", unconfirmed".to_owned()
            }
            _ if self.verdict == Verdict::Noise && whole.delta().abs() >= LARGE * self.before => {
                let [low, high] = whole.interval().map(|end| amount::change(end / self.before));
                format!(", uncertain: {low} to {high}")
            }
            _ if self.verdict == Verdict::Noise => ", within noise".to_owned(),
            // The total moved, and no one function can be blamed: its interval says how certain that is.
            Some([low, high]) if regressions + improvements == 0 && low != high => {
                format!(", {low} to {high}")
            }
            _ => String::new(),
        };
        let total =
            format!("{found} in {basis}{remarks}. Total {before} -> {after}{}", setup.per());
        if self.before == 0.0 {
            return total + ".";
        }
        format!("{total} ({}%{certainty}).", amount::change(self.after / self.before - 1.0))
    }

    /// `95% of the rise is lpFind`, where one of several regressions dwarfs its side effects.
    fn main_cause(&self) -> Option<String> {
        let first = self.rows.iter().find(|row| row.verdict == Verdict::Slower)?;
        let share = first.beyond_load / self.regressed;
        let name = without_generics(&first.name);
        (self.context.regressions > 1 && share >= MOST && !self.context.is_plain_table())
            .then(|| format!("{}% of the rise is {}", (100.0 * share).floor(), keep_end(&name, 60)))
    }

    /// `10 runs a side`, `40.0 s against 30.0 s`.
    fn evidence(&self) -> String {
        let setup = &self.context.setup;
        if setup.uses_blocks {
            let [before, after] = setup.seconds.map(|seconds| amount::time(seconds * 1e9));
            return if before == after {
                format!("{before} a side")
            } else {
                format!("{before} against {after}")
            };
        }
        match self.replicates.map(|count| count as u64) {
            [1, 1] if setup.exact => "exact counts".to_owned(),
            [before, after] if before == after => format!("{} a side", counted(before, "run")),
            [before, after] => format!("{} against {after}", counted(before, "run")),
        }
    }

    /// `CPU time 468 ms -> 483 ms a run (+3%, within noise), elapsed 470 ms -> 940 ms (+100%, slower)`.
    fn total_beside(&self, elapsed: &Elapsed) -> String {
        let setup = &self.context.setup;
        let describe = |[before, after]: [f64; 2], sample_type, per: &str, verdict: Verdict| {
            let change = amount::change(after / before - 1.0);
            let verdict = match verdict {
                Verdict::Noise if (after - before).abs() >= LARGE * before => "uncertain",
                Verdict::Noise => "within noise",
                _ => verdict.word(),
            };
            let [before, after] = [before, after].map(|cost| bare(cost, sample_type));
            format!("{before} -> {after}{per} ({change}%, {verdict})")
        };
        let kind = match TimeKind::of(&self.sample_type) {
            Some(TimeKind::Cpu) => "CPU time",
            Some(TimeKind::OffCpu) => "Waiting",
            Some(TimeKind::Wall) => "Running and waiting",
            None => &self.sample_type.name,
        };
        format!(
            "{kind} {}, elapsed {}",
            describe([self.before, self.after], &self.sample_type, setup.per(), self.verdict),
            describe([elapsed.before, elapsed.after], &SampleType::WALL, "", elapsed.verdict)
        )
    }
}

impl Load {
    /// `load rose 40%`, `load fell 10% in nginx`.
    pub(super) fn describe(&self) -> String {
        let change = amount::change(self.after / self.before - 1.0);
        let verb = if self.after > self.before { "rose" } else { "fell" };
        let of = self.name.as_ref().map(|name| format!(" in {}", without_generics(name)));
        format!("load {verb} {}%{}", change.trim_start_matches(['+', '-']), of.unwrap_or_default())
    }
}
