//! Which fields a file of `perf script` has, as its first lines show, and what kind each line is.

use super::frame::{FrameLine, SourceLine};
use super::header::Header;

const RECORD: &str = "PERF_RECORD_";

pub(super) enum Line<'a> {
    Blank,
    /// A comment, or the source text of `-F +srccode`.
    Remark,
    /// A record of `--show-*-events`, from the record's name on.
    Record(&'a str),
    Header(Header<'a>),
    Frame(FrameLine<'a>),
    Source(SourceLine<'a>),
    /// The registers and the like that follow a call chain, in place of the blank line.
    LaterFields,
    Other,
}

#[derive(Clone, Copy, Default)]
pub(in crate::format) struct Layout {
    /// Whether headers have a time or an event. Otherwise only their position identifies them.
    has_certain_headers: bool,
    has_times: bool,
    has_ids: bool,
    /// Whether a tab starts each frame of a call chain, as perf wrote it.
    has_tabs: bool,
    /// Whether a header has its sample's only frame.
    is_flat: bool,
    /// False if blank lines alone divide the samples.
    pub(super) has_headers: bool,
    pub(super) has_binaries: bool,
}

impl Layout {
    /// None if these are not the first lines of `perf script`.
    pub(in crate::format) fn of(first_lines: &[&str]) -> Option<Self> {
        let is_content = |line: &&str| !line.trim().is_empty() && !is_comment(line);
        let lines: Vec<&str> = first_lines.iter().copied().filter(is_content).collect();
        let is_tabbed_frame =
            |line: &&str| line.starts_with('\t') && FrameLine::parse(line).is_some();
        // Frames that lost their tab can look like headers without a time.
        let untabbed =
            lines.iter().filter(|line| !line.starts_with('\t') && record(line).is_none());
        let mut headers: Vec<_> = untabbed
            .map(|line| (line.trim_end(), Header::parse(line.trim_end(), true)))
            .filter(|(line, header)| header.is_certain() || SourceLine::parse(line).is_none())
            .collect();
        let has_tabs = lines.iter().any(is_tabbed_frame);
        if headers.is_empty() && !has_tabs {
            // The mappings of a whole host can fill the first lines. Records start as headers do.
            let starts =
                lines.iter().filter_map(|line| Some(line.split_once(RECORD)?.0.trim_end()));
            let starts = starts.filter(|start| !start.is_empty());
            headers = starts.map(|start| (start, Header::parse(start, true))).collect();
        }
        let has_times = headers.iter().any(|(_, header)| header.time.is_some());
        let has_certain_headers = headers.iter().any(|(_, header)| header.is_certain());
        headers.retain(|(line, header)| match header {
            _ if has_times => header.time.is_some(),
            _ if has_certain_headers => header.is_certain() && !is_bare_frame(line, header),
            _ if has_tabs => !line.starts_with(' ') || header.period.or(header.id).is_some(),
            _ => !line.starts_with(['|', '#']),
        });
        let with_id = headers.iter().filter(|(_, header)| header.id.is_some()).count();
        let mut own_frames = headers.iter().filter_map(|(_, header)| header.frame.as_ref());
        let mut frames = lines.iter().filter_map(|line| FrameLine::parse(line));
        let layout = Self {
            has_certain_headers,
            has_times,
            // The last line may be cut short.
            has_ids: with_id > 0 && with_id + 1 >= headers.len(),
            has_tabs,
            is_flat: own_frames.clone().next().is_some(),
            has_headers: !has_tabs || !headers.is_empty(),
            has_binaries: own_frames.any(|frame| !frame.binary.is_empty())
                || frames.any(|frame| frame.binary.starts_with(['/', '['])),
        };
        starts_as_perf_does(&lines).then_some(layout)
    }

    /// Takes in what the first lines could not show, if they had no sample.
    pub(super) fn learn(&mut self, text: &str, line: &Line) {
        let frame = match line {
            Line::Frame(frame) => frame,
            Line::Header(Header { frame: Some(frame), .. }) => frame,
            _ => return,
        };
        self.has_tabs |= text.starts_with('\t');
        self.is_flat |= matches!(line, Line::Header(_));
        self.has_binaries |= frame.binary.starts_with(['/', '[']);
    }

    /// `in_sample` is whether a sample has begun and no blank line has ended it.
    pub(super) fn classify<'a>(&self, line: &'a str, in_sample: bool) -> Line<'a> {
        if line.is_empty() {
            return Line::Blank;
        }
        if line.starts_with('\t') {
            return FrameLine::parse(line).map_or(Line::Other, Line::Frame);
        }
        if is_comment(line) || is_source_text(line) {
            return Line::Remark;
        }
        if let Some(record) = record(line) {
            return Line::Record(record);
        }
        let header = Header::parse(line, self.has_ids);
        let is_header = if self.has_times {
            header.time.is_some()
        } else if self.has_certain_headers {
            header.is_certain() && (self.is_flat || !is_bare_frame(line, &header))
        } else if self.has_tabs {
            self.has_headers && !(in_sample && line.starts_with(' '))
        } else {
            header.frame.is_some() || !self.is_flat
        };
        if is_header {
            return Line::Header(header);
        }
        let frame = FrameLine::parse(line);
        let source = SourceLine::parse(line).filter(|_| {
            frame.as_ref().is_none_or(|frame| self.has_tabs || frame.binary.is_empty())
        });
        match (source, frame) {
            _ if line.trim_start().starts_with('#') => Line::Remark,
            (Some(source), _) => Line::Source(source),
            _ if self.has_tabs && in_sample && is_later_fields(line) => Line::LaterFields,
            (_, Some(frame)) => Line::Frame(frame),
            _ => Line::Other,
        }
    }
}

/// A title or a warning may come first. It is then reported with its line.
fn starts_as_perf_does(lines: &[&str]) -> bool {
    let Some(&first) = lines.first() else { return false };
    let header = Header::parse(first.trim_end(), true);
    let is_frame = |line: &str| {
        let is_padded = line.starts_with('\t') && line.len() > 16 && line.as_bytes()[16] != b' ';
        FrameLine::parse(line).is_some_and(|frame| is_padded || !frame.binary.is_empty())
    };
    let starts_chain = |[line, next]: &[&str; 2]| {
        let follows_header = Header::parse(line.trim_end(), true).is_certain();
        is_frame(next) && (follows_header || next.starts_with('\t'))
    };
    // With only `comm` and `tid`, the padding is all that tells a line from a folded stack.
    let is_padded_name = |line: &&str| {
        let line = line.trim_end_matches('\r');
        line.starts_with(' ')
            && line.ends_with(' ')
            && line.as_bytes().get(15..17).is_some_and(|it| it[0] != b' ' && it[1] == b' ')
    };
    if header.time.is_some() || header.id.is_some() && lines.iter().take(8).all(is_padded_name) {
        return true;
    }
    let ends_in_count = |line: &&str| {
        let last =
            line.trim_end().rsplit_once([' ', '\t']).filter(|(rest, _)| !rest.trim().is_empty());
        last.is_some_and(|(_, count)| count.bytes().all(|it| it.is_ascii_digit() || it == b'.'))
    };
    if lines.iter().take(200).all(ends_in_count) {
        return false;
    }
    let has_field = header.id.or(header.period).is_some();
    header.event.is_some() && has_field
        || header.frame.is_some() && (first.starts_with(' ') || has_field || header.is_certain())
        || record(first).is_some()
        || lines.array_windows().take(8).any(starts_chain)
}

/// A thread's name can start with `#` too, but perf's comments go on with a space.
fn is_comment(line: &str) -> bool {
    let line = line.trim();
    (line == "#" || line.starts_with("# ")) && {
        let header = Header::parse(line, true);
        header.time.is_none() || header.comm.len() > 15
    }
}

/// `|12       sum += i;`.
fn is_source_text(line: &str) -> bool {
    let number = line.strip_prefix('|').and_then(|rest| rest.get(..8).or(Some(rest)));
    number.is_some_and(|number| number.trim_end().parse::<u32>().is_ok())
}

fn record(line: &str) -> Option<&str> {
    let (before, name) = line.split_once(RECORD)?;
    (before.is_empty() || before.ends_with(' ')).then_some(name)
}

/// A frame whose symbol has a word like an event, as `LazyCompile: f` has.
fn is_bare_frame(line: &str, header: &Header) -> bool {
    header.frame.is_none() && FrameLine::parse(line).is_some_and(|it| !it.binary.is_empty())
}

fn is_later_fields(line: &str) -> bool {
    let is_address = |word: &str| word.len() <= 16 && u64::from_str_radix(word, 16).is_ok();
    !line.ends_with(')')
        && (line.starts_with(' ') || line.split(' ').next().is_some_and(is_address))
}
