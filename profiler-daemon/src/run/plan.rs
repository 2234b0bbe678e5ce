//! The runs that `--repeat` and `--vary` ask for, in their order.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use profiler_model::{Labels, label};

use super::flags::Flags;

const MOST_RUNS: usize = 100_000;

pub(super) struct PlannedRun {
    pub(super) words: Vec<OsString>,
    pub(super) labels: Labels,
}

/// Each round runs every variant once, and starts with the next one, so that neither a drift of
/// the machine nor coming first favours any.
pub(super) fn plan(flags: &Flags) -> Result<Vec<PlannedRun>> {
    let rounds = flags.repeat.unwrap_or(1) as usize;
    let mut variants = vec![Labels::new()];
    for (key, list) in &flags.vary {
        let values: Vec<&str> = list.split(',').map(str::trim).collect();
        let is_sound = values
            .iter()
            .enumerate()
            .all(|(at, value)| !value.is_empty() && !values[..at].contains(value));
        ensure!(
            is_sound && !variants[0].contains_key(key),
            "--vary {key} needs one list of different values, such as {key}=1,2"
        );
        let is_used =
            flags.command.iter().any(|word| word.to_string_lossy().contains(&placeholder(key)));
        ensure!(
            is_used,
            "the command has no {{{key}}} for --vary to replace; put it where the value belongs"
        );
        ensure!(
            rounds * variants.len() * values.len() <= MOST_RUNS,
            "that makes over {MOST_RUNS} runs; vary fewer values"
        );
        let with = |labels: &Labels, value: &str| {
            labels.clone().into_iter().chain([(key.clone(), value.to_owned())]).collect()
        };
        variants = variants
            .iter()
            .flat_map(|labels| values.iter().map(|value| with(labels, value)))
            .collect();
    }
    let mut runs = Vec::new();
    for round in 1..=rounds {
        for variant in &variants {
            let words = flags.command.iter().map(|word| substitute(word, variant)).collect();
            let labels = variant
                .clone()
                .into_iter()
                .chain([(label::RUN.to_owned(), round.to_string())])
                .collect();
            runs.push(PlannedRun { words, labels });
        }
        variants.rotate_left(1);
    }
    Ok(runs)
}

fn placeholder(key: &str) -> String {
    format!("{{{key}}}")
}

fn substitute(word: &OsString, values: &Labels) -> OsString {
    let replace = |text: &str| {
        values
            .iter()
            .fold(text.to_owned(), |text, (key, value)| text.replace(&placeholder(key), value))
    };
    word.to_str().map_or_else(|| word.clone(), |text| replace(text).into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn planned(line: &str) -> Result<Vec<String>> {
        let runs = plan(&Flags::parse_from(line.split(' ')))?;
        Ok(runs
            .iter()
            .map(|run| format!("{} {}", run.labels["run"], run.words.join(" ".as_ref()).display()))
            .collect())
    }

    #[test]
    fn variants_take_turns_at_going_first() {
        let runs = planned("profilerd --repeat 2 --vary bin=./a,./b -- {bin} -x").unwrap();
        assert_eq!(runs, ["1 ./a -x", "1 ./b -x", "2 ./b -x", "2 ./a -x"]);
    }

    #[test]
    fn a_key_that_changes_nothing_is_refused() {
        assert!(
            planned("profilerd --vary n=1,2 -- app {m}")
                .unwrap_err()
                .to_string()
                .contains("no {n}")
        );
    }
}
