//! The pieces of JSON text.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::fast_copy::{FixedText, push_unless};
use super::fault::{Cause, Result};

#[inline]
pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Cause::NotUtf8.into())
}

/// Whether a byte needs an escape, or is not ASCII.
#[inline(always)]
fn is_special(byte: u8) -> bool {
    (byte.cast_signed() < 0x20) | (byte == b'"') | (byte == b'\\')
}

pub(super) fn push_string(out: &mut Vec<u8>, text: &[u8]) -> Result {
    // With no early exit, the compiler checks many bytes at once.
    if text.iter().fold(false, |found, byte| found | is_special(*byte)) {
        return push_escaped(out, text);
    }
    push_plain(out, text);
    Ok(())
}

/// As [`push_string`], for the first `length` bytes of `input`.
#[inline(always)]
pub(super) fn push_string_at_start(out: &mut Vec<u8>, input: &[u8], length: usize) -> Result {
    let start = out.len();
    out.push(b'"');
    if push_unless(out, input, length, is_special) {
        out.push(b'"');
        return Ok(());
    }
    out.truncate(start);
    push_string(out, &input[..length])
}

/// A name in quotes, and a colon.
pub(super) fn key(name: &str) -> FixedText {
    format!("{}:", serde_json::Value::from(name)).into()
}

fn push_escaped(out: &mut Vec<u8>, text: &[u8]) -> Result {
    const PIECE_BYTES: usize = 64 << 10;
    // The library reserves six bytes for each that it is given, so long text goes in pieces.
    let (mut rest, mut joint) = (utf8(text)?, None);
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        json_escape_simd::escape_into(piece, out);
        // Each piece is written in quotes of its own.
        if let Some(joint) = joint {
            out.drain(joint - 1..=joint);
        }
        joint = Some(out.len());
    }
    Ok(())
}

/// For ASCII that needs no escapes.
#[inline]
pub(super) fn push_plain(out: &mut Vec<u8>, text: &[u8]) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}

#[inline]
pub(super) fn push_digits(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

#[inline]
pub(super) fn push_bool(out: &mut Vec<u8>, value: bool) {
    out.extend_from_slice(if value { b"true" } else { b"false" });
}

/// The shortest text that reads back as the number, with BigQuery's and protobuf's names for the rest.
pub(super) fn float_text<F: zmij::Float + Into<f64> + Copy>(
    buffer: &mut zmij::Buffer,
    number: F,
) -> &str {
    match number.into() {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        wide if wide.is_nan() => "NaN",
        _ => buffer.format_finite(number),
    }
}

#[inline]
pub(super) fn push_float<F: zmij::Float + Into<f64> + Copy>(out: &mut Vec<u8>, number: F) {
    let mut buffer = zmij::Buffer::new();
    let text = float_text(&mut buffer, number).as_bytes();
    if number.into().is_finite() { out.extend_from_slice(text) } else { push_plain(out, text) }
}

pub(super) fn push_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len() + 1;
    out.resize(start + bytes.len().div_ceil(3) * 4 + 1, b'"');
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("there is room for it");
}

/// Closes an object or an array, each of whose members was followed by a comma.
#[inline]
pub(super) fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

/// The text as exactly one JSON value on one line, so that it can add no key and no row.
pub(super) fn one_value(text: &[u8]) -> Result<Vec<u8>> {
    serde_json::from_str::<Checked>(utf8(text)?)
        .map_err(|_| Cause::Invalid("JSON text of up to 127 levels"))?;
    // In valid JSON, a line break can only be white space between tokens.
    Ok(text
        .trim_ascii()
        .iter()
        .map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte })
        .collect())
}

/// Unlike `IgnoredAny`, this makes serde_json check escapes, the range of numbers, and depth.
struct Checked;

impl<'de> Deserialize<'de> for Checked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?))*) => {
        $(fn $method<E>(self $(, _: $value)?) -> std::result::Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Checked {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        IgnoredAny.expecting(f)
    }

    accept!(visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> std::result::Result<Self, A::Error> {
        while members.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}
