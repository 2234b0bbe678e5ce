//! Steps through the outermost fields of a pprof message without decoding them.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::format::ReadError;

pub(super) const SAMPLE: u32 = 2;
pub(super) const LOCATION: u32 = 4;
pub(super) const FUNCTION: u32 = 5;
pub(super) const STRING: u32 = 6;
/// The fields that hold messages and strings; the others hold numbers.
const TABLES: [u32; 7] = [1, SAMPLE, 3, LOCATION, FUNCTION, STRING, 11];
const COMMENTS: u32 = 13;

pub(super) struct Field<'a> {
    pub(super) number: u32,
    /// The field with its key and length.
    pub(super) whole: &'a [u8],
    pub(super) payload: &'a [u8],
}

#[derive(PartialEq)]
pub(super) enum Broken {
    CutShort,
    NotPprof,
}

pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, Broken>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = std::mem::take(&mut self.0);
        (!bytes.is_empty()).then(|| {
            let field = first_field(bytes)?;
            self.0 = &bytes[field.whole.len()..];
            Ok(field)
        })
    }
}

fn first_field(bytes: &[u8]) -> Result<Field<'_>, Broken> {
    let mut rest = bytes;
    let (number, wire_type) = decode_key(&mut rest).map_err(|_| Broken::NotPprof)?;
    let head = decode_varint(&mut rest).map_err(|_| Broken::CutShort)?;
    let length = match wire_type {
        WireType::Varint if !TABLES.contains(&number) => 0,
        WireType::LengthDelimited if TABLES.contains(&number) || number >= COMMENTS => head,
        _ => return Err(Broken::NotPprof),
    };
    let payload = usize::try_from(length)
        .ok()
        .and_then(|length| rest.get(..length))
        .ok_or(Broken::CutShort)?;
    Ok(Field { number, whole: &bytes[..bytes.len() - rest.len() + payload.len()], payload })
}

/// pprof has no magic number. But text neither parses as its fields nor has its small numbers.
pub(in crate::format) fn recognizes(head: &[u8]) -> bool {
    head.iter().any(|&byte| byte < b'\t')
        && Fields(head).next().is_some_and(|first| first.is_ok())
        && Fields(head).all(|field| field.err() != Some(Broken::NotPprof))
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("its pprof data is damaged: {cause}; copy or record it again"))
}
