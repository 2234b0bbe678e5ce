//! Takes a span, and the values of the keys that the user has named, from what a sample holds.

use std::borrow::Cow;

use profiler_common::request::{CONTEXT_HEAD_BYTES, GoLabel, GoString, MAX_ATTRIBUTE_BYTES};
use profiler_model::reasons::Unlabeled;
use profiler_model::{Span, label};

use super::key_names::KeyNames;
use crate::memory::Memory;

/// What the BPF program has copied.
#[derive(Clone, Copy)]
pub enum Published<'a> {
    /// `count` is how many the goroutine has.
    GoLabels {
        labels: &'a [GoLabel],
        count: u64,
    },
    ThreadContext(&'a [u8]),
}

#[derive(Debug, Default, PartialEq)]
pub struct Request<'a> {
    pub span: Option<Span>,
    /// Each with its key's place among those that the user has named.
    pub values: Vec<(usize, Cow<'a, str>)>,
    /// Why something may be missing.
    pub fault: Option<Unlabeled>,
}

impl<'a> Published<'a> {
    pub fn read(self, named: &[String], names: &KeyNames, memory: &dyn Memory) -> Request<'a> {
        let mut request = Request::default();
        request.fault = match self {
            Self::GoLabels { labels, count } => request.add_go_labels(labels, count, named, memory),
            Self::ThreadContext(record) => request.add_record(record, named, names),
        }
        .err()
        .or(request.fault);
        request
    }
}

impl<'a> Request<'a> {
    fn add_go_labels(
        &mut self,
        labels: &'a [GoLabel],
        count: u64,
        named: &[String],
        memory: &dyn Memory,
    ) -> Result<(), Unlabeled> {
        let wants_span = named.iter().any(|key| label::OF_SPANS.contains(&key.as_str()));
        let mut ids = [None, None];
        for label in labels {
            let key = match go_text(label.key, label.has_key, &label.key_bytes, memory) {
                Err(Unlabeled::TooLong) => continue,
                key => key?,
            };
            let value = || go_text(label.value, label.has_value, &label.value_bytes, memory);
            if let Some(id) = label::OF_SPANS.iter().position(|name| name.as_bytes() == &*key) {
                ids[id] = value().ok().filter(|_| wants_span);
            } else if let Some(place) = named.iter().position(|name| name.as_bytes() == &*key) {
                self.set(place, value());
            }
        }
        if ids != [None, None] {
            let [trace_id, span_id] = ids.map(Option::unwrap_or_default);
            let ids =
                hex::FromHex::from_hex(trace_id).ok().zip(hex::FromHex::from_hex(span_id).ok());
            let (trace_id, span_id) = ids.ok_or(Unlabeled::Damaged)?;
            self.span = Some(Span { trace_id, span_id }).filter(|_| trace_id != [0; 16]);
        }
        let has_all = labels.len() as u64 == count || self.values.len() == named.len();
        has_all.then_some(()).ok_or(Unlabeled::TooLong)
    }

    fn add_record(
        &mut self,
        record: &'a [u8],
        named: &[String],
        names: &KeyNames,
    ) -> Result<(), Unlabeled> {
        let (head, mut attributes) =
            record.split_first_chunk::<CONTEXT_HEAD_BYTES>().ok_or(Unlabeled::Damaged)?;
        let (trace_id, span_id, [validity, _flags, low, high]): ([u8; 16], [u8; 8], _) =
            (part(head, 0), part(head, 16), part(head, 24));
        match (validity, trace_id == [0; 16], span_id == [0; 8]) {
            // The thread is between two requests.
            (0, ..) => return Ok(()),
            (1, true, true) => {}
            (1, false, false) => self.span = Some(Span { trace_id, span_id }),
            _ => return Err(Unlabeled::Damaged),
        }
        match usize::from(u16::from_le_bytes([low, high])) {
            _ if named.is_empty() => return Ok(()),
            size if size > MAX_ATTRIBUTE_BYTES => return Err(Unlabeled::TooLong),
            size if size != attributes.len() => return Err(Unlabeled::Damaged),
            _ => {}
        }
        while !attributes.is_empty() {
            let (&[key, len], rest) = attributes.split_first_chunk().ok_or(Unlabeled::Damaged)?;
            let (value, rest) = rest.split_at_checked(len.into()).ok_or(Unlabeled::Damaged)?;
            match names.0.get(usize::from(key)) {
                Some(&Some(place)) => self.set(place, Ok(value.into())),
                Some(None) => {}
                None => self.fault = Some(Unlabeled::UnknownKey),
            }
            attributes = rest;
        }
        Ok(())
    }

    /// A later value replaces an earlier one.
    fn set(&mut self, place: usize, value: Result<Cow<'a, [u8]>, Unlabeled>) {
        self.values.retain(|&(earlier, _)| earlier != place);
        let text = value.and_then(|bytes| {
            match bytes {
                Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::from),
                Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::from),
            }
            .ok_or(Unlabeled::Damaged)
        });
        match text {
            Ok(text) if text.is_empty() => {}
            Ok(text) => self.values.push((place, text)),
            Err(fault) => self.fault = Some(fault),
        }
    }
}

fn part<const N: usize>(head: &[u8; CONTEXT_HEAD_BYTES], start: usize) -> [u8; N] {
    std::array::from_fn(|at| head[start + at])
}

/// A constant that the program has never touched is not in its memory, but can be read from here.
fn go_text<'a>(
    GoString { address, len }: GoString,
    is_copied: u32,
    copy: &'a [u8],
    memory: &dyn Memory,
) -> Result<Cow<'a, [u8]>, Unlabeled> {
    match len as usize {
        len if len >= copy.len() => Err(Unlabeled::TooLong),
        len if is_copied != 0 => Ok(copy[..len].into()),
        _ => memory.bytes(address, len).map(Cow::from).ok_or(Unlabeled::Damaged),
    }
}
