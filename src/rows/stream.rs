//! Encodes a stream on several threads, in order and in flat memory.
//!
//! One thread reads batches and deals them to the workers in turn. The caller takes each batch's
//! chunks of rows from the workers in the same turn. Every queue is bounded.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SendError, Sender, SyncSender, channel, sync_channel};
use std::thread;

use super::batches::{Batch, Batches, Framing, InputFormat, framing};
use super::encoder::{Encoded, Encoder, Scratch};
use super::fault::{self, Fault};
use super::json_input::JsonInput;
use super::output::{Output, RowFormat};
use super::storage_write::StorageWrite;
use crate::error::{Error, Result, problem_kind};

/// A worker hands on its rows at this size, since a small batch may make very many bytes.
const CHUNK_BYTES: usize = 512 << 10;
/// The reader waits while this much of the input is being worked on.
const MAX_BYTES_IN_FLIGHT: usize = 16 << 20;
const BATCHES_PER_WORKER: usize = 3;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum StreamError {
    #[error("cannot read the input: {0}")]
    #[diagnostic(help("check the file, or the program that writes to the pipe"))]
    Read(#[source] io::Error),
    #[error("cannot start a thread: {0}")]
    #[diagnostic(help("ask for fewer with --threads"))]
    Thread(#[source] io::Error),
}
problem_kind!(StreamError, Io);

/// What a stream gives, in the order of its input.
#[derive(Debug)]
pub enum Event {
    /// Whole rows, each with its line break or its length.
    Rows(Vec<u8>),
    /// A message that is no row, as it came. A very large one goes on in `MoreOfBadRow`.
    BadRow(Vec<u8>, Error),
    /// More of that message.
    MoreOfBadRow(Vec<u8>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    /// Good and bad.
    pub rows: u64,
    pub rows_with_unknown_fields: u64,
    pub input_bytes: u64,
    blank_lines: u64,
}

/// Rows, and then what stopped them.
#[derive(Default)]
struct Chunk {
    rows: Vec<u8>,
    counts: Counts,
    /// The fault is `None` for more of the same message.
    bad: Option<(Vec<u8>, Option<Fault>)>,
    /// Set on a batch's last chunk.
    batch_bytes: Option<usize>,
}

/// The rows of many messages. [`Project::stream`](crate::Project::stream) starts one.
pub struct Stream {
    workers: Vec<Receiver<Chunk>>,
    turn: usize,
    /// Tells the reader the size of each batch that is done.
    done: Sender<usize>,
    reader: Option<thread::JoinHandle<io::Result<()>>>,
    /// What follows the rows that were given last.
    waiting: Option<Event>,
    pub(crate) counts: Counts,
}

impl Stream {
    /// The threads end by themselves once the stream is dropped. None is waited for, since the
    /// reader may be waiting for a pipe.
    pub(crate) fn start(
        encoder: &Encoder,
        input: impl Read + Send + 'static,
        from: InputFormat,
        to: RowFormat,
        threads: usize,
    ) -> Result<Self> {
        let (mut inboxes, mut workers) = (Vec::new(), Vec::new());
        for _ in 0..threads {
            let ((inbox, batches), (chunks, outbox)) =
                (channel(), sync_channel(BATCHES_PER_WORKER));
            // Threads that shared one would fight over the reference count of its descriptors.
            let json = match from {
                InputFormat::Json => Some(JsonInput::new(&encoder.0.types)?),
                InputFormat::Binary => None,
            };
            let worker = Worker {
                encoder: encoder.clone(),
                json,
                format: to,
                chunks,
                chunk: Chunk::default(),
                scratch: Scratch::default(),
                wire: Vec::new(),
            };
            thread::Builder::new()
                .spawn(move || worker.run(batches))
                .map_err(StreamError::Thread)?;
            inboxes.push(inbox);
            workers.push(outbox);
        }
        let (done, acknowledged) = channel();
        // More threads get smaller batches, so that memory does not grow with the machine.
        let read_bytes = ((512 << 10) / threads).clamp(8 << 10, 128 << 10);
        let reader = thread::Builder::new()
            .spawn(move || deal(Batches::new(input, from, read_bytes), &inboxes, &acknowledged));
        Ok(Self {
            workers,
            turn: 0,
            done,
            reader: Some(reader.map_err(StreamError::Thread)?),
            waiting: None,
            counts: Counts::default(),
        })
    }

    /// `None` at the end of the input.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        if let Some(event) = self.waiting.take() {
            return Ok(Some(event));
        }
        let Ok(chunk) = self.workers[self.turn].recv() else {
            return match self.reader.take().map(thread::JoinHandle::join) {
                Some(Ok(Err(error))) => Err(StreamError::Read(error).into()),
                Some(Err(panic)) => std::panic::resume_unwind(panic),
                _ => Ok(None),
            };
        };
        let counts = &mut self.counts;
        counts.rows += chunk.counts.rows;
        counts.blank_lines += chunk.counts.blank_lines;
        counts.rows_with_unknown_fields += chunk.counts.rows_with_unknown_fields;
        if let Some(bytes) = chunk.batch_bytes {
            counts.input_bytes += bytes as u64;
            self.turn = (self.turn + 1) % self.workers.len();
            let _ = self.done.send(bytes);
        }
        self.waiting = chunk.bad.map(|(bytes, fault)| {
            let Some(fault) = fault else { return Event::MoreOfBadRow(bytes) };
            let place = match counts.blank_lines {
                0 => format!("row {}", counts.rows),
                blank_lines => format!("row {} (line {})", counts.rows, counts.rows + blank_lines),
            };
            Event::BadRow(bytes, fault.in_place(place).into())
        });
        Ok(Some(Event::Rows(chunk.rows)))
    }
}

fn deal(
    mut batches: Batches<impl Read>,
    inboxes: &[Sender<Batch>],
    done: &Receiver<usize>,
) -> io::Result<()> {
    let (mut batches_in_flight, mut bytes_in_flight) = (0, 0);
    for inbox in inboxes.iter().cycle() {
        while batches_in_flight >= inboxes.len() * BATCHES_PER_WORKER
            || bytes_in_flight > MAX_BYTES_IN_FLIGHT
        {
            let Ok(bytes) = done.recv() else { return Ok(()) };
            (batches_in_flight, bytes_in_flight) = (batches_in_flight - 1, bytes_in_flight - bytes);
        }
        let Some(batch) = batches.next()? else { break };
        (batches_in_flight, bytes_in_flight) =
            (batches_in_flight + 1, bytes_in_flight + batch.size());
        if inbox.send(batch).is_err() {
            break;
        }
    }
    Ok(())
}

struct Worker {
    encoder: Encoder,
    json: Option<JsonInput>,
    format: RowFormat,
    chunks: SyncSender<Chunk>,
    chunk: Chunk,
    scratch: Scratch,
    /// The bytes of a message that came as JSON.
    wire: Vec<u8>,
}

/// An error means that the stream was dropped.
type Sent = std::result::Result<(), SendError<Chunk>>;

impl Worker {
    fn run(mut self, batches: Receiver<Batch>) -> Sent {
        for batch in batches {
            let size = batch.size();
            match batch {
                Batch::Messages(bytes) if self.json.is_some() => self.lines(&bytes)?,
                Batch::Messages(bytes) => self.messages(&bytes)?,
                Batch::Unreadable(bytes, cause) => {
                    self.chunk.counts.rows += 1;
                    self.chunk.bad = Some((bytes, Some(cause.into())));
                }
                Batch::MoreOfIt(bytes) => self.chunk.bad = Some((bytes, None)),
            }
            self.chunk.batch_bytes = Some(size);
            self.send()?;
        }
        Ok(())
    }

    fn send(&mut self) -> Sent {
        // The next chunk is likely to be as large as this one.
        let rows = Vec::with_capacity((self.chunk.rows.len() * 5 / 4).min(2 * CHUNK_BYTES));
        self.chunks.send(std::mem::replace(&mut self.chunk, Chunk { rows, ..Chunk::default() }))
    }

    fn messages(&mut self, mut bytes: &[u8]) -> Sent {
        while let Framing::Message { prefix, length } = framing(bytes) {
            let (framed, rest) = bytes.split_at(prefix + length as usize);
            let result = self.row(&framed[prefix..]);
            self.account(framed, result)?;
            bytes = rest;
        }
        Ok(())
    }

    fn lines(&mut self, bytes: &[u8]) -> Sent {
        let (Some(json), mut wire) = (self.json.clone(), std::mem::take(&mut self.wire)) else {
            return Ok(());
        };
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            // Files that were joined end to end may each have brought a byte order mark.
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_end();
            if text.is_empty() {
                self.chunk.counts.blank_lines += 1;
                continue;
            }
            wire.clear();
            let result = json.read(text, &mut wire).and_then(|read| {
                Ok(Encoded {
                    has_unknown_fields: self.row(&wire)?.has_unknown_fields
                        || read.has_unknown_fields,
                })
            });
            self.account(line, result)?;
        }
        self.wire = wire;
        Ok(())
    }

    /// Appends a row with what separates it from the next.
    fn row(&mut self, message: &[u8]) -> fault::Result<Encoded> {
        let out = &mut self.chunk.rows;
        if self.format != RowFormat::StorageWrite {
            return self
                .encoder
                .encode_with(&mut self.scratch, message, self.format, out)
                .inspect(|_| out.push(b'\n'));
        }
        let start = StorageWrite::start_record(out);
        let result = self.encoder.encode_with(&mut self.scratch, message, self.format, out);
        match result {
            Ok(_) => StorageWrite::end_record(out, start),
            Err(_) => out.truncate(start - 1),
        }
        result
    }

    fn account(&mut self, input: &[u8], result: fault::Result<Encoded>) -> Sent {
        self.chunk.counts.rows += 1;
        match result {
            Ok(encoded) => {
                self.chunk.counts.rows_with_unknown_fields += u64::from(encoded.has_unknown_fields)
            }
            Err(fault) => self.chunk.bad = Some((input.to_vec(), Some(fault))),
        }
        if self.chunk.bad.is_some() || self.chunk.rows.len() >= CHUNK_BYTES {
            self.send()
        } else {
            Ok(())
        }
    }
}
