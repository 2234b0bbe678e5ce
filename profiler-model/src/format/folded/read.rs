//! Reads folded stacks with one count a line, or two.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{suffix, weights};
use crate::format::error::excerpt;
use crate::format::limits::check_size;
use crate::format::lines::{Lines, is_blank_or_comment};
use crate::format::{Imported, ReadError};
use crate::{
    Cost, Frame, FrameId, FrameKind, Function, FunctionKind, LabelSetId, Profile, StackId, UNKNOWN,
};

/// The decimals that are kept once a count has any.
const DECIMALS: u8 = 6;

/// A name can end in a number too, as `worker 1` does, so most lines must agree.
pub(in crate::format) fn has_two_counts(first_lines: &[&str]) -> bool {
    let two = |line: &&&str| {
        split_count(line.trim_end()).is_ok_and(|(stack, _)| split_count(stack).is_ok())
    };
    first_lines.iter().filter(two).count() * 4 > first_lines.len() * 3
}

pub(in crate::format) fn read(lines: Lines, two_counts: bool) -> Result<Imported, ReadError> {
    let (mut first, mut second) = (Column::default(), Column::default());
    lines.each(|line| {
        if is_blank_or_comment(line) {
            return Ok(());
        }
        let (stack, count) = split_count(line)?;
        if !two_counts {
            return first.add(stack, count);
        }
        let (stack, before) =
            split_count(stack).map_err(|_| "the line has one count where the others have two")?;
        first.add(stack, before)?;
        second.add(stack, count)
    })?;
    let mut notes: Vec<_> = weights::count_samples(&mut first.profile).into_iter().collect();
    notes.extend(weights::count_samples(&mut second.profile));
    Ok(Imported { profile: first.profile, after: two_counts.then_some(second.profile), notes })
}

#[derive(Clone, Copy)]
enum Count {
    Whole(u64),
    Fraction(f64),
}

fn split_count(line: &str) -> Result<(&str, Count), String> {
    let gap = line.bytes().rposition(|byte| byte == b' ' || byte == b'\t');
    let Some((stack, word)) = gap.map(|at| (line[..at].trim_ascii_end(), &line[at + 1..])) else {
        return Err(format!(
            "expected frames, a space and a count, as in `main;work 12`, not {}",
            excerpt(line)
        ));
    };
    let count = match word.parse::<u64>().map_err(|_| word.parse::<f64>()) {
        Ok(whole) => Count::Whole(whole),
        Err(Ok(number)) if number < 0.0 => return Err(format!("the count {word} is negative")),
        Err(Ok(number)) if number < u64::MAX as f64 && number.fract() == 0.0 => {
            Count::Whole(number as u64)
        }
        Err(Ok(number)) if number < u64::MAX as f64 => Count::Fraction(number),
        _ => {
            return Err(format!(
                "the line ends in {}, not in a count such as 1200 or 0.5",
                excerpt(word)
            ));
        }
    };
    Ok((stack, count))
}

/// The profile that one column of counts makes.
#[derive(Default)]
struct Column {
    profile: Profile,
    total: u64,
    /// Files are mostly sorted, so a stack shares its start with the one before.
    last_text: String,
    /// For each frame of the last stack, where its text ends and the stack up to it.
    last_frames: Vec<(usize, StackId)>,
    /// Every frame, by where its text is in `texts`. Packed so, they stay in the processor's cache.
    frames: HashTable<(Range<u32>, FrameId)>,
    texts: Vec<u8>,
    hasher: RandomState,
}

impl Column {
    fn add(&mut self, text: &str, count: Count) -> Result<(), String> {
        let value = self.value(count).ok_or("the counts add up to more than 64 bits hold")?;
        if value > 0 {
            let stack = self.stack(text)?;
            self.profile.add(stack, LabelSetId::default(), Cost { count: 0, value });
        }
        Ok(())
    }

    fn value(&mut self, count: Count) -> Option<u64> {
        if matches!(count, Count::Fraction(_)) && self.profile.measure().decimals == 0 {
            self.total = self.total.checked_mul(10u64.pow(DECIMALS.into()))?;
            self.profile.series_mut().widen_decimals(DECIMALS);
        }
        let one = 10u64.pow(self.profile.measure().decimals.into());
        let value = match count {
            Count::Whole(whole) => whole.checked_mul(one)?,
            Count::Fraction(number) => u64::try_from((number * one as f64).round() as u128).ok()?,
        };
        self.total = self.total.checked_add(value)?;
        Some(value)
    }

    fn stack(&mut self, text: &str) -> Result<StackId, String> {
        let bytes = text.as_bytes();
        let shared = shared_start(bytes, self.last_text.as_bytes());
        self.last_frames.truncate(self.last_frames.partition_point(|&(end, _)| end < shared));
        let (mut start, mut stack) = self
            .last_frames
            .last()
            .map_or((0, StackId::default()), |&(end, stack)| (end + 1, stack));
        let offset = start;
        for end in
            memchr::memchr_iter(b';', &bytes[start..]).map(|at| at + offset).chain([bytes.len()])
        {
            let name = text[start..end].trim_ascii();
            start = end + 1;
            // Some tools end the stack with a `;`.
            if !name.is_empty() || end < bytes.len() || self.last_frames.is_empty() {
                let frame = self.frame(name);
                let frame = self.in_language_of_host(stack, frame);
                stack = self.profile.push_frame(stack, frame);
                self.last_frames.push((end, stack));
                check_size(&self.profile, self.last_frames.len())?;
            }
        }
        text.clone_into(&mut self.last_text);
        Ok(stack)
    }

    /// A frame has one suffix, so an inlined one does not say that it is of a runtime's language.
    fn in_language_of_host(&mut self, callers: StackId, id: FrameId) -> FrameId {
        let profile = &mut self.profile;
        let frame = profile.frame(id);
        let host = frame.is_inlined.then(|| profile.split_leaf(callers)).flatten();
        match host.map(|(_, host)| profile.function(host).language) {
            Some(language) if language.is_managed() => {
                let function =
                    profile.intern_function(Function { language, ..profile.function(id) });
                profile.intern_frame(Frame { function, ..frame })
            }
            _ => id,
        }
    }

    fn frame(&mut self, text: &str) -> FrameId {
        let span = |at: &Range<u32>| at.start as usize..at.end as usize;
        let hash = self.hasher.hash_one(text.as_bytes());
        if let Some(&(_, frame)) =
            self.frames.find(hash, |(at, _)| self.texts.get(span(at)) == Some(text.as_bytes()))
        {
            return frame;
        }
        let (name, kind) = [FrameKind::Kernel, FrameKind::Inlined, FrameKind::Jit]
            .into_iter()
            .find_map(|kind| Some((text.strip_suffix(suffix(kind))?, kind)))
            .unwrap_or((text, FrameKind::Native));
        let name = if name.is_empty() { UNKNOWN.to_owned() } else { name.replace('\u{a0}', " ") };
        let function = Function {
            name: self.profile.intern_string(&name),
            language: kind.language(),
            kind: FunctionKind::from_name(&name, &name),
            ..Function::default()
        };
        let function = self.profile.intern_function(function);
        let is_inlined = kind == FrameKind::Inlined;
        let frame = self.profile.intern_frame(Frame { function, is_inlined, ..Frame::default() });
        let start = self.texts.len() as u32;
        self.texts.extend_from_slice(text.as_bytes());
        let rehash = |(at, _): &(Range<u32>, FrameId)| {
            self.hasher.hash_one(self.texts.get(span(at)).unwrap_or_default())
        };
        self.frames.insert_unique(hash, (start..self.texts.len() as u32, frame), rehash);
        frame
    }
}

fn shared_start(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    let coarse = blocks.take_while(|(a, b)| a == b).count() * 16;
    coarse + a[coarse..].iter().zip(&b[coarse..]).take_while(|(a, b)| a == b).count()
}
