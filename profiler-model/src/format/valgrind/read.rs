//! Reads callgrind's format, of which cachegrind's is the part without calls.

use foldhash::HashMap;

use super::calls::CallGraph;
use super::{NO_NAME, SAMPLED_MARK};
use crate::format::error::excerpt;
use crate::format::lines::{Lines, is_blank_or_comment};
use crate::format::read::event_note;
use crate::format::{Imported, ReadError};
use crate::{Frame, Module, ModuleId, Profile, StringId, UNKNOWN, Unit};

pub(in crate::format) fn recognizes(first_lines: &[&str]) -> bool {
    let starts =
        |start| first_lines.iter().take(200).any(|line| line.trim_start().starts_with(start));
    starts("events:") && (starts("fn=") || starts("cmd:"))
}

pub(in crate::format) fn read(lines: Lines, event: Option<&str>) -> Result<Imported, ReadError> {
    let mut reader = Reader { wanted: event, positions: vec![0], ..Reader::default() };
    lines.each(|line| reader.line(line.trim()))?;
    let column = reader
        .column
        .ok_or_else(|| ReadError::no_such_event(event.unwrap_or_default(), &reader.events))?;
    let shortfall = reader.check_sums().map_err(ReadError::new)?;
    let Reader { mut profile, graph, events, period, .. } = reader;
    profile.meta.exact = period.is_none();
    profile.meta.unit = match events[column].as_str() {
        "nanoseconds" => Unit::Nanoseconds,
        "samples" => Unit::Samples,
        name => Unit::Other(name.to_owned()),
    };
    let mut notes: Vec<_> =
        event_note(&events[column], &events).filter(|_| event.is_none()).into_iter().collect();
    notes.extend(shortfall);
    if graph.has_calls() {
        notes.push("callgrind keeps calls, not stacks: self costs are exact, totals and paths are estimated.".to_owned());
    }
    graph.add_stacks(&mut profile, period.unwrap_or(1)).map_err(ReadError::new)?;
    Ok(Imported { profile, after: None, notes })
}

/// Each kind of name is numbered apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Object,
    File,
    Function,
}

#[derive(Default)]
struct Reader<'a> {
    wanted: Option<&'a str>,
    profile: Profile,
    graph: CallGraph,
    events: Vec<String>,
    column: Option<usize>,
    period: Option<u64>,
    /// The numbers that start a cost line, as the last one left them.
    positions: Vec<u64>,
    /// Which of them is the source line.
    line_at: usize,
    names: HashMap<(Kind, u64), StringId>,
    object: StringId,
    file: StringId,
    function: Option<StringId>,
    called_object: Option<StringId>,
    called_function: StringId,
    /// Whether the next cost line is that of a call.
    in_call: bool,
    total: u64,
    /// What the `totals:` lines say, added up over the file's parts.
    totals: Option<u64>,
    /// The same for the `summary:` lines.
    summary: Option<u64>,
    has_command: bool,
    /// Whether it has a line that callgrind's format allows and cachegrind's does not.
    is_callgrind: bool,
    /// Whether callgrind itself wrote it, which always ends a file with `totals:`.
    is_by_callgrind: bool,
}

impl Reader<'_> {
    /// cachegrind's `summary:` is required, and is the sum of the lines. callgrind's is optional and
    /// may count more than they do, and the sum is in its optional `totals:`. Gives a note on that.
    fn check_sums(&self) -> Result<Option<String>, String> {
        let total = self.total;
        let is_cachegrind = self.has_command && !self.is_callgrind;
        let (key, sum) =
            if is_cachegrind { ("summary", self.summary) } else { ("totals", self.totals) };
        match sum {
            Some(sum) if sum != total => {
                return Err(format!(
                    "its lines add up to {total} but its {key} says {sum}, so it is damaged or cut short; copy it again"
                ));
            }
            None if is_cachegrind => {
                return Err(
                    "it has no `summary:` line, so it is cut short; copy it again".to_owned()
                );
            }
            _ if self.in_call => {
                return Err("it ends within a call, so it is cut short; copy it again".to_owned());
            }
            _ => {}
        }
        let shortfall = self.summary.filter(|&summary| summary > total).map(|summary| {
            format!("The file's lines hold {total} of the {summary} in its summary.")
        });
        let doubt = (self.is_by_callgrind && sum.is_none()).then(|| {
            "The file lacks callgrind's closing `totals:` line, so it may be cut short.".to_owned()
        });
        Ok(shortfall.into_iter().chain(doubt).reduce(|one, other| format!("{one} {other}")))
    }

    fn line(&mut self, line: &str) -> Result<(), String> {
        if is_blank_or_comment(line) {
            self.is_callgrind |= line == "# callgrind format";
            return Ok(());
        }
        if line.starts_with(|c: char| c.is_ascii_digit() || "+-*".contains(c)) {
            return self.costs(line);
        }
        let key_length = line.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(0);
        match line.split_at(key_length) {
            (key, rest) if key_length > 0 && rest.starts_with('=') => self.place(key, &rest[1..]),
            (key, rest) if key_length > 0 && rest.starts_with(':') => {
                self.header(line, key, &rest[1..])
            }
            _ => Err(format!("{} is no line of cachegrind or callgrind", excerpt(line))),
        }
    }

    fn header(&mut self, line: &str, key: &str, value: &str) -> Result<(), String> {
        let mut words = value.split_whitespace();
        // cachegrind's summary comes last, and callgrind's comes before the costs.
        self.is_callgrind |= match key {
            "desc" | "cmd" | "events" => false,
            "summary" => self.function.is_none(),
            _ => true,
        };
        match key {
            "cmd" => self.has_command = true,
            "creator" => self.is_by_callgrind = value.trim().starts_with("callgrind-"),
            "events" => {
                self.events = words.map(str::to_owned).collect();
                let wanted = |event: &String| {
                    self.wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(event))
                };
                self.column = self.events.iter().position(wanted);
            }
            "positions" => {
                self.positions = vec![0; words.clone().count()];
                self.line_at = words.position(|word| word == "line").unwrap_or(usize::MAX);
            }
            "totals" | "summary" => {
                let value = self.value(words)?;
                let sum = if key == "totals" { &mut self.totals } else { &mut self.summary };
                let sum = sum.get_or_insert(0);
                *sum = sum.saturating_add(value);
            }
            _ => {
                let period =
                    line.strip_prefix(SAMPLED_MARK).and_then(|period| period.trim().parse().ok());
                self.period = period.filter(|&period| period > 0).or(self.period);
            }
        }
        Ok(())
    }

    fn place(&mut self, key: &str, value: &str) -> Result<(), String> {
        self.is_callgrind |= !matches!(key, "fl" | "fi" | "fe" | "fn");
        match key {
            "ob" => self.object = self.name(Kind::Object, value)?,
            "fl" | "fi" | "fe" => self.file = self.name(Kind::File, value)?,
            "fn" => self.function = Some(self.name(Kind::Function, value)?),
            "cob" => self.called_object = Some(self.name(Kind::Object, value)?),
            "cfn" => self.called_function = self.name(Kind::Function, value)?,
            "cfi" | "cfl" | "jfi" => _ = self.name(Kind::File, value)?,
            "jfn" => _ = self.name(Kind::Function, value)?,
            "calls" => self.in_call = true,
            "jump" | "jcnd" => {}
            _ => return Err(format!("`{key}=` is not known in cachegrind or callgrind")),
        }
        Ok(())
    }

    /// `name`, `(7) name`, which also numbers it, or `(7)`.
    fn name(&mut self, kind: Kind, text: &str) -> Result<StringId, String> {
        let numbered = text.trim().strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (number, name) =
            match numbered.and_then(|(number, name)| Some((number.parse().ok()?, name))) {
                Some((number, "")) => {
                    return self
                        .names
                        .get(&(kind, number))
                        .copied()
                        .ok_or(format!("no name has the number {number}"));
                }
                Some((number, name)) => (Some(number), name.trim()),
                None => (None, text.trim()),
            };
        // callgrind calls the deeper levels of a recursion `fib'2`.
        let level = name
            .rsplit_once('\'')
            .filter(|(_, level)| kind == Kind::Function && level.parse::<u32>().is_ok());
        let name = self.profile.intern_string(match level.map_or(name, |(name, _)| name) {
            NO_NAME | "" if kind == Kind::Function => UNKNOWN,
            NO_NAME => "",
            name => name,
        });
        self.names.extend(number.map(|number| ((kind, number), name)));
        Ok(name)
    }

    fn costs(&mut self, line: &str) -> Result<(), String> {
        let mut words = line.split_whitespace();
        for (position, word) in self.positions.iter_mut().zip(&mut words) {
            *position = match (word.strip_prefix('+'), word.strip_prefix('-')) {
                _ if word == "*" => *position,
                (Some(step), _) => position.wrapping_add(number(step)?),
                (_, Some(step)) => position.wrapping_sub(number(step)?),
                _ => number(word)?,
            };
        }
        let value = self.value(words)?;
        let function = self.function.ok_or("a cost comes before any `fn=` line")?;
        let line =
            self.positions.get(self.line_at).and_then(|&line| line.try_into().ok()).unwrap_or(0);
        let frame = Frame {
            function,
            file: self.file,
            line,
            module: self.module(self.object),
            ..Frame::default()
        };
        if std::mem::take(&mut self.in_call) {
            let object = self.called_object.take().unwrap_or(self.object);
            let callee = (self.called_function, self.module(object));
            self.graph.add_call(frame, callee, value);
        } else {
            self.total = self
                .total
                .checked_add(value)
                .ok_or("the counts add up to more than 64 bits hold")?;
            self.graph.add_own(frame, value);
        }
        Ok(())
    }

    fn module(&mut self, path: StringId) -> ModuleId {
        self.profile.intern_module(Module { path, ..Module::default() })
    }

    /// The chosen event's count. Those that a line leaves off are 0.
    fn value<'a>(&self, words: impl Iterator<Item = &'a str>) -> Result<u64, String> {
        let mut value = 0;
        for (at, word) in words.enumerate() {
            let count = if word == "." { 0 } else { number(word)? };
            if at >= self.events.len() {
                return Err("the line has more counts than `events:` names".to_owned());
            }
            value = if Some(at) == self.column { count } else { value };
        }
        Ok(value)
    }
}

fn number(word: &str) -> Result<u64, String> {
    if word.starts_with('-') {
        return Err(format!(
            "the count {} is negative, as in cg_diff's output; give the two profiles to `profctl diff`",
            excerpt(word)
        ));
    }
    let parsed = word.strip_prefix("0x").map_or(word.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.map_err(|_| format!("{} is not a whole number", excerpt(word)))
}
