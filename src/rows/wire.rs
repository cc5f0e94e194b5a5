//! Writes the pieces of protobuf's wire format, where a length is known only afterwards.

use prost::encoding::{encode_varint, encoded_len_varint};

use super::types::{Field, WireType};

#[inline]
pub(super) fn push_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
pub(super) fn push_tag(out: &mut Vec<u8>, number: u32, wire_type: WireType) {
    push_varint(out, u64::from(number) << 3 | wire_type as u64);
}

/// Leaves one byte for a length, which is enough for most. Returns where the bytes after it start.
#[inline]
pub(super) fn start_length(out: &mut Vec<u8>) -> usize {
    out.push(0);
    out.len()
}

#[inline]
pub(super) fn end_length(out: &mut Vec<u8>, start: usize) {
    let (end, length) = (out.len(), (out.len() - start) as u64);
    if length < 0x80 {
        out[start - 1] = length as u8;
        return;
    }
    let further_bytes = encoded_len_varint(length) - 1;
    out.resize(end + further_bytes, 0);
    out.copy_within(start..end, start + further_bytes);
    encode_varint(length, &mut &mut out[start - 1..]);
}

/// Goes between a field's tag and its value. Returns what [`end_value`] needs.
#[inline]
pub(super) fn start_value(out: &mut Vec<u8>, field: &Field) -> usize {
    if field.wire_type == WireType::Length { start_length(out) } else { out.len() }
}

#[inline]
pub(super) fn end_value(out: &mut Vec<u8>, field: &Field, start: usize) {
    match field.wire_type {
        WireType::Length => end_length(out, start),
        WireType::StartGroup => push_tag(out, field.number, WireType::EndGroup),
        _ => {}
    }
}
