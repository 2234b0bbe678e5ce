//! The line that starts a sample. `perf script -F` can leave out any of its fields:
//!
//! ```text
//! comm pid/tid [cpu] misc time-of-day time: period event: ... address symbol (binary)
//! ```
//!
//! A thread's name can hold anything, so fields are found from the time or the event outward.
//! Bare numbers are told apart by the width to which perf pads them.

use super::frame::FrameLine;

const ID_WIDTH: usize = 5;
const PERIOD_WIDTH: usize = 10;
const ADDRESS_WIDTH: usize = 16;
/// A thread's name ends within so many columns.
const COMM_WIDTH: usize = 16;
/// Words that end in a colon, as an event does, and start other fields.
const NOT_EVENTS: [&str; 4] = ["ilen:", "insn:", "IPC:", "bytes:"];

#[derive(Clone, Copy)]
struct Word<'a> {
    text: &'a str,
    start: usize,
    /// The word's width with its padding, but not the space that ends the word before it.
    width: usize,
}

impl Word<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    fn is_number(&self) -> bool {
        is_digits(self.text)
    }

    fn is_hex(&self) -> bool {
        self.text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }

    /// A padded name such as `dd` is hexadecimal too, but ends sooner.
    fn is_address(&self) -> bool {
        self.width >= ADDRESS_WIDTH && self.end() > COMM_WIDTH && self.is_hex()
    }

    fn is_id(&self) -> bool {
        self.text.splitn(2, '/').all(|id| is_digits(id.strip_prefix('-').unwrap_or(id)))
    }

    fn is_cpu(&self) -> bool {
        let number = self.text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        number.is_some_and(|number| is_digits(number.trim_start_matches('-')))
    }

    fn is_misc(&self) -> bool {
        self.text.len() <= 3 && self.text.chars().all(|letter| "KUHGgMESp".contains(letter))
    }

    /// How many decimals it has, if it is a time.
    fn decimals(&self) -> Option<usize> {
        let (seconds, fraction) = self.text.strip_suffix(':')?.split_once('.')?;
        (is_digits(seconds) && is_digits(fraction)).then_some(fraction.len())
    }

    fn is_event(&self) -> bool {
        self.text.ends_with(':')
            && self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && !NOT_EVENTS.contains(&self.text)
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn words(line: &str) -> Vec<Word<'_>> {
    let (mut words, mut start, mut field_start) = (Vec::new(), 0, 0);
    for text in line.split([' ', '\t']) {
        let end = start + text.len();
        if !text.is_empty() {
            words.push(Word { text, start, width: end - field_start });
            field_start = end + 1;
        }
        start = end + 1;
    }
    words
}

#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) comm: &'a str,
    /// `tid`, or `pid/tid`.
    pub(super) id: Option<&'a str>,
    /// In seconds.
    pub(super) time: Option<f64>,
    pub(super) period: Option<&'a str>,
    pub(super) event: Option<&'a str>,
    /// All there is of the stack when perf recorded no call chains.
    pub(super) frame: Option<FrameLine<'a>>,
}

impl<'a> Header<'a> {
    /// Takes any line for a header. Unless `has_id`, a number that ends a name is part of it.
    pub(super) fn parse(line: &'a str, has_id: bool) -> Self {
        let words = words(line);
        let mut header = Self::default();
        let first_address = words.iter().position(Word::is_address).unwrap_or(words.len());
        let (mut left, mut right) = words.split_at(first_address);
        if let Some(at) = find_time(left) {
            header.time = left[at].text.trim_end_matches(':').parse().ok();
            left = &words[..at];
            right = &words[at + 1..];
            if let [period, rest @ ..] = right
                && period.is_number()
                && rest.first().map_or(!period.is_address(), |it| it.is_event() || it.is_hex())
            {
                header.period = Some(period.text);
                right = rest;
            }
            if let [event, rest @ ..] = right
                && event.is_event()
            {
                header.event = event.text.strip_suffix(':');
                right = rest;
            }
        } else {
            if let Some(at) = find_event(left) {
                header.event = left[at].text.strip_suffix(':');
                left = &words[..at];
                right = &words[at + 1..];
            }
            // A name that is padded to its width can be a number too.
            let is_period = |word: &Word| {
                word.is_number() && word.width >= PERIOD_WIDTH && word.width != COMM_WIDTH
            };
            header.period = take_last(&mut left, is_period);
        }
        header.frame = own_frame(line, right);

        let is_time_of_day = |word: &Word| word.text.len() > 14 && word.text.as_bytes()[2] == b':';
        if take_last(&mut left, is_time_of_day).is_some() {
            take_last(&mut left, |_date| true);
        }
        if let [.., before, last] = left
            && last.is_misc()
            && (before.is_cpu() || before.is_id() || last.start > COMM_WIDTH)
        {
            left = &left[..left.len() - 1];
        }
        take_last(&mut left, Word::is_cpu);
        let is_anchored = header.time.is_some() || header.event.is_some();
        header.id = take_last(&mut left, |word| {
            has_id && word.is_id() && (is_anchored || word.width >= ID_WIDTH)
        });
        header.comm = left.last().map_or("", |last| line[..last.end()].trim_start());
        header
    }

    /// Whether it has a field that no other kind of line has.
    pub(super) fn is_certain(&self) -> bool {
        self.time.is_some() || self.event.is_some()
    }
}

fn take_last<'a>(words: &mut &[Word<'a>], is_it: impl Fn(&Word<'a>) -> bool) -> Option<&'a str> {
    let (last, rest) = words.split_last().filter(|(last, _)| is_it(last))?;
    *words = rest;
    Some(last.text)
}

/// perf prints six or nine decimals. Fewer are a time only where they follow an ID or a CPU.
fn find_time(words: &[Word]) -> Option<usize> {
    let follows_id = |[before, word]: &[Word; 2]| {
        word.decimals().is_some() && (before.is_id() || before.is_cpu())
    };
    let exact = words.iter().position(|word| word.decimals() >= Some(6));
    exact.or_else(|| Some(words.array_windows().position(follows_id)? + 1))
}

/// The first word like an event that cannot be part of the thread's name.
fn find_event(words: &[Word]) -> Option<usize> {
    (0..words.len()).find(|&at| {
        let follows_id = at > 0 && words[at - 1].is_id();
        words[at].is_event()
            && (words[at].end() > COMM_WIDTH || follows_id || at + 1 == words.len())
    })
}

/// Of the padded addresses, the instruction's comes after that of the data, and has a symbol.
fn own_frame<'a>(line: &'a str, words: &[Word]) -> Option<FrameLine<'a>> {
    let has_symbol = |[word, next]: &[Word; 2]| word.is_address() && !next.is_address();
    let is_unpadded = words.first().is_some_and(Word::is_hex) && line.ends_with(')');
    let at = words
        .array_windows()
        .rposition(has_symbol)
        .or_else(|| words.iter().rposition(Word::is_address))
        .or(is_unpadded.then_some(0))?;
    FrameLine::parse_in_header(&line[words[at].start..])
}
