//! Splits `ab@bin=./new` into where a source is and the labels that narrow it.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::syntax::LabelFilter;

#[derive(Debug, PartialEq)]
pub(crate) enum Origin {
    /// A file, a folder, or `-`.
    Path(PathBuf),
    /// A name, an ID or a time range; empty for the newest recording.
    Store(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Spec {
    /// The source as it was typed.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// For a file, what stands in brackets after its name.
    pub(crate) part: Option<String>,
    pub(crate) labels: Vec<LabelFilter>,
    /// The filters among `labels` that `name` does not show, as `@KEY=VALUE`.
    pub(crate) added_labels: String,
}

impl Spec {
    pub(crate) fn parse(word: &OsStr, is_path: impl Fn(&OsStr) -> bool) -> Self {
        let name = word.to_string_lossy().into_owned();
        let (mut labels, mut part) = (Vec::new(), None);
        let mut base = name.as_str();
        let origin = if is_path(word) {
            Origin::Path(word.into())
        } else {
            loop {
                if let Some((path, range)) = split_part(base).filter(|it| is_path(it.0.as_ref())) {
                    part = Some(range.to_owned());
                    break Origin::Path(path.into());
                }
                let Some((head, filter)) = split_last_label(base) else {
                    break Origin::Store(base.to_owned());
                };
                labels.insert(0, filter);
                base = head;
                if is_path(base.as_ref()) {
                    break Origin::Path(base.into());
                }
            }
        };
        Self { name, origin, part, labels, added_labels: String::new() }
    }

    pub(crate) fn narrow(&mut self, filters: &[LabelFilter]) {
        for filter in filters {
            if !self.labels.contains(filter) {
                self.added_labels += &format!("@{filter}");
                self.labels.push(filter.clone());
            }
        }
    }
}

pub(crate) fn is_path(word: &OsStr) -> bool {
    word == "-" || (Path::new(word).exists() && !is_program_here(word.as_ref()))
}

/// People name a recording after their program, which lies in the folder where they work.
fn is_program_here(word: &Path) -> bool {
    word.components().count() == 1
        && word.is_file()
        && File::open(word).is_ok_and(|file| profiler_binary::Elf::parse(&file).is_ok())
}

/// `before[2s..3s]` as its name and its range.
pub(crate) fn split_part(word: &str) -> Option<(&str, &str)> {
    word.strip_suffix(']')?.rsplit_once('[').filter(|(_, range)| range.contains(".."))
}

fn split_last_label(word: &str) -> Option<(&str, LabelFilter)> {
    word.rmatch_indices('@').find_map(|(at, _)| {
        let (key, value) = word[at + 1..].split_once('=')?;
        let is_key =
            !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        is_key.then(|| (&word[..at], LabelFilter { key: key.to_owned(), value: value.to_owned() }))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_source_splits_only_before_a_key_and_an_equals_sign() {
        let spec = Spec::parse("1h@unit=getty@tty1.service@args=a=b".as_ref(), |_| false);
        assert_eq!(spec.origin, Origin::Store("1h".into()));
        let labels: Vec<_> = spec.labels.iter().map(|it| (&*it.key, &*it.value)).collect();
        assert_eq!(labels, [("unit", "getty@tty1.service"), ("args", "a=b")]);
    }

    #[test]
    fn a_file_whose_name_looks_like_a_filter_is_that_file() {
        let spec = Spec::parse("out@n=1@pid=7".as_ref(), |word| word == "out@n=1");
        assert_eq!(spec.origin, Origin::Path("out@n=1".into()));
        assert_eq!(spec.labels, ["pid=7".parse().unwrap()]);
    }

    proptest! {
        #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn fuzz_the_parts_of_a_source_spell_it(word in r"(f|@|=|@k=|é|\[|\]|\.\.| ){0,10}") {
            let spec = Spec::parse(word.as_ref(), |word| word == "f");
            let mut spelled = match spec.origin {
                Origin::Path(path) => path.display().to_string(),
                Origin::Store(name) => name,
            };
            spelled.extend(spec.part.map(|part| format!("[{part}]")));
            spelled.extend(spec.labels.iter().map(|filter| format!("@{filter}")));
            prop_assert_eq!(spelled, word);
        }
    }
}
