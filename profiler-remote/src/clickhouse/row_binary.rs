//! ClickHouse's RowBinary format.

/// A value that a row can hold. The Rust type must have the width of the column's.
pub(super) trait Put {
    fn put(&self, row: &mut Vec<u8>);
}

/// A value that an answer can hold. None if the bytes end too soon.
pub(super) trait Take: Sized {
    fn take(bytes: &mut &[u8]) -> Option<Self>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Put for $number {
            fn put(&self, row: &mut Vec<u8>) {
                row.extend(self.to_le_bytes());
            }
        }

        impl Take for $number {
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                let (number, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*number))
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, i64);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Put, $($rest: Put),*> Put for ($first, $($rest),*) {
            #[allow(non_snake_case, reason = "the values are named after their types")]
            fn put(&self, row: &mut Vec<u8>) {
                let ($first, $($rest),*) = self;
                $first.put(row);
                $($rest.put(row);)*
            }
        }

        impl<$first: Take, $($rest: Take),*> Take for ($first, $($rest),*) {
            fn take(bytes: &mut &[u8]) -> Option<Self> {
                Some(($first::take(bytes)?, $($rest::take(bytes)?),*))
            }
        }

        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);

impl Put for &str {
    fn put(&self, row: &mut Vec<u8>) {
        put_length(self.len(), row);
        row.extend(self.as_bytes());
    }
}

impl Put for String {
    fn put(&self, row: &mut Vec<u8>) {
        self.as_str().put(row);
    }
}

impl<T: Put> Put for Vec<T> {
    fn put(&self, row: &mut Vec<u8>) {
        put_length(self.len(), row);
        self.iter().for_each(|item| item.put(row));
    }
}

impl Take for String {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let length = take_length(bytes)?;
        Some(String::from_utf8_lossy(bytes.split_off(..length)?).into_owned())
    }
}

impl<T: Take> Take for Vec<T> {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        (0..take_length(bytes)?).map(|_| T::take(bytes)).collect()
    }
}

/// A length is in LEB128, as in protocol buffers.
fn put_length(length: usize, row: &mut Vec<u8>) {
    // A vector always has room.
    let _ = prost::encode_length_delimiter(length, row);
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    prost::decode_length_delimiter(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    type Row = (u16, String, Vec<u64>, i64);

    #[test]
    fn a_row_has_the_bytes_that_clickhouse_gives_it_and_no_part_of_it_is_a_row() {
        // SELECT toUInt16(258), 'né', [toUInt64(7)], toInt64(-2) FORMAT RowBinary
        let bytes = b"\x02\x01\x03n\xc3\xa9\x01\x07\0\0\0\0\0\0\0\xfe\xff\xff\xff\xff\xff\xff\xff";
        let mut row = Vec::new();
        (258u16, "né", vec![7u64], -2i64).put(&mut row);
        assert_eq!(row, bytes);
        assert_eq!(Row::take(&mut &bytes[..]), Some((258, "né".to_owned(), vec![7], -2)));
        assert!((0..bytes.len()).all(|end| Row::take(&mut &bytes[..end]).is_none()));
        assert_eq!(Vec::<u64>::take(&mut &b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f"[..]), None);
    }
}
