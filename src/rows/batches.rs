//! Cuts a stream into batches of whole messages, as soon as their bytes have come.

use std::io::{self, Read};

use super::fault::Cause;
use super::limits::MAX_MESSAGE_BYTES;

const MAX_VARINT_BYTES: usize = 10;

/// The form of the messages in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// Each message follows its length, as a varint.
    Binary,
    /// Each line is a message in protobuf's JSON form.
    Json,
}

pub(super) enum Batch {
    Messages(Vec<u8>),
    /// The start of a message that cannot even be read.
    Unreadable(Vec<u8>, Cause),
    /// More of that message.
    MoreOfIt(Vec<u8>),
}

impl Batch {
    pub fn size(&self) -> usize {
        let (Self::Messages(bytes) | Self::Unreadable(bytes, _) | Self::MoreOfIt(bytes)) = self;
        bytes.len()
    }
}

/// What the bytes at the start of a binary stream hold.
pub(super) enum Framing {
    /// A length of `prefix` bytes, which says that `length` more follow.
    Message {
        prefix: usize,
        length: u64,
    },
    Incomplete,
    Broken,
}

#[inline]
pub(super) fn framing(bytes: &[u8]) -> Framing {
    let mut rest = bytes;
    match prost::encoding::decode_varint(&mut rest) {
        Ok(length) => Framing::Message { prefix: bytes.len() - rest.len(), length },
        Err(_) if bytes.len() < MAX_VARINT_BYTES => Framing::Incomplete,
        Err(_) => Framing::Broken,
    }
}

pub(super) struct Batches<R> {
    input: R,
    format: InputFormat,
    /// The most that is read at once, which is about the size of a batch.
    read_bytes: usize,
    /// What has been read of the next message.
    pending: Vec<u8>,
    /// How much of `pending` is known to hold no line break.
    searched: usize,
    /// For an unreadable binary message, how many bytes are still to come. For a line, any but zero.
    unreadable: u64,
}

impl<R: Read> Batches<R> {
    pub fn new(input: R, format: InputFormat, read_bytes: usize) -> Self {
        Self { input, format, read_bytes, pending: Vec::new(), searched: 0, unreadable: 0 }
    }

    /// Waits for input only while there is no whole message to give.
    pub fn next(&mut self) -> io::Result<Option<Batch>> {
        loop {
            let batch = match self.format {
                _ if self.pending.is_empty() => None,
                InputFormat::Binary => self.cut_messages(),
                InputFormat::Json => self.cut_lines(),
            };
            if batch.is_some() {
                return Ok(batch);
            }
            if self.read()? == 0 {
                let rest = self.take(self.pending.len());
                return Ok(match self.format {
                    _ if rest.is_empty() => None,
                    InputFormat::Binary => Some(Batch::Unreadable(
                        rest,
                        Cause::Malformed("the input ends inside a message"),
                    )),
                    InputFormat::Json => Some(Batch::Messages(rest)),
                });
            }
        }
    }

    fn read(&mut self) -> io::Result<usize> {
        let start = self.pending.len();
        self.pending.resize(start + self.read_bytes, 0);
        let count = loop {
            match self.input.read(&mut self.pending[start..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.pending.truncate(start + count);
        Ok(count)
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        let mut rest = Vec::with_capacity(self.pending.len() - count + self.read_bytes);
        rest.extend_from_slice(&self.pending[count..]);
        self.pending.truncate(count);
        self.searched = 0;
        std::mem::replace(&mut self.pending, rest)
    }

    fn take_unreadable(&mut self) -> Vec<u8> {
        let count = self.unreadable.min(self.pending.len() as u64);
        self.unreadable -= count;
        self.take(count as usize)
    }

    fn cut_messages(&mut self) -> Option<Batch> {
        if self.unreadable > 0 {
            return Some(Batch::MoreOfIt(self.take_unreadable()));
        }
        let mut end = 0;
        loop {
            let (size, cause) = match framing(&self.pending[end..]) {
                Framing::Message { prefix, length } if length > MAX_MESSAGE_BYTES as u64 => {
                    (length.saturating_add(prefix as u64), Cause::MessageTooLarge)
                }
                Framing::Message { prefix, length }
                    if end + prefix + length as usize <= self.pending.len() =>
                {
                    end += prefix + length as usize;
                    continue;
                }
                // Nothing says where the next message starts, so all the rest is this one.
                Framing::Broken => (u64::MAX, Cause::Malformed("its length is not a varint")),
                Framing::Message { .. } | Framing::Incomplete => break,
            };
            if end > 0 {
                break;
            }
            self.unreadable = size;
            return Some(Batch::Unreadable(self.take_unreadable(), cause));
        }
        if end > 0 { Some(Batch::Messages(self.take(end))) } else { None }
    }

    fn cut_lines(&mut self) -> Option<Batch> {
        if self.unreadable > 0 {
            let end = memchr::memchr(b'\n', &self.pending);
            self.unreadable = u64::from(end.is_none());
            return Some(Batch::MoreOfIt(self.take(end.map_or(self.pending.len(), |end| end + 1))));
        }
        if let Some(end) = memchr::memrchr(b'\n', &self.pending[self.searched..]) {
            return Some(Batch::Messages(self.take(self.searched + end + 1)));
        }
        self.searched = self.pending.len();
        if self.pending.len() <= MAX_MESSAGE_BYTES {
            return None;
        }
        self.unreadable = 1;
        Some(Batch::Unreadable(self.take(self.pending.len()), Cause::MessageTooLarge))
    }
}
