//! Looks at an encoded message field by field, without decoding it.

use prost::DecodeError;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

pub(super) struct Part<'a> {
    pub number: u32,
    /// The field with its key.
    pub whole: &'a [u8],
    /// The content of a field that has a length.
    pub content: Option<&'a [u8]>,
}

/// Ends after the first error.
pub(super) fn parts(mut bytes: &[u8]) -> impl Iterator<Item = Result<Part<'_>, DecodeError>> {
    std::iter::from_fn(move || {
        let start = std::mem::take(&mut bytes);
        if start.is_empty() {
            return None;
        }
        Some(first_part(start).inspect(|part| bytes = &start[part.whole.len()..]))
    })
}

fn first_part(bytes: &[u8]) -> Result<Part<'_>, DecodeError> {
    let mut rest = bytes;
    let (number, wire_type) = decode_key(&mut rest)?;
    let mut value = rest;
    skip_field(wire_type, number, &mut rest, DecodeContext::default())?;
    let mut content = None;
    if wire_type == WireType::LengthDelimited {
        decode_varint(&mut value)?;
        content = Some(&value[..value.len() - rest.len()]);
    }
    Ok(Part { number, whole: &bytes[..bytes.len() - rest.len()], content })
}

/// The contents of each field with this number.
pub(super) fn contents(bytes: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
    parts(bytes).flatten().filter(move |part| part.number == number).filter_map(|part| part.content)
}

/// At least as many as the messages and strings that decoding would allocate. It stops past `most`.
pub(super) fn count_parts(bytes: &[u8], most: usize) -> usize {
    let (mut count, mut pending) = (0, vec![bytes]);
    while let Some(bytes) = pending.pop() {
        for content in parts(bytes).flatten().filter_map(|part| part.content) {
            count += 1;
            if count > most {
                return count;
            }
            pending.push(content);
        }
    }
    count
}
