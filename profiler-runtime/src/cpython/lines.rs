//! Decodes the three formats in which code objects have kept their lines.

use crate::function::Lines;

/// By the offset of an instruction, in bytes. Instructions without a line get the last one.
pub(super) fn decode(minor: u8, first_line: u32, table: &[u8]) -> Lines {
    let mut entries = vec![(0, first_line)];
    let (mut offset, mut line) = (0_u32, first_line);
    let mut rest = table.iter().copied();
    // Each step gives the bytes of code before a change of line, the change, and the bytes after.
    let mut next = || match minor {
        9 => Some((rest.next()?, i32::from(rest.next()? as i8), 0)),
        10 => {
            let (len, change) = (rest.next()?, rest.next()? as i8);
            Some((0, if change == i8::MIN { 0 } else { change.into() }, len))
        }
        _ => location(&mut rest).map(|(change, len)| (0, change, len)),
    };
    while let Some((before, change, after)) = next() {
        offset = offset.saturating_add(before.into());
        line = line.saturating_add_signed(change);
        entries.push((offset, line));
        offset = offset.saturating_add(after.into());
    }
    Lines::new(entries)
}

/// One entry of the format of 3.11: its change of line, and how many bytes it covers.
fn location(bytes: &mut impl Iterator<Item = u8>) -> Option<(i32, u8)> {
    // Only the first byte of an entry has its top bit set, so the columns need no decoding.
    let first = bytes.find(|byte| byte & 0x80 != 0)?;
    let change = match first >> 3 & 15 {
        kind @ 10..=12 => i32::from(kind) - 10,
        13 | 14 => signed(bytes)?,
        _ => 0,
    };
    Some((change, 2 * ((first & 7) + 1)))
}

/// Six bits a byte from the lowest, and the sign in the lowest of all.
fn signed(bytes: &mut impl Iterator<Item = u8>) -> Option<i32> {
    let mut value = 0_u32;
    for shift in (0..32).step_by(6) {
        let byte = bytes.next()?;
        value |= u32::from(byte & 63) << shift;
        if byte & 64 == 0 {
            let size = (value >> 1) as i32;
            return Some(if value & 1 == 0 { size } else { -size });
        }
    }
    None
}
