//! Reads the pieces of protobuf's wire format.

use super::fault::{Cause, Result};
use super::limits::MAX_DEPTH;
use super::types::WireType;

const CUT_SHORT: Cause = Cause::Malformed("a value runs past the end of its message");

/// A value as the wire has it: a number, or else where its bytes are in the input.
#[derive(Clone, Copy, Default)]
pub(super) struct Bits(pub u64);

impl Bits {
    /// The limit on a message's size keeps both within 32 bits.
    pub fn of_span(start: usize, length: usize) -> Self {
        Self(start as u64 | (length as u64) << 32)
    }

    pub fn as_i32(self) -> i32 {
        (self.0 as u32).cast_signed()
    }

    #[inline]
    pub fn span(self) -> std::ops::Range<usize> {
        let start = self.0 as u32 as usize;
        start..start + (self.0 >> 32) as usize
    }
}

pub(super) struct Cursor<'a> {
    /// The input, as far as the end of what is being read.
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn over(input: &'a [u8], bits: Bits) -> Self {
        let span = bits.span();
        Self { bytes: &input[..span.end], at: span.start }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.at >= self.bytes.len()
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64> {
        match self.bytes.get(self.at) {
            Some(&byte) if byte < 0x80 => {
                self.at += 1;
                Ok(byte.into())
            }
            _ => self.long_varint(),
        }
    }

    /// prost's own is a call into another crate, which takes a tenth of a small message's time.
    #[inline(always)]
    fn long_varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for (index, &byte) in self.bytes[self.at..].iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            // The tenth byte has room for only one bit.
            if byte < 0x80 && (index < 9 || byte < 2) {
                self.at += index + 1;
                return Ok(value);
            }
        }
        Err(Cause::Malformed("a varint is cut short or too long").into())
    }

    /// A field's number and wire type.
    #[inline(always)]
    pub fn tag(&mut self) -> Result<(u32, WireType)> {
        let tag = self.varint()?;
        let wire_type = match tag & 7 {
            0 => WireType::Varint,
            1 => WireType::Fixed64,
            2 => WireType::Length,
            3 => WireType::StartGroup,
            4 => WireType::EndGroup,
            5 => WireType::Fixed32,
            _ => return Err(Cause::Malformed("a tag has no valid wire type").into()),
        };
        match u32::try_from(tag) {
            Ok(tag @ 8..) => Ok((tag >> 3, wire_type)),
            _ => Err(Cause::Malformed("a tag has no valid field number").into()),
        }
    }

    /// The value that follows a tag.
    #[inline(always)]
    pub fn value(&mut self, number: u32, wire_type: WireType) -> Result<Bits> {
        match wire_type {
            WireType::StartGroup => self.group(number, 1),
            _ => self.plain_value(wire_type),
        }
    }

    #[inline(always)]
    pub fn plain_value(&mut self, wire_type: WireType) -> Result<Bits> {
        match wire_type {
            WireType::Varint => Ok(Bits(self.varint()?)),
            WireType::Fixed64 => Ok(Bits(u64::from_le_bytes(self.fixed()?))),
            WireType::Fixed32 => Ok(Bits(u32::from_le_bytes(self.fixed()?).into())),
            WireType::Length => {
                let length = self.varint()?;
                if length > (self.bytes.len() - self.at) as u64 {
                    return Err(CUT_SHORT.into());
                }
                let bits = Bits::of_span(self.at, length as usize);
                self.at += length as usize;
                Ok(bits)
            }
            WireType::StartGroup | WireType::EndGroup => {
                Err(Cause::Malformed("a group ends that has not started").into())
            }
        }
    }

    #[inline]
    fn fixed<const BYTES: usize>(&mut self) -> Result<[u8; BYTES]> {
        let bytes = *self.bytes[self.at..].first_chunk().ok_or(CUT_SHORT)?;
        self.at += BYTES;
        Ok(bytes)
    }

    /// Moves past a group's end tag, and gives the span of its fields.
    fn group(&mut self, number: u32, depth: usize) -> Result<Bits> {
        if depth > MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        let start = self.at;
        while !self.is_at_end() {
            let end = self.at;
            match self.tag()? {
                (inner, WireType::EndGroup) if inner == number => {
                    return Ok(Bits::of_span(start, end - start));
                }
                (inner, WireType::StartGroup) => self.group(inner, depth + 1)?,
                (_, wire_type) => self.plain_value(wire_type)?,
            };
        }
        Err(Cause::Malformed("a group does not end").into())
    }
}
