//! The numbers in HotSpot's compressed tables: one to five bytes, the last of them a low one.

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Plain,
    /// From JDK 20 on, each byte is one more than its value.
    WithoutZeros,
}

pub(super) struct Stream<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) encoding: Encoding,
}

impl Stream<'_> {
    pub(super) fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub(super) fn unsigned(&mut self) -> Option<u32> {
        const FIRST_HIGH: u8 = 192;
        let bias = u8::from(matches!(self.encoding, Encoding::WithoutZeros));
        let mut sum = 0_u32;
        for shift in [0, 6, 12, 18, 24] {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(bias)?) << shift);
            if byte < FIRST_HIGH {
                break;
            }
        }
        Some(sum)
    }

    pub(super) fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i32 ^ -((zigzag & 1) as i32))
    }
}

#[test]
fn numbers_go_on_through_high_bytes() {
    let read = |bytes, encoding| Stream { bytes, encoding }.unsigned();
    assert_eq!(read(&[191], Encoding::Plain), Some(191));
    assert_eq!(read(&[232, 12], Encoding::Plain), Some(1000));
    assert_eq!(read(&[191], Encoding::WithoutZeros), Some(190));
    assert_eq!(read(&[233, 13], Encoding::WithoutZeros), Some(1000));
    assert_eq!(read(&[233], Encoding::WithoutZeros), None);
    assert_eq!(read(&[0], Encoding::WithoutZeros), None);
}
