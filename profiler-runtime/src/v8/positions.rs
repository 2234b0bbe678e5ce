//! Decodes the tables that lead from an instruction to a bytecode, and from either to the source.

/// A place in a script, as V8 packs it into a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position(pub(super) u64);

impl Position {
    /// In characters from the script's start.
    pub(super) fn offset(self) -> Option<u32> {
        let is_in_script = self.0 & 1 == 0;
        ((self.0 >> 1) as u32 & 0x3fff_ffff).checked_sub(1).filter(|_| is_in_script)
    }

    /// The number of the inlined call that it lies in.
    pub(super) fn inlining(self) -> Option<usize> {
        ((self.0 >> 31) as usize & 0xffff).checked_sub(1)
    }
}

/// Seven bits a byte, from the lowest.
fn unsigned(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

/// The position that holds from each offset on. That of the function's entry has the offset 0.
pub(super) fn entries(mut table: &[u8], has_flags: bool) -> impl Iterator<Item = (u32, Position)> {
    let (mut offset, mut position) = (-1_i64, 0_u64);
    std::iter::from_fn(move || {
        // The flags, or the sign, say whether a statement starts there.
        let step = unsigned(&mut table)? >> if has_flags { 2 } else { 1 };
        let zigzag = unsigned(&mut table)?;
        offset = offset.checked_add(step as i64)?;
        position = position.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
        Some((u32::try_from(offset.max(0)).ok()?, Position(position)))
    })
}

/// The offset of the bytecode that baseline code runs at `pc`, an offset too. Its table has the
/// length of the prologue, and then that of the instructions for each bytecode.
pub(super) fn bytecode_at(
    mut table: &[u8],
    bytecodes: &[u8],
    sizes: &[u8],
    pc: u64,
) -> Option<u32> {
    let size = |scale: usize, bytecode: u8| {
        let of_scale = sizes.chunks((sizes.len() / 3).max(1)).nth(scale)?;
        of_scale.get(usize::from(bytecode)).map(|&size| usize::from(size))
    };
    let (mut end, mut offset) = (unsigned(&mut table)?, 0);
    loop {
        end = end.checked_add(unsigned(&mut table)?)?;
        if pc < end {
            return u32::try_from(offset).ok();
        }
        // The first four bytecodes widen the operands of the next.
        offset += match *bytecodes.get(offset..)? {
            [prefix @ 0..4, next, ..] => 1 + size(1 + usize::from(prefix & 1), next)?,
            [bytecode, ..] => size(0, bytecode)?,
            [] => return None,
        };
    }
}

#[test]
fn both_encodings_of_one_function_give_its_positions() {
    // As Node 24 and Node 26 have them for a function whose parameters open at character 88.
    let old = [0x01, 0xe4, 0x02, 0x03, 0x00, 0x10, 0x2c, 0x05, 0x00, 0x04, 0x38];
    let new = [0x02, 0xe4, 0x02, 0x06, 0x00, 0x23, 0x2c, 0x0a, 0x00, 0x0b, 0x38];
    for (table, has_flags) in [(old, false), (new, true)] {
        let found: Vec<_> =
            entries(&table, has_flags).map(|(at, it)| (at, it.offset().unwrap())).collect();
        assert_eq!(found, [(0, 88), (0, 88), (8, 99), (10, 99), (12, 113)]);
    }
}
