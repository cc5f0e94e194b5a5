//! Finds where each message of a stream ends.

use std::ops::Range;
use std::sync::LazyLock;

use crate::rows::fault::{Cause, Result};
use crate::rows::limits::MAX_MESSAGE_BYTES;

const MAX_VARINT_BYTES: usize = 10;
/// A TFRecord starts with eight bytes of length and their checksum, and ends with that of its data.
const RECORD_HEADER: usize = 12;
const RECORD_FOOTER: usize = 4;
/// Files that were joined end to end may each have brought one.
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The checksum of each short length. Working it out would be a large part of a small record's time.
static SHORT_LENGTHS: LazyLock<Vec<[u8; 4]>> =
    LazyLock::new(|| (0..1024_u64).map(|length| checksum(&length.to_le_bytes())).collect());

/// The form of the messages in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// Each message follows its length as a varint.
    Binary,
    /// Each message follows its length in four bytes, big-endian.
    Length32,
    /// TFRecord frames, whose checksums are checked.
    TfRecord,
    /// Each line that is not blank is one message in base64.
    Base64,
    /// Each input is one message.
    Message,
    /// Each input is one message in protobuf's text format.
    Text,
    /// Objects in protobuf's JSON form, in any layout, or one array of them.
    Json,
}

impl InputFormat {
    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Base64 | Self::Text | Self::Json)
    }

    pub(crate) fn is_whole_input(self) -> bool {
        matches!(self, Self::Message | Self::Text)
    }
}

/// The bytes of an input that are not yet part of any message.
#[derive(Clone, Copy)]
pub(super) struct Rest<'a> {
    pub bytes: &'a [u8],
    /// Whether no more will come.
    pub is_all: bool,
}

/// What stands at the start of the rest of an input.
pub(super) enum Cut {
    /// So many bytes, with the message at `body` among them.
    Message { size: usize, body: Range<usize> },
    /// So many bytes that only separate messages.
    Blank(usize),
    /// More must be read to tell, if there is more.
    Incomplete,
    /// A message that is not worth holding in memory.
    Unreadable(Cause, Extent),
}

#[derive(Clone, Copy)]
pub(super) enum Extent {
    Bytes(u64),
    Line,
    /// Nothing says where the next message starts.
    AllTheRest,
}

impl Rest<'_> {
    #[inline]
    pub fn after_varint(self) -> Cut {
        if let Some(&length @ ..0x80) = self.bytes.first() {
            return self.framed(1, length.into(), 0);
        }
        let mut after = self.bytes;
        match prost::encoding::decode_varint(&mut after) {
            Ok(length) => self.framed(self.bytes.len() - after.len(), length, 0),
            Err(_) if self.bytes.len() < MAX_VARINT_BYTES => self.cut_short(),
            Err(_) => {
                Cut::Unreadable(Cause::Malformed("its length is not a varint"), Extent::AllTheRest)
            }
        }
    }

    #[inline]
    pub fn after_length32(self) -> Cut {
        match self.bytes.first_chunk() {
            Some(length) => self.framed(4, u32::from_be_bytes(*length).into(), 0),
            None => self.cut_short(),
        }
    }

    /// The checksum of the data is left to [`check_record`], which runs on all cores.
    #[inline]
    pub fn record(self) -> Cut {
        let Some((length, sum)) =
            self.bytes.get(..RECORD_HEADER).and_then(<[u8]>::split_first_chunk)
        else {
            return self.cut_short();
        };
        let known =
            usize::try_from(u64::from_le_bytes(*length)).ok().and_then(|at| SHORT_LENGTHS.get(at));
        if known.copied().unwrap_or_else(|| checksum(length)) != sum {
            return Cut::Unreadable(Cause::Checksum("length"), Extent::AllTheRest);
        }
        self.framed(RECORD_HEADER, u64::from_le_bytes(*length), RECORD_FOOTER)
    }

    #[inline]
    fn framed(self, header: usize, length: u64, footer: usize) -> Cut {
        if length > MAX_MESSAGE_BYTES as u64 {
            let size = length.saturating_add((header + footer) as u64);
            return Cut::Unreadable(Cause::MessageTooLarge, Extent::Bytes(size));
        }
        let body = header..header + length as usize;
        if body.end + footer > self.bytes.len() {
            return self.cut_short();
        }
        Cut::Message { size: body.end + footer, body }
    }

    fn cut_short(self) -> Cut {
        if self.is_all && !self.bytes.is_empty() {
            return Cut::Unreadable(
                Cause::Malformed("the input ends inside a message"),
                Extent::AllTheRest,
            );
        }
        Cut::Incomplete
    }

    /// One line, whose body has no white space around it.
    pub fn line(self) -> Cut {
        let size = match memchr::memchr(b'\n', self.bytes) {
            Some(end) => end + 1,
            None if self.is_all && !self.bytes.is_empty() => self.bytes.len(),
            None => return self.wait(Extent::Line),
        };
        let line = self.bytes[..size].trim_ascii_end();
        match line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_start() {
            [] => Cut::Blank(size),
            text => Cut::Message { size, body: line.len() - text.len()..line.len() },
        }
    }

    pub fn whole(self) -> Cut {
        if self.is_all {
            return Cut::Message { size: self.bytes.len(), body: 0..self.bytes.len() };
        }
        self.wait(Extent::AllTheRest)
    }

    /// Waits for more of a message whose size is not stated, unless it is too large already.
    pub fn wait(self, extent: Extent) -> Cut {
        if self.bytes.len() > MAX_MESSAGE_BYTES {
            return Cut::Unreadable(Cause::MessageTooLarge, extent);
        }
        Cut::Incomplete
    }
}

pub(super) fn check_record(record: &[u8]) -> Result {
    let (data, sum) =
        record[RECORD_HEADER..].split_at(record.len() - RECORD_HEADER - RECORD_FOOTER);
    if checksum(data) == sum { Ok(()) } else { Err(Cause::Checksum("data").into()) }
}

/// CRC-32C, masked as TensorFlow does it.
#[inline]
fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}
