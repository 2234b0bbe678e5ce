//! Reads the text formats a line at a time.

use std::io::{BufRead, Read};

use super::ReadError;
use super::limits::LONGEST_LINE;

pub(super) struct Lines<'a> {
    pub(super) input: &'a mut dyn BufRead,
    /// The byte that ends a line.
    pub(super) end: u8,
}

impl Lines<'_> {
    /// Hands over each line without its end, and puts the line's number to an error.
    pub(super) fn each(
        self,
        mut take: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        self.each_with_end(|line, _| take(line))
    }

    /// Also says whether the line had its end, which only the last can lack.
    pub(super) fn each_with_end(
        self,
        mut take: impl FnMut(&str, bool) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            match (&mut *self.input).take(LONGEST_LINE + 1).read_until(self.end, &mut line)? as u64
            {
                0 => break,
                1..=LONGEST_LINE => {}
                _ => return Err(ReadError::at(number, "the line is over the limit of 16 MiB")),
            }
            let bytes = line.trim_ascii_end();
            // The strict check is several times as fast as the lossy one.
            let text =
                str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
            take(text.trim_start_matches('\u{feff}'), line.last() == Some(&self.end))
                .map_err(|cause| ReadError::at(number, cause))?;
        }
        Ok(())
    }
}

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().bytes().next(), None | Some(b'#'))
}
