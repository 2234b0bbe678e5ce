//! Reads the text of `perf script`: a header for each sample, then its frames from the leaf.

mod event;
mod frame;
mod header;
mod layout;
mod series;

use std::time::Duration;

use foldhash::HashSet;

use self::frame::{FrameLine, PendingFrame, SourceLine};
use self::header::Header;
pub(super) use self::layout::Layout;
use self::layout::Line;
use self::series::EventSeries;
use super::error::excerpt;
use super::limits::check_size;
use super::lines::Lines;
use super::{ImportNote, Imported, ReadError};
use crate::{
    Cost, Event, Frame, FunctionKind, MOST_EVENTS, Profile, SeriesId, StringId, UNKNOWN, label,
};

pub(super) fn read(
    lines: Lines,
    layout: Layout,
    event: Option<&str>,
) -> Result<Imported, ReadError> {
    let mut reader = Reader { layout, events: EventSeries::new(event), ..Reader::default() };
    lines.each_with_end(|line, has_end| reader.line(line, has_end))?;
    let ending = reader.finish();
    let Reader { mut profile, events, times, lost, .. } = reader;
    let choice = events.finish(&mut profile)?;
    if let Some((first, last)) = times {
        profile.meta.duration = Duration::try_from_secs_f64(last - first).unwrap_or_default();
    }
    let mut notes = Vec::from_iter(choice.into_iter().chain(ending));
    if lost > 0 {
        notes.push(ImportNote::PerfLostRecords(lost));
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
    profile: Profile,
    events: EventSeries<'a>,
    /// The times of the first and the last sample of the event that is shown.
    times: Option<(f64, f64)>,
    lost: u64,
    within: Within,
    /// The sample being read; none while one that is left out goes by.
    sample: Option<Event>,
    /// Whether that sample has a time and a thread.
    is_timed: bool,
    /// That sample's frames from the leaf.
    frames: Vec<PendingFrame>,
    /// The frame in its header, which is all there is when perf recorded no stacks.
    own_frame: Option<PendingFrame>,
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
        let Some((series, period)) = self.events.enter(header, &mut self.profile)? else {
            return Ok(());
        };
        if let Some(time) = header.time.filter(|_| series == SeriesId::default()) {
            let (first, last) = self.times.unwrap_or((time, time));
            self.times = Some((first.min(time), last.max(time)));
        }
        let id = header.id.unwrap_or_default();
        let (pid, tid) = id.split_once('/').unwrap_or(("", id));
        let labels = [(label::COMM, header.comm), (label::PID, pid), (label::TID, tid)];
        let labels = labels.into_iter().filter(|(_, value)| !value.is_empty());
        let labels = self.profile.intern_labels(labels);
        let time = header.time.map_or(0, |seconds| (seconds * 1e9).round() as i64);
        self.is_timed = header.time.is_some() && !tid.is_empty();
        let tid = tid.parse().unwrap_or(0);
        self.sample = Some(Event { time, tid, series, labels, weight: period, ..Event::default() });
        self.own_frame = header.frame.as_ref().map(|frame| frame.intern(&mut self.profile));
        Ok(())
    }

    fn add_frame(&mut self, frame: &FrameLine) -> Result<(), String> {
        self.within = Within::Sample;
        if self.sample.is_some() {
            self.frames.push(frame.intern(&mut self.profile));
        }
        check_size(&self.profile, self.frames.len())
    }

    fn add_source(&mut self, source: &SourceLine) {
        if let Some(frame) = self.frames.last_mut().or(self.own_frame.as_mut()) {
            frame.function.file = self.profile.intern_string(source.file);
            frame.line = source.line;
            frame.is_inlined |= source.is_inlined;
        }
    }

    /// Ends the last sample, and says so if the file ends inside it.
    fn finish(&mut self) -> Option<ImportNote> {
        // perf ends a call chain with a blank line, which editors and shells take off a whole file.
        let is_open_chain =
            self.within == Within::Sample && !(self.roots.is_empty() && self.frames.is_empty());
        let root = self.frames.last().map(|frame| frame.function.name);
        let lacks_frames = self.sample.is_some() && root.is_none() && self.own_frame.is_none();
        if is_open_chain && (self.has_broken_line || lacks_frames) {
            return Some(ImportNote::CutShort);
        }
        let has_new_root =
            !self.roots.is_empty() && root.is_some_and(|root| !self.roots.contains(&root));
        self.end_sample();
        if self.has_broken_line {
            return Some(ImportNote::CutShort);
        }
        (is_open_chain && has_new_root).then_some(ImportNote::MaybeCutShort)
    }

    fn end_sample(&mut self) {
        let own_frame = self.own_frame.take();
        let Some(event) = self.sample.take() else { return };
        self.roots.extend(self.frames.last().map(|frame| frame.function.name));
        if self.frames.is_empty() {
            let mut unknown = PendingFrame::default();
            unknown.function.name = self.profile.intern_string(UNKNOWN);
            unknown.function.kind = FunctionKind::from_name(UNKNOWN, "");
            self.frames.push(own_frame.unwrap_or(unknown));
        }
        let mut stack = Default::default();
        let mut caller: Option<PendingFrame> = None;
        for mut frame in self.frames.drain(..).rev() {
            match caller {
                _ if !frame.is_inlined => {}
                Some(host) if host.address == frame.address => {
                    frame.function.module = host.function.module;
                    frame.function.language = host.function.language;
                }
                // perf also says "inlined" of a function whose symbol is an alias.
                _ => frame.is_inlined = false,
            }
            caller = Some(frame);
            let PendingFrame { function, line, is_inlined, .. } = frame;
            let function = self.profile.intern_function(function);
            let frame =
                self.profile.intern_frame(Frame { function, line, is_inlined, ..Frame::default() });
            stack = self.profile.push_frame(stack, frame);
        }
        if self.is_timed && self.profile.events.len() < MOST_EVENTS {
            self.profile.add_event(Event { stack, ..event });
        } else {
            let cost = Cost { count: 1, value: event.weight };
            self.profile.add_to(event.series, stack, event.labels, cost);
        }
    }
}
