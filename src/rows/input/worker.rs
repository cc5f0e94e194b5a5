//! Encodes batches of messages on one thread.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SendError, SyncSender};

use super::batches::{Batch, Contents, Frame};
use super::frames::{InputFormat, check_record};
use super::json_scalar::push_decoded_base64;
use super::{json, text};
use crate::error::{Error, problem_kind};
use crate::rows::encoder::{Encoded, Encoder, Scratch};
use crate::rows::fault::{self, Cause, Fault};
use crate::rows::output::RowFormat;
use crate::rows::wire::{end_length, start_length};

/// A worker hands on its rows at this size, since a small batch may make very many bytes.
const CHUNK_BYTES: usize = 512 << 10;
const CHUNK_EVENTS: usize = 1000;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("{0}, so the input may be in another form")]
#[diagnostic(help(
    "name its form:
--from binary    messages, each after its length as a varint
--from length32  each after its length in four bytes, big-endian
--from tfrecord  TFRecord frames
--from base64    one message a line
--from message   one message in each file
--from text      the same in protobuf's text format
--from json      JSON objects, or one array of them
A compressed file is unpacked only if it is gzip and its name ends in .gz"
))]
struct OtherForm(Fault);
problem_kind!(OtherForm, Row);

/// What a stream gives, in the order of its input.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// Whole rows, each with its line break or its length.
    Rows(Vec<u8>),
    /// A message that is no row, as it came, and why. The stream goes on after it.
    BadRow(Vec<u8>, Error),
    /// More of a bad row that was too large to hold.
    MoreOfBadRow(Vec<u8>),
}

/// What the reader gives a worker.
pub(super) enum Job {
    /// With the name of its file, unless it is from a pipe.
    Encode(Batch, Option<Arc<str>>),
    Report(Error),
}

/// What a worker hands on at once.
#[derive(Default)]
pub(super) struct Chunk {
    pub events: Vec<Result<Event, Error>>,
    pub messages: u64,
    pub rows_with_unknown_fields: u64,
    /// The size of the batch that this is the last chunk of.
    pub finishes: Option<usize>,
}

pub(super) struct Worker {
    pub encoder: Encoder,
    /// The form that the caller has stated, if it has.
    pub from: Option<InputFormat>,
    pub to: RowFormat,
    pub chunks: SyncSender<Chunk>,
    pub chunk: Chunk,
    /// The rows since the last event of `chunk`.
    pub rows: Vec<u8>,
    /// The size of the rows in its events.
    pub chunk_bytes: usize,
    pub scratch: Scratch,
}

/// An error means that the stream was dropped.
type Sent = Result<(), SendError<()>>;

impl Worker {
    pub fn run(mut self, jobs: Receiver<Job>) -> Sent {
        for job in jobs {
            let mut size = 0;
            match job {
                Job::Encode(batch, file) => {
                    size = batch.bytes.len();
                    self.batch(batch, file.as_deref())?;
                }
                Job::Report(error) => self.chunk.events.push(Err(error)),
            }
            self.chunk.finishes = Some(size);
            self.send()?;
        }
        Ok(())
    }

    fn send(&mut self) -> Sent {
        // The next chunk is likely to be as large as this one.
        let capacity = (self.rows.len() * 5 / 4).min(2 * CHUNK_BYTES);
        self.end_rows();
        (self.rows, self.chunk_bytes) = (Vec::with_capacity(capacity), 0);
        self.chunks.send(std::mem::take(&mut self.chunk)).map_err(|_| SendError(()))
    }

    fn end_rows(&mut self) {
        if !self.rows.is_empty() {
            self.chunk_bytes += self.rows.len();
            self.chunk.events.push(Ok(Event::Rows(std::mem::take(&mut self.rows))));
        }
    }

    fn batch(&mut self, batch: Batch, file: Option<&str>) -> Sent {
        let Batch { bytes, contents, rows_before, lines_before } = batch;
        let mut place = Place { file, row: rows_before + 1, line: lines_before + 1 };
        let frames = match contents {
            Contents::Messages(frames) => frames,
            Contents::Unreadable(cause) => {
                self.chunk.messages += 1;
                self.reject(bytes, cause.into(), &place);
                return Ok(());
            }
            Contents::MoreOfIt => {
                self.chunk.events.push(Ok(Event::MoreOfBadRow(bytes)));
                return Ok(());
            }
        };
        let (mut wire, mut counted) = (Vec::new(), 0);
        for Frame { whole, body } in frames {
            let start = whole.start as usize;
            let [whole, body] = [whole, body].map(|at| &bytes[at.start as usize..at.end as usize]);
            self.chunk.messages += 1;
            // The first bytes of most other forms read as a length of zero.
            let is_doubtful = place.row == 1 && self.from.is_none() && body.is_empty();
            let result = if is_doubtful {
                Err(Cause::Empty.into())
            } else {
                self.message(whole, body, &mut wire)
            };
            match result {
                Ok(encoded) => {
                    self.chunk.rows_with_unknown_fields += u64::from(encoded.has_unknown_fields)
                }
                Err(fault) => {
                    place.line += memchr::memchr_iter(b'\n', &bytes[counted..start]).count() as u64;
                    counted = start;
                    let mut kept = whole.to_vec();
                    // An item of an array has no line break, and the next reject must not run into it.
                    if matches!(self.from, Some(InputFormat::Json | InputFormat::Base64))
                        && !kept.ends_with(b"\n")
                    {
                        kept.push(b'\n');
                    }
                    self.reject(kept, fault, &place);
                }
            }
            if self.chunk_bytes + self.rows.len() >= CHUNK_BYTES
                || self.chunk.events.len() >= CHUNK_EVENTS
            {
                self.send()?;
            }
            place.row += 1;
        }
        Ok(())
    }

    /// `wire` is room for the message's binary form.
    fn message(&mut self, whole: &[u8], body: &[u8], wire: &mut Vec<u8>) -> fault::Result<Encoded> {
        wire.clear();
        let skipped = match self.from {
            None | Some(InputFormat::Binary | InputFormat::Length32 | InputFormat::Message) => {
                return self.row(body);
            }
            Some(InputFormat::TfRecord) => {
                return check_record(whole).and_then(|()| self.row(body));
            }
            Some(InputFormat::Base64) => {
                push_decoded_base64(wire, body).ok_or(Cause::NotBase64)?;
                return self.row(wire);
            }
            Some(InputFormat::Text) => text::to_wire(&self.encoder, body, wire)?,
            Some(InputFormat::Json) => json::to_wire(&self.encoder, body, wire)?,
        };
        Ok(self.encoder.judge_skipped(skipped)?.and(self.row(wire)?))
    }

    /// Appends a row with what separates it from the next.
    #[inline]
    fn row(&mut self, message: &[u8]) -> fault::Result<Encoded> {
        let out = &mut self.rows;
        if self.to != RowFormat::StorageWrite {
            let result = self.encoder.encode_with(&mut self.scratch, message, self.to, out);
            return result.inspect(|_| out.push(b'\n'));
        }
        let start = start_length(out);
        let result = self.encoder.encode_with(&mut self.scratch, message, self.to, out);
        match result {
            Ok(_) => end_length(out, start),
            Err(_) => out.truncate(start - 1),
        }
        result
    }

    fn reject(&mut self, bytes: Vec<u8>, fault: Fault, place: &Place) {
        let may_be_other_form = self.from.is_none() && place.row == 1 && fault.is_not_a_message();
        let place = Place { line: place.line + fault.lines_into_message(), ..*place };
        let fault = fault.in_place(place.in_words(self.from));
        self.end_rows();
        self.chunk.events.push(if may_be_other_form {
            Err(OtherForm(fault).into())
        } else {
            Ok(Event::BadRow(bytes, fault.into()))
        });
    }
}

/// Where a message is in its input. Both numbers count from 1.
struct Place<'a> {
    file: Option<&'a str>,
    row: u64,
    line: u64,
}

impl Place<'_> {
    fn in_words(&self, from: Option<InputFormat>) -> String {
        let Self { file, row, line } = self;
        let file = file.map(|file| format!("{file}: ")).unwrap_or_default();
        if from.is_some_and(InputFormat::is_text) && line != row {
            return format!("{file}row {row} (line {line})");
        }
        format!("{file}row {row}")
    }
}
