//! Cuts one input into batches of whole messages, as soon as their bytes have come.

use std::io::{self, Read};
use std::ops::Range;

use super::frames::{Cut, Extent, InputFormat, Rest};
use super::json_frames::JsonFrames;
use crate::rows::fault::Cause;

/// Past this size, the search for a message's end is not repeated after every read.
const LARGE_BYTES: usize = 1 << 20;

pub(super) struct Batch {
    pub bytes: Vec<u8>,
    pub contents: Contents,
    /// How many messages and line breaks of its input come before it.
    pub rows_before: u64,
    pub lines_before: u64,
}

pub(super) enum Contents {
    Messages(Vec<Frame>),
    /// The start of a message that cannot even be read.
    Unreadable(Cause),
    /// More of that message.
    MoreOfIt,
}

/// Where a message is in its batch. The limit on a message's size keeps this within 32 bits.
pub(super) struct Frame {
    /// With its length or its line break.
    pub whole: Range<u32>,
    pub body: Range<u32>,
}

pub(super) struct Batches<R> {
    input: R,
    format: InputFormat,
    json: JsonFrames,
    /// The most that is read at once, which is about the size of a batch.
    read_bytes: usize,
    /// What has been read and is in no batch yet.
    pending: Vec<u8>,
    /// How much of `pending` was found to hold no whole message.
    searched: usize,
    state: State,
    is_all_read: bool,
    rows: u64,
    lines: u64,
    /// The next batch is likely to have as many messages as the last.
    last_count: usize,
}

#[derive(Clone, Copy)]
enum State {
    Cutting,
    /// So much of an unreadable message is still to be passed on.
    Passing(Extent),
}

impl<R: Read> Batches<R> {
    pub fn new(input: R, format: InputFormat, read_bytes: usize) -> Self {
        Self {
            input,
            format,
            json: JsonFrames::default(),
            read_bytes,
            pending: Vec::new(),
            searched: 0,
            state: State::Cutting,
            is_all_read: false,
            rows: 0,
            lines: 0,
            last_count: 0,
        }
    }

    /// Waits for input only while there is no whole message to give.
    pub fn next(&mut self) -> io::Result<Option<Batch>> {
        loop {
            let batch = match self.state {
                State::Cutting if self.is_worth_searching() => self.cut(),
                State::Passing(extent) if !self.pending.is_empty() => {
                    Some(self.pass(extent, Contents::MoreOfIt))
                }
                _ => None,
            };
            if batch.is_some() || self.is_all_read {
                return Ok(batch);
            }
            self.read()?;
        }
    }

    fn read(&mut self) -> io::Result<()> {
        let start = self.pending.len();
        self.pending.resize(start + self.read_bytes, 0);
        let count = loop {
            match self.input.read(&mut self.pending[start..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.pending.truncate(start + count);
        self.is_all_read = count == 0;
        Ok(())
    }

    /// Text is searched from its message's start, so a large one waits until it has grown by a
    /// quarter, or looks complete.
    fn is_worth_searching(&self) -> bool {
        if !self.format.is_text() || self.searched < LARGE_BYTES || self.is_all_read {
            return true;
        }
        let is_line_whole = self.pending.ends_with(b"\n")
            && (self.format == InputFormat::Base64
                || self.pending.trim_ascii_end().ends_with(b"}"));
        is_line_whole || self.pending.len() > self.searched / 4 * 5
    }

    fn cut(&mut self) -> Option<Batch> {
        let (mut frames, mut end) = (Vec::with_capacity(self.last_count * 9 / 8), 0);
        loop {
            let rest = Rest { bytes: &self.pending[end..], is_all: self.is_all_read };
            let cut = match self.format {
                InputFormat::Binary => rest.after_varint(),
                InputFormat::Length32 => rest.after_length32(),
                InputFormat::TfRecord => rest.record(),
                InputFormat::Message | InputFormat::Text if self.rows > 0 || !frames.is_empty() => {
                    break;
                }
                InputFormat::Message => rest.whole(),
                _ if self.rows == 0
                    && matches!(rest.bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) =>
                {
                    Cut::Unreadable(Cause::Utf16, Extent::AllTheRest)
                }
                InputFormat::Text => rest.whole(),
                InputFormat::Base64 => rest.line(),
                InputFormat::Json => self.json.cut(rest),
            };
            match cut {
                Cut::Message { size, body } => {
                    let at = |offset: usize| (end + offset) as u32;
                    frames
                        .push(Frame { whole: at(0)..at(size), body: at(body.start)..at(body.end) });
                    end += size;
                }
                Cut::Blank(size) => end += size,
                Cut::Unreadable(cause, extent) if end == 0 => {
                    let batch = self.pass(extent, Contents::Unreadable(cause));
                    self.rows += 1;
                    return Some(batch);
                }
                Cut::Unreadable(..) | Cut::Incomplete => break,
            }
        }
        if end == 0 && frames.is_empty() {
            self.searched = self.pending.len();
            return None;
        }
        self.last_count = frames.len();
        let batch = self.take(end, Contents::Messages(frames));
        self.rows += self.last_count as u64;
        Some(batch)
    }

    /// Takes as much of an unreadable message as has come.
    fn pass(&mut self, extent: Extent, contents: Contents) -> Batch {
        let all = self.pending.len();
        let size;
        (size, self.state) = match extent {
            Extent::Bytes(bytes) if bytes <= all as u64 => (bytes as usize, State::Cutting),
            Extent::Bytes(bytes) => (all, State::Passing(Extent::Bytes(bytes - all as u64))),
            Extent::Line if let Some(end) = memchr::memchr(b'\n', &self.pending) => {
                (end + 1, State::Cutting)
            }
            Extent::Line | Extent::AllTheRest => (all, State::Passing(extent)),
        };
        self.take(size, contents)
    }

    fn take(&mut self, size: usize, contents: Contents) -> Batch {
        let mut rest = Vec::with_capacity(self.pending.len() - size + self.read_bytes);
        rest.extend_from_slice(&self.pending[size..]);
        self.pending.truncate(size);
        self.searched = 0;
        let (bytes, lines_before) = (std::mem::replace(&mut self.pending, rest), self.lines);
        if self.format.is_text() {
            self.lines += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        }
        Batch { bytes, contents, rows_before: self.rows, lines_before }
    }
}
