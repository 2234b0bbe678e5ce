//! Reads callgrind's format, of which cachegrind's is the part without calls.

use foldhash::HashMap;

use super::calls::CallGraph;
use super::words::{NO_NAME, SAMPLED_MARK, TYPE_MARK, type_of_event};
use crate::format::error::excerpt;
use crate::format::lines::{Lines, is_blank_or_comment};
use crate::format::{ImportNote, Imported, ReadError};
use crate::{
    Frame, Function, FunctionKind, Measure, Module, ModuleId, Profile, SampleType, StringId,
    UNKNOWN,
};

const MOST_EVENTS: usize = 256;

pub(in crate::format) fn recognizes(first_lines: &[&str]) -> bool {
    let starts =
        |start| first_lines.iter().take(200).any(|line| line.trim_start().starts_with(start));
    starts("events:") && (starts("fn=") || starts("cmd:"))
}

pub(in crate::format) fn read(lines: Lines, event: Option<&str>) -> Result<Imported, ReadError> {
    let mut reader = Reader { positions: vec![0], ..Reader::default() };
    lines.each(|line| reader.line(line.trim()))?;
    let names: Vec<_> = reader.events.iter().map(|event| event.name.clone()).collect();
    let shown = names
        .iter()
        .position(|name| event.is_none_or(|wanted| wanted.eq_ignore_ascii_case(name)))
        .ok_or_else(|| ReadError::no_such_event(event.unwrap_or_default(), &names))?;
    let choice = ImportNote::default_event(&names[shown], &names).filter(|_| event.is_none());
    let mut notes = Vec::from_iter(choice);
    notes.extend(reader.check_sums(&reader.events[shown]).map_err(ReadError::new)?);
    let Reader { mut profile, mut events, period, sample_type, .. } = reader;
    if events[shown].graph.has_calls() {
        notes.push(ImportNote::EstimatedStacks);
    }
    events[..=shown].rotate_right(1);
    let sample_type = sample_type.filter(|_| events.len() == 1);
    for (at, event) in events.into_iter().enumerate() {
        let sample_type = sample_type.clone().unwrap_or_else(|| type_of_event(&event.name));
        let measure = Measure { exact: period.is_none(), ..sample_type.into() };
        if at == 0 {
            profile.series_mut().measure = measure.clone();
        }
        let series = profile.intern_series(measure);
        event
            .graph
            .add_stacks(&mut profile, series, period.unwrap_or(1))
            .map_err(ReadError::new)?;
    }
    Ok(Imported { profile, after: None, notes })
}

#[derive(Default)]
struct EventCosts {
    name: String,
    graph: CallGraph,
    /// The sum of the lines.
    total: u64,
    /// What the `totals:` lines say, added up over the file's parts.
    totals: Option<u64>,
    /// What the `summary:` lines say, added up likewise.
    summary: Option<u64>,
}

/// Each kind of name is numbered apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Object,
    File,
    Function,
}

#[derive(Default)]
struct Reader {
    profile: Profile,
    events: Vec<EventCosts>,
    /// For each count of a line, its event.
    columns: Vec<usize>,
    /// The type that a file of ours declares.
    sample_type: Option<SampleType>,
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
    has_command: bool,
    /// Whether the file has a line that callgrind's format allows and cachegrind's does not.
    is_callgrind: bool,
    /// Whether callgrind itself wrote it, which always ends a file with `totals:`.
    is_by_callgrind: bool,
}

impl Reader {
    /// cachegrind's `summary:` is required, and is the sum of the lines. callgrind's is optional and
    /// may count more than they do, and the sum is in its optional `totals:`. Gives notes on that.
    fn check_sums(&self, event: &EventCosts) -> Result<Vec<ImportNote>, String> {
        let total = event.total;
        let is_cachegrind = self.has_command && !self.is_callgrind;
        let (key, sum) =
            if is_cachegrind { ("summary", event.summary) } else { ("totals", event.totals) };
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
        let mut notes = Vec::new();
        if let Some(summary) = event.summary.filter(|&summary| summary > total) {
            notes.push(ImportNote::BelowSummary { total, summary });
        }
        if self.is_by_callgrind && sum.is_none() {
            notes.push(ImportNote::NoTotals);
        }
        Ok(notes)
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
            (key, rest) if key_length > 0 && rest.starts_with('=') => {
                self.set_position(key, &rest[1..])
            }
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
                self.columns = words.map(|name| self.event(name)).collect::<Result<_, _>>()?
            }
            "positions" => {
                self.positions = vec![0; words.clone().count()];
                self.line_at = words.position(|word| word == "line").unwrap_or(usize::MAX);
            }
            "totals" | "summary" => {
                for (event, value) in self.counts(words)? {
                    let event = &mut self.events[event];
                    let sum = if key == "totals" { &mut event.totals } else { &mut event.summary };
                    *sum = Some(sum.unwrap_or(0).saturating_add(value));
                }
            }
            _ => {
                let period =
                    line.strip_prefix(SAMPLED_MARK).and_then(|period| period.trim().parse().ok());
                self.period = period.filter(|&period| period > 0).or(self.period);
                if let Some(json) = line.strip_prefix(TYPE_MARK) {
                    self.sample_type = serde_json::from_str(json).ok();
                }
            }
        }
        Ok(())
    }

    fn event(&mut self, name: &str) -> Result<usize, String> {
        if let Some(at) = self.events.iter().position(|event| event.name == name) {
            return Ok(at);
        }
        if self.events.len() == MOST_EVENTS {
            return Err(format!("it is over the limit of {MOST_EVENTS} events"));
        }
        self.events.push(EventCosts { name: name.to_owned(), ..EventCosts::default() });
        Ok(self.events.len() - 1)
    }

    fn set_position(&mut self, key: &str, value: &str) -> Result<(), String> {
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
        if let Some(number) = number {
            self.names.insert((kind, number), name);
        }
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
        let counts = self.counts(words)?;
        let name = self.function.ok_or("a cost comes before any `fn=` line")?;
        let line =
            self.positions.get(self.line_at).and_then(|&line| line.try_into().ok()).unwrap_or(0);
        let module = self.module(self.object);
        let kind = FunctionKind::from_name(self.profile.string(name), "");
        let function = Function { name, file: self.file, module, kind, ..Function::default() };
        let function = self.profile.intern_function(function);
        let frame = self.profile.intern_frame(Frame { function, line, ..Frame::default() });
        if std::mem::take(&mut self.in_call) {
            let object = self.called_object.take().unwrap_or(self.object);
            let callee = (self.called_function, self.module(object));
            for (event, value) in counts {
                self.events[event].graph.add_call((name, module), frame, callee, value);
            }
            return Ok(());
        }
        for (event, value) in counts {
            let event = &mut self.events[event];
            let total = event.total.checked_add(value);
            event.total = total.ok_or("the counts add up to more than 64 bits hold")?;
            event.graph.add_own((name, module), frame, value);
        }
        Ok(())
    }

    fn module(&mut self, path: StringId) -> ModuleId {
        self.profile.intern_module(Module { path, ..Module::default() })
    }

    /// Each event with its count. Those that a line leaves off are 0.
    fn counts<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
    ) -> Result<Vec<(usize, u64)>, String> {
        let mut counts: Vec<_> = self.columns.iter().map(|&event| (event, 0)).collect();
        for (at, word) in words.enumerate() {
            let value = if word == "." { 0 } else { number(word)? };
            let (_, count) =
                counts.get_mut(at).ok_or("the line has more counts than `events:` names")?;
            *count = value;
        }
        Ok(counts)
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
