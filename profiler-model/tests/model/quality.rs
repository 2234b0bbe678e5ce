//! The quality line and its hints follow from the samples that are shown.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::filter::Filter;
use profiler_model::quality::BinaryCounts;
use profiler_model::reasons::{Cut, Guess, Limit, Loss, Unnamed};
use profiler_model::{FunctionKind, Profile, Quality, RecordedWith, SampleType, Step};
use proptest::prelude::*;
use regex::Regex;

use crate::build::{
    Code, add, any_stacks, marker, named, of_stacks, read, seeded, truncated, unnamed, window,
};

fn summary(profile: &Profile) -> String {
    profile.quality().unwrap().summary().unwrap()
}

fn hints(profile: &Profile) -> Vec<String> {
    profile.quality().unwrap().hints()
}

/// Of 100 samples: 50 sound, 20 in unnamed code, 20 guessed and 10 cut.
fn host() -> Profile {
    let mut profile = window(SampleType::CPU);
    let main = named("main", "app");
    add(&mut profile, "app", &[main, named("parse", "app")], 50);
    add(&mut profile, "app", &[truncated(Cut::TooDeep), named("deep", "app")], 10);
    add(&mut profile, "node", &[named("start", "node"), unnamed("[jit]", Unnamed::NoPerfMap)], 20);
    let compiled = named("Main.run", "[jvm]").guessed(Guess::JvmUnread);
    add(&mut profile, "java", &[named("start", "java"), compiled, named("read", "libc.so")], 20);
    profile
}

#[test]
fn named_counts_the_running_function_and_not_its_callers() {
    let mut profile = window(SampleType::CPU);
    let (main, jit) = (named("main", "node"), unnamed("[jit]", Unnamed::NoPerfMap));
    add(&mut profile, "node", &[&[main; 25][..], &[jit]].concat(), 95);
    add(&mut profile, "node", &[main, jit, named("write", "libc.so")], 5);
    assert_eq!(summary(&profile), "Stacks: 100% whole, 5.0% named, no samples lost.");
}

#[test]
fn a_wait_is_named_if_the_code_that_waits_is() {
    let mut profile = window(SampleType::OFF_CPU);
    let asleep = marker("[sleeping]");
    add(&mut profile, "app", &[unnamed("app", Unnamed::NoSymbol), asleep], 1);
    add(&mut profile, "app", &[named("main", "app"), asleep], 3);
    assert_eq!(summary(&profile), "Stacks: 100% whole, 75.0% named, no samples lost.");
}

#[test]
fn a_stack_is_whole_guessed_or_cut_and_never_two_of_them() {
    let mut profile = host();
    let both = [truncated(Cut::TooDeep), named("f", "app").guessed(Guess::NoUnwindTables)];
    add(&mut profile, "app", &both, 100);
    profile.losses.as_mut().unwrap().add_lost(Loss::Throttled, 3);
    assert_eq!(
        summary(&profile),
        "Stacks: 35.0% whole, 10.0% guessed, 90.0% named, 3 samples lost."
    );
}

#[test]
fn one_bad_sample_is_not_rounded_away() {
    let mut profile = window(SampleType::CPU);
    add(&mut profile, "app", &[named("main", "app")], 1_000_000);
    add(&mut profile, "app", &[truncated(Cut::TooDeep), unnamed("app", Unnamed::NoSymbol)], 1);
    assert_eq!(summary(&profile), "Stacks: 99.9% whole, 99.9% named, no samples lost.");
    assert!(hints(&profile).is_empty());
}

#[test]
fn a_label_filter_leaves_the_quality_and_the_binaries_of_its_samples() {
    let host = host();
    assert_eq!(summary(&host), "Stacks: 70.0% whole, 20.0% guessed, 80.0% named, no samples lost.");
    assert_eq!(hints(&host).len(), 3);
    let app = host.with_labels(|set| host.label(set, "comm") == Some("app"));
    assert_eq!(summary(&app), "Stacks: 83.3% whole, 100% named, no samples lost.");
    assert_eq!(hints(&app), ["Stacks are cut: they are deeper than 1,024 frames."]);
    assert_eq!(Vec::from_iter(app.quality().unwrap().binaries.into_keys()), ["app"]);
}

#[test]
fn focus_and_ignore_leave_the_quality_of_their_samples() {
    let start = || Regex::new("^start$").ok();
    let focused = Filter { focus: Vec::from_iter(start()), ..Filter::default() }.apply(host());
    assert_eq!(
        summary(&focused),
        "Stacks: 50.0% whole, 50.0% guessed, 50.0% named, no samples lost."
    );
    let others = Filter { ignore: Vec::from_iter(start()), ..Filter::default() }.apply(host());
    assert_eq!(summary(&others), "Stacks: 83.3% whole, 100% named, no samples lost.");
}

#[test]
fn hiding_frames_changes_the_running_function_and_mends_no_stack() {
    for pattern in ["jit|jvm|truncated", "jit|jvm|java|truncated"] {
        let hidden = Filter { hide: Vec::from_iter(Regex::new(pattern).ok()), ..Filter::default() }
            .apply(host());
        let expected = "Stacks: 70.0% whole, 20.0% guessed, 100% named, no samples lost.";
        assert_eq!(summary(&hidden), expected, "{pattern}");
    }
}

#[test]
fn another_tools_profile_has_no_quality() {
    assert_eq!(read("[truncated];main;[unknown] 3").quality(), None);
}

/// The one hint for 100 samples of a stack.
fn hint(frames: &[Code], options: &[RecordedWith]) -> String {
    let mut profile = window(SampleType::CPU);
    profile.losses.as_mut().unwrap().options.extend(options);
    add(&mut profile, "app", frames, 100);
    let [hint] = hints(&profile).try_into().unwrap();
    hint
}

#[test]
fn each_hint_names_its_binary_and_the_fix_of_its_cause() {
    let (main, work) = (named("main", "app"), named("work", "lib.so"));
    let without_name = |reason| vec![main, unnamed("lib.so", reason)];
    let cut = |reason| vec![truncated(reason), work, main];
    let guessed = |guess| vec![main, work.guessed(guess)];
    let (names, stacks, callers) =
        ("Names are missing", "Stacks are cut", "Callers may be missing");
    for (frames, fault, fix) in [
        (without_name(Unnamed::NoSymbol), names, "set DEBUGINFOD_URLS or give profctl --symbols"),
        (without_name(Unnamed::OutsideSymbols), names, "has its symbols"),
        (without_name(Unnamed::NoPerfMap), names, "needs a perf map"),
        (without_name(Unnamed::NotInPerfMap), names, "has a perf map"),
        (without_name(Unnamed::KernelHidden), names, "kptr_restrict"),
        (without_name(Unnamed::BinaryStalled), names, "check that mount"),
        (cut(Cut::NoUnwindRule), stacks, "neither frame pointers nor usable unwind tables"),
        (cut(Cut::BinaryStalled), stacks, "check that mount"),
        (guessed(Guess::JvmUnread), callers, "tables could not be read"),
        (guessed(Guess::NoUnwindTables), callers, "no unwind tables"),
        (guessed(Guess::FramePointersOnly), callers, "without --unwind fp"),
        (
            vec![unnamed("lib.so", Unnamed::NoSymbol), main],
            "Callers' names are missing",
            "stripped",
        ),
    ] {
        let hint = hint(&frames, &[]);
        let start = format!("{fault}, most in lib.so: ");
        assert!(hint.starts_with(&start) && hint.contains(fix), "{frames:?}: {hint}");
    }
}

#[test]
fn of_several_causes_a_hint_names_a_binary_that_has_its_own() {
    let mut profile = window(SampleType::CPU);
    add(&mut profile, "node", &[unnamed("[jit]", Unnamed::NoPerfMap)], 40);
    add(&mut profile, "node", &[unnamed("a.so", Unnamed::NoSymbol)], 35);
    add(&mut profile, "node", &[unnamed("b.so", Unnamed::NoSymbol)], 25);
    let mut merged = Quality::default();
    merged.merge(&profile.quality().unwrap());
    for hints in [hints(&profile), merged.hints()] {
        assert!(
            hints[0].starts_with("Names are missing, most in a.so: it is stripped"),
            "{hints:?}"
        );
    }
}

#[test]
fn no_hint_asks_for_an_option_that_was_set() {
    let stripped = hint(&[unnamed("app", Unnamed::NoSymbol)], &[RecordedWith::Debuginfod]);
    assert!(
        stripped.contains("debuginfod gave no symbols") && !stripped.contains("DEBUGINFOD_URLS")
    );

    let fp = [RecordedWith::FramePointersOnly];
    for reason in [Cut::StackCopyShort, Cut::BrokenChain] {
        let frames = [truncated(reason), named("f", "app")];
        assert!(hint(&frames, &fp).ends_with("record without --unwind fp."));
        assert!(!hint(&frames, &[]).contains("--unwind"));
    }

    let mut overrun = Quality::default();
    overrun.losses.add_lost(Loss::BufferFull, 9);
    assert!(overrun.hints()[0].ends_with("lower --frequency or use --unwind fp."));
    overrun.losses.options.extend(fp);
    assert!(overrun.hints()[0].ends_with("lower --frequency."));
}

#[test]
fn the_counts_of_whole_windows_give_no_binary_the_reason_of_another() {
    let hint = |frames: &[Code], samples| {
        let mut quality = of_stacks(&[(frames.to_vec(), samples)]).quality().unwrap();
        let unmarked = &mut quality.losses.unmarked;
        unmarked.unnamed = [(Unnamed::NoPerfMap, 9500), (Unnamed::NoSymbol, 40)].into();
        unmarked.cut = [(Cut::TooDeep, 950), (Cut::NoUnwindRule, 50)].into();
        quality.hints().concat()
    };
    let in_binary = |binary| hint(&[unnamed(binary, Unnamed::NotRecorded)], 40);
    assert!(in_binary("dd").contains("most in dd: it is stripped"), "{}", in_binary("dd"));
    assert!(in_binary("[jit]").contains("needs a perf map"), "{}", in_binary("[jit]"));

    let cut = [truncated(Cut::NotRecorded), named("f", "app")];
    assert!(hint(&cut, 1000).ends_with("they are deeper than 1,024 frames."));
    assert!(hint(&cut, 50).ends_with("the reason was not recorded."));
}

#[test]
fn only_short_stacks_tell_of_the_perf_sampler() {
    let note = |limits: &[Limit]| {
        let mut quality = Quality::default();
        quality.losses.limits.extend(limits);
        quality.sampler_note()
    };
    assert_eq!(note(&[]), None);
    assert_eq!(
        note(&[Limit::LateTargets]).unwrap(),
        "Sampling was limited: a process that becomes a target and soon ends may be missed."
    );
    let of_perf = note(&[Limit::LateTargets, Limit::ShortStacks]).unwrap();
    assert!(of_perf.starts_with("Sampled by perf events, not BPF: stacks beyond"), "{of_perf}");
}

fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, key: Option<K>, samples: u64) {
    if let Some(key) = key {
        *counts.entry(key).or_default() += samples;
    }
}

/// The quality by its definition, one stack at a time. It leaves out the binaries' reasons.
fn walked(stacks: &[(Vec<Code>, u64)]) -> Quality {
    let why_unnamed = |code: &Code| match code.kind {
        FunctionKind::Unnamed(reason) => Some(reason),
        _ => None,
    };
    let why_guessed = |code: &Code| match code.step {
        Step::Guessed(guess) => Some(guess),
        _ => None,
    };
    let mut quality = Quality::default();
    for &(ref frames, samples) in stacks {
        let cut = match frames.first().map(|root| root.kind) {
            Some(FunctionKind::Truncated(reason)) => Some(reason),
            _ => None,
        };
        let code: Vec<_> = frames.iter().copied().filter(|it| !it.binary.is_empty()).collect();
        let guess = code.iter().rev().find_map(why_guessed).filter(|_| cut.is_none());
        let running = code.last().filter(|it| why_unnamed(it).is_some());
        quality.samples += samples;
        quality.guessed += samples * u64::from(guess.is_some());
        count(&mut quality.cut, cut, samples);
        count(&mut quality.guesses, guess, samples);
        count(&mut quality.unnamed_samples, running.and_then(why_unnamed), samples);
        for frame in &code {
            quality.frames += samples * u64::from(!frame.is_inlined);
            count(&mut quality.unnamed, why_unnamed(frame), samples);
        }
        for binary in BTreeSet::from_iter(code.iter().map(|it| it.binary)) {
            let samples_if = |holds| samples * u64::from(holds);
            let with = |test: &dyn Fn(&Code) -> bool| {
                samples_if(code.iter().any(|it| it.binary == binary && test(it)))
            };
            *quality.binaries.entry(binary.to_owned()).or_default() += BinaryCounts {
                samples,
                whole: samples_if(cut.is_none() && guess.is_none()),
                bridged: with(&|it| it.step == Step::Bridged),
                cut: samples_if(cut.is_some() && code[0].binary == binary),
                guessed: with(&|it| why_guessed(it).is_some()),
                unnamed: with(&|it| why_unnamed(it).is_some()),
                running_unnamed: samples_if(running.is_some_and(|it| it.binary == binary)),
                ..BinaryCounts::default()
            };
        }
    }
    quality
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_tally_agrees_with_a_walk_of_each_stack(stacks in any_stacks()) {
        let mut tallied = of_stacks(&stacks).quality().unwrap();
        for counts in tallied.binaries.values_mut() {
            prop_assert_eq!(counts.why_cut.take().is_some(), counts.cut > 0);
            prop_assert_eq!(counts.why_guessed.take().is_some(), counts.guessed > 0);
            prop_assert_eq!(counts.why_unnamed.take().is_some(), counts.unnamed > 0);
        }
        prop_assert_eq!(tallied, walked(&stacks));
    }

    #[test]
    fn a_stack_with_a_frame_left_is_as_whole_as_before_hiding(mut stacks in any_stacks()) {
        stacks.retain(|(frames, _)| frames.iter().any(|it| it.binary == "app"));
        let hide = Filter { hide: Vec::from_iter(Regex::new("^libc.so$|jit").ok()), ..Filter::default() };
        let (hidden, plain) = (hide.apply(of_stacks(&stacks)).quality().unwrap(), walked(&stacks));
        prop_assert_eq!((hidden.cut, hidden.guessed), (plain.cut, plain.guessed));
    }
}
