//! Reads the text of `perf script`: a header for each sample, then its frames from the leaf.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};

use super::error::excerpt;
use super::limits::check_size;
use super::lines::{Lines, is_blank_or_comment};
use super::read::event_note;
use super::{Imported, ReadError};
use crate::{
    Cost, Frame, FrameKind, LabelSetId, Module, Profile, UNKNOWN, Unit, label, named_after_binary,
};

const MOST_EVENTS: usize = 256;

/// `redis-server 2772/2773 [001] 2542.005264: 10101010 cpu-clock:u:`, of which much is optional.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\s* (?<comm>(?u:\S.*?)) \s+ (?<pid>-?\d+) (?:/-?\d+)? \s+ (?:\[-?\d+\]\s+)?
        (?: (?<time>\d+\.\d+): (?:\s+|$) )? (?: (?<period>\d+) (?:\s+|$) )?
        (?: (?<event>[A-Za-z_][[:graph:]]*): (?:\s+|$) | $ | PERF_RECORD_ | (?<bare>[0-9a-f]+\s (?u:.*) \)$) )";
    Regex::new(pattern).expect("the pattern is valid")
});

fn header(line: &str) -> Option<Captures<'_>> {
    HEADER.captures(line).filter(|parts| parts.name("time").or(parts.name("event")).is_some())
}

pub(super) fn recognizes(first_lines: &[&str]) -> bool {
    let is_header = |line: &&str| header(line.trim_end()).is_some();
    let is_frame = |line: &&str| line.trim_end().ends_with(')') && FrameLine::parse(line).is_some();
    // A title or a warning may come first. It is then reported with its line.
    first_lines.first().is_some_and(is_header)
        || first_lines.windows(2).take(8).any(|pair| is_header(&pair[0]) && is_frame(&pair[1]))
}

pub(super) fn read(lines: Lines, event: Option<&str>) -> Result<Imported, ReadError> {
    let mut reader = Reader { wanted: event, ..Reader::default() };
    lines.each(|line| reader.line(line))?;
    reader.end_sample();
    let Reader { mut profile, events, chosen, times, .. } = reader;
    let chosen =
        chosen.ok_or_else(|| ReadError::no_such_event(event.unwrap_or_default(), &events))?;
    if let Some((first, last)) = times {
        profile.meta.duration = Duration::try_from_secs_f64(last - first).unwrap_or_default();
    }
    let notes = event_note(&chosen, &events).filter(|_| event.is_none()).into_iter().collect();
    Ok(Imported { profile, after: None, notes })
}

/// `12faf1 lpFind+0x71 (/usr/bin/redis-server)`.
struct FrameLine<'a> {
    address: u64,
    symbol: &'a str,
    binary: &'a str,
}

impl<'a> FrameLine<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let (address, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let address = u64::from_str_radix(address, 16).ok()?;
        let rest = rest
            .strip_suffix(" (deleted))")
            .or(rest.strip_suffix(')'))
            .and_then(|open| {
                open.rsplit_once(" (")
                    .or(open.rsplit_once("\t("))
                    .or(open.strip_prefix('(').map(|binary| ("", binary)))
            })
            .unwrap_or((rest, ""));
        let symbol = rest.0.rsplit_once("+0x").map_or(rest.0, |(name, _)| name).trim();
        Some(Self { address, symbol, binary: rest.1 })
    }

    fn intern(&self, profile: &mut Profile) -> Frame {
        let file = self.binary.rsplit('/').next().unwrap_or_default();
        let kind = if self.binary == "inlined" {
            FrameKind::Inlined
        } else if self.address >> 56 == 0xff
            || ["[kernel.", "vmlinux"].iter().any(|start| file.starts_with(start))
            || file.ends_with(".ko")
            || file.contains(".ko.")
        {
            FrameKind::Kernel
        } else if file.starts_with("perf-") && file.ends_with(".map") || file.starts_with("jitted-")
        {
            FrameKind::Jit
        } else {
            FrameKind::Native
        };
        let path =
            if kind == FrameKind::Inlined || self.binary == UNKNOWN { "" } else { self.binary };
        let function = match self.symbol {
            "" | UNKNOWN if path.is_empty() => profile.intern_string(UNKNOWN),
            "" | UNKNOWN => profile.intern_string(&named_after_binary(file)),
            name => profile.intern_string(name),
        };
        let path = profile.intern_string(path);
        let module = profile.intern_module(Module { path, ..Module::default() });
        Frame { function, module, kind, ..Frame::default() }
    }
}

#[derive(Default)]
struct Reader<'a> {
    wanted: Option<&'a str>,
    profile: Profile,
    events: Vec<String>,
    chosen: Option<String>,
    times: Option<(f64, f64)>,
    /// The sample being read; none while one of another event goes by.
    sample: Option<(LabelSetId, u64)>,
    /// Its frames from the leaf, with their addresses.
    frames: Vec<(u64, Frame)>,
    /// The frame in its header, which is all there is when perf recorded no stacks.
    own_frame: Option<(u64, Frame)>,
}

impl Reader<'_> {
    fn line(&mut self, line: &str) -> Result<(), String> {
        if is_blank_or_comment(line) {
            return Ok(());
        }
        if let Some(parts) = (!line.starts_with('\t')).then(|| header(line)).flatten() {
            self.end_sample();
            return if parts[0].ends_with("PERF_RECORD_") {
                Ok(())
            } else {
                self.start_sample(line, &parts)
            };
        }
        match FrameLine::parse(line) {
            _ if self.events.is_empty() => {}
            Some(frame) if self.sample.is_some() => {
                self.frames.push((frame.address, frame.intern(&mut self.profile)));
                return check_size(&self.profile, self.frames.len());
            }
            Some(_) => return Ok(()),
            None if line.starts_with(' ') && self.source_line(line.trim()).is_some() => {
                return Ok(());
            }
            None => {}
        }
        Err(format!(
            "{} is neither a sample's header nor a frame; keep only what `perf script` wrote to stdout",
            excerpt(line)
        ))
    }

    fn start_sample(&mut self, line: &str, parts: &Captures) -> Result<(), String> {
        let part = |name| parts.name(name).map(|found| found.as_str());
        let event = part("event").unwrap_or("events");
        let period: Option<u64> =
            part("period").map(str::parse).transpose().map_err(|_| "the period is too large")?;
        if self.events.len() < MOST_EVENTS && !self.events.iter().any(|known| known == event) {
            self.events.push(event.to_owned());
        }
        let name = without_modifiers(event);
        if self.chosen.is_none()
            && self.wanted.is_none_or(|wanted| wanted == event || wanted == name)
        {
            self.chosen = Some(event.to_owned());
            self.profile.meta.period = Some(period.unwrap_or(1));
            self.profile.meta.unit = match (name, period) {
                (_, None) => Unit::Samples,
                ("cpu-clock" | "task-clock", _) => Unit::Nanoseconds,
                _ => Unit::Other(name.to_owned()),
            };
        }
        if self.chosen.as_deref() != Some(event) {
            return Ok(());
        }
        let period = period.unwrap_or(1);
        self.profile.meta.period.take_if(|first| *first != period);
        if let Some(time) = part("time").and_then(|time| time.parse::<f64>().ok()) {
            let (first, last) = self.times.unwrap_or((time, time));
            self.times = Some((first.min(time), last.max(time)));
        }
        let labels = self
            .profile
            .intern_labels([(label::COMM, &parts["comm"]), (label::PID, &parts["pid"])]);
        self.sample = Some((labels, period));
        let own = FrameLine::parse(part("bare").unwrap_or(&line[parts[0].len()..]));
        self.own_frame = own.map(|frame| (frame.address, frame.intern(&mut self.profile)));
        Ok(())
    }

    /// With `-F +srcline`, a line such as `dict.c:120` or `libc.so.6[29d90]` follows each frame.
    fn source_line(&mut self, text: &str) -> Option<()> {
        let place = text.strip_suffix(" (inlined)");
        let (file, line) = match place.unwrap_or(text).rsplit_once(':') {
            _ if text.ends_with(']') => ("", 0),
            found => found.and_then(|(file, line)| Some((file, line.parse().ok()?)))?,
        };
        if let Some((_, frame)) = self.frames.last_mut().or(self.own_frame.as_mut()) {
            (frame.file, frame.line) =
                (self.profile.intern_string(file.trim_start_matches('?')), line);
            frame.kind = if place.is_some() { FrameKind::Inlined } else { frame.kind };
        }
        Some(())
    }

    fn end_sample(&mut self) {
        let Some((labels, value)) = self.sample.take() else { return };
        let own_frame = self.own_frame.take();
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

/// `cycles` of `cycles:ppp`, but all of `sched:sched_switch`.
fn without_modifiers(event: &str) -> &str {
    let is_modifier =
        |letters: &str| letters.chars().all(|letter| "ukhIGHpPSDWeb".contains(letter));
    event
        .rsplit_once(':')
        .filter(|(_, letters)| is_modifier(letters))
        .map_or(event, |(name, _)| name)
}
