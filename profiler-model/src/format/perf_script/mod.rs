//! Reads the text of `perf script`: a header for each sample, then its frames from the leaf.

mod event;
mod frame;
mod header;
mod layout;

use std::time::Duration;

use foldhash::HashSet;

use self::event::Event;
use self::frame::{FrameLine, SourceLine};
use self::header::Header;
pub(super) use self::layout::Layout;
use self::layout::Line;
use super::error::excerpt;
use super::limits::check_size;
use super::lines::Lines;
use super::read::event_note;
use super::{Imported, ReadError};
use crate::{Cost, Frame, FrameKind, LabelSetId, Profile, StringId, UNKNOWN, Unit, label};

const MOST_EVENTS: usize = 256;
const CUT_SHORT: &str =
    "The file ends in the middle of a sample, which is left out: it is cut short.";
const MAYBE_CUT_SHORT: &str = "The file seems to end in the middle of a sample: it may be cut short, and its last stack may lack callers.";

pub(super) fn read(
    lines: Lines,
    layout: Layout,
    event: Option<&str>,
) -> Result<Imported, ReadError> {
    let mut reader = Reader { layout, wanted: event, ..Reader::default() };
    lines.each_with_end(|line, has_end| reader.line(line, has_end))?;
    let ending = reader.finish();
    let Reader { mut profile, events, chosen, times, lost, .. } = reader;
    let chosen = chosen.ok_or_else(|| match event {
        Some(event) if !events.is_empty() => ReadError::no_such_event(event, &events),
        _ => ReadError::new("it has no whole sample; run `perf script` again"),
    })?;
    if let Some((first, last)) = times {
        profile.meta.duration = Duration::try_from_secs_f64(last - first).unwrap_or_default();
    }
    let mut notes = Vec::from_iter(event_note(&chosen, &events).filter(|_| event.is_none()));
    notes.extend(ending.map(str::to_owned));
    if lost > 0 {
        notes
            .push(format!("perf lost {lost} of its records; `perf record -m` gives it more room."));
    }
    Ok(Imported { profile, after: None, notes })
}

/// What the last lines belong to.
#[derive(Clone, Copy, Default, PartialEq)]
enum Within {
    #[default]
    Nothing,
    Sample,
    /// Some records, such as those of namespaces, go on for several lines.
    Record,
}

#[derive(Default)]
struct Reader<'a> {
    layout: Layout,
    wanted: Option<&'a str>,
    profile: Profile,
    /// The keys of the events that were seen, and of the one that is read.
    events: Vec<String>,
    chosen: Option<String>,
    times: Option<(f64, f64)>,
    lost: u64,
    within: Within,
    /// The sample being read; none while one of another event goes by.
    sample: Option<(LabelSetId, u64)>,
    /// Its frames from the leaf, with their addresses.
    frames: Vec<(u64, Frame)>,
    /// The frame in its header, which is all there is when perf recorded no stacks.
    own_frame: Option<(u64, Frame)>,
    /// The outermost functions of the call chains so far.
    roots: HashSet<StringId>,
    /// Whether the file's last line is only the start of one.
    has_broken_line: bool,
}

impl Reader<'_> {
    fn line(&mut self, text: &str, has_end: bool) -> Result<(), String> {
        let line = self.layout.classify(text, self.within == Within::Sample);
        if !has_end && !self.events.is_empty() && self.is_broken(&line) {
            self.has_broken_line = true;
            return Ok(());
        }
        self.layout.learn(text, &line);
        match line {
            Line::Remark => {}
            Line::Blank if !has_end => {}
            Line::Blank | Line::LaterFields => self.within = Within::Nothing,
            Line::Record(record) => {
                self.end_sample();
                self.within = Within::Record;
                let lost = record.strip_prefix("LOST lost ").and_then(|it| it.trim().parse().ok());
                self.lost = self.lost.saturating_add(lost.unwrap_or(0));
            }
            Line::Header(header) => self.start_sample(&header)?,
            Line::Frame(frame) if !self.layout.has_headers && self.within != Within::Sample => {
                self.start_sample(&Header::default())?;
                self.add_frame(&frame)?;
            }
            _ if self.within == Within::Record && text.starts_with([' ', '\t']) => {}
            Line::Frame(frame) if !self.events.is_empty() => self.add_frame(&frame)?,
            Line::Source(source) if !self.events.is_empty() => self.add_source(&source),
            _ => {
                return Err(format!(
                    "{} is neither a sample's header nor a frame; keep only what `perf script` wrote to stdout",
                    excerpt(text)
                ));
            }
        }
        Ok(())
    }

    /// Whether a line without an end lacks something that the others have.
    fn is_broken(&self, line: &Line) -> bool {
        let lacks_binary = |frame: &FrameLine| self.layout.has_binaries && frame.binary.is_empty();
        match line {
            Line::Header(header) => match &header.frame {
                Some(frame) => lacks_binary(frame),
                None => {
                    self.own_frame.is_some() || !self.frames.is_empty() || self.sample.is_none()
                }
            },
            Line::Frame(frame) => lacks_binary(frame),
            Line::Other => true,
            _ => false,
        }
    }

    fn start_sample(&mut self, header: &Header) -> Result<(), String> {
        self.end_sample();
        self.within = Within::Sample;
        let printed = header.event.unwrap_or("events");
        let event = Event::parse(printed);
        let period = header.period.map(str::parse).transpose();
        let period = period.map_err(|_| "the period is too large")?.or(event.period);
        if self.events.len() < MOST_EVENTS && !self.events.contains(&event.key) {
            self.events.push(event.key.clone());
        }
        let is_wanted = |wanted: &str| [printed, &event.key, &event.name].contains(&wanted);
        if !self.wanted.is_none_or(is_wanted) {
            return Ok(());
        }
        if self.chosen.is_none() {
            self.chosen = Some(event.key.clone());
            self.profile.meta.period = Some(period.unwrap_or(1));
            self.profile.meta.unit = match period {
                None => Unit::Samples,
                Some(_) if event.is_time() => Unit::Nanoseconds,
                Some(_) => Unit::Other(event.name),
            };
        }
        if self.chosen.as_ref() != Some(&event.key) {
            return Ok(());
        }
        let period = period.unwrap_or(1);
        self.profile.meta.period.take_if(|first| *first != period);
        if let Some(time) = header.time {
            let (first, last) = self.times.unwrap_or((time, time));
            self.times = Some((first.min(time), last.max(time)));
        }
        let id = header.id.unwrap_or_default();
        let (pid, tid) = id.split_once('/').unwrap_or(("", id));
        let labels = [(label::COMM, header.comm), (label::PID, pid), (label::TID, tid)];
        let labels = labels.into_iter().filter(|(_, value)| !value.is_empty());
        self.sample = Some((self.profile.intern_labels(labels), period));
        self.own_frame =
            header.frame.as_ref().map(|frame| (frame.address, frame.intern(&mut self.profile)));
        Ok(())
    }

    fn add_frame(&mut self, frame: &FrameLine) -> Result<(), String> {
        self.within = Within::Sample;
        if self.sample.is_some() {
            self.frames.push((frame.address, frame.intern(&mut self.profile)));
        }
        check_size(&self.profile, self.frames.len())
    }

    fn add_source(&mut self, source: &SourceLine) {
        if let Some((_, frame)) = self.frames.last_mut().or(self.own_frame.as_mut()) {
            (frame.file, frame.line) = (self.profile.intern_string(source.file), source.line);
            if source.is_inlined {
                frame.kind = FrameKind::Inlined;
            }
        }
    }

    /// Ends the last sample, and says so if the file ends inside it.
    fn finish(&mut self) -> Option<&'static str> {
        // perf ends a call chain with a blank line, which editors and shells take off a whole file.
        let is_open_chain =
            self.within == Within::Sample && !(self.roots.is_empty() && self.frames.is_empty());
        let root = self.frames.last().map(|(_, frame)| frame.function);
        let lacks_frames = self.sample.is_some() && root.is_none() && self.own_frame.is_none();
        if is_open_chain && (self.has_broken_line || lacks_frames) {
            return Some(CUT_SHORT);
        }
        let has_new_root =
            !self.roots.is_empty() && root.is_some_and(|root| !self.roots.contains(&root));
        self.end_sample();
        if self.has_broken_line {
            return Some(CUT_SHORT);
        }
        (is_open_chain && has_new_root).then_some(MAYBE_CUT_SHORT)
    }

    fn end_sample(&mut self) {
        let own_frame = self.own_frame.take();
        let Some((labels, value)) = self.sample.take() else { return };
        self.roots.extend(self.frames.last().map(|(_, frame)| frame.function));
        if self.frames.is_empty() {
            let function = self.profile.intern_string(UNKNOWN);
            self.frames.push(own_frame.unwrap_or((0, Frame { function, ..Frame::default() })));
        }
        let mut stack = Default::default();
        let mut caller: Option<(u64, Frame)> = None;
        for (address, mut frame) in self.frames.drain(..).rev() {
            match caller {
                _ if frame.kind != FrameKind::Inlined => {}
                Some((host_address, host)) if host_address == address => frame.module = host.module,
                // perf also says "inlined" of a function whose symbol is an alias.
                _ => frame.kind = FrameKind::Native,
            }
            caller = Some((address, frame));
            let frame = self.profile.intern_frame(frame);
            stack = self.profile.push_frame(stack, frame);
        }
        self.profile.add(stack, labels, Cost { count: 1, value });
    }
}
