//! Encodes a stream on several threads, in order and in flat memory.
//!
//! One thread reads batches and deals them to the workers in turn. The caller takes each batch's
//! chunks of rows from the workers in the same turn. Every queue is bounded.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread;

use flate2::read::MultiGzDecoder;

use super::batches::Batches;
use super::frames::InputFormat;
use super::worker::{Chunk, Event, Job, Worker};
use crate::error::{Result, problem_kind};
use crate::rows::encoder::{Encoder, Scratch};
use crate::rows::output::RowFormat;
use crate::source::shown;

/// The reader waits while this much of the input is being worked on.
const MAX_BYTES_IN_FLIGHT: usize = 16 << 20;
const BATCHES_PER_WORKER: usize = 3;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum StreamError {
    #[error("cannot read {}: {cause}", file.as_deref().unwrap_or("the input"))]
    #[diagnostic(help(
        "check the file, or the program that writes to the pipe. A file whose name ends in .gz must be whole gzip"
    ))]
    Read {
        file: Option<Arc<str>>,
        #[source]
        cause: io::Error,
    },
    #[error("cannot start a thread: {0}")]
    #[diagnostic(help("ask for fewer with --threads"))]
    Thread(#[source] io::Error),
}
problem_kind!(StreamError, Io);

enum Input {
    File(PathBuf),
    Reader(Box<dyn Read + Send>),
}

/// Says what a [`Stream`] reads and writes. [`Encoder::stream`] makes one.
///
/// ```
/// use bqschemaupdater::{Event, InputFormat, Project};
///
/// let encoder = Project::load("examples/shop/bqschema.toml")?.encoder("orders")?;
/// let json = br#"[{"id": "A1", "total": 7}]"#;
/// for event in encoder.stream().from(InputFormat::Json).reader(&json[..]).start()? {
///     match event? {
///         Event::Rows(rows) => assert_eq!(rows, b"{\"id\":\"A1\",\"total\":7}\n"),
///         Event::BadRow(_, error) => return Err(error),
///         _ => {}
///     }
/// }
/// # Ok::<(), bqschemaupdater::Error>(())
/// ```
#[must_use = "nothing is read until the stream is started"]
pub struct StreamBuilder {
    encoder: Encoder,
    inputs: Vec<Input>,
    from: Option<InputFormat>,
    to: RowFormat,
    threads: NonZeroUsize,
}

impl Encoder {
    /// Prepares to encode whole files or pipes on all cores, as `encode` does.
    pub fn stream(&self) -> StreamBuilder {
        let threads = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        StreamBuilder {
            encoder: self.clone(),
            inputs: Vec::new(),
            from: None,
            to: RowFormat::Load,
            threads,
        }
    }
}

impl StreamBuilder {
    /// Adds an input, which is unpacked if its name ends in `.gz`. It is opened when its turn comes.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(Input::File(path.into()));
        self
    }

    /// Adds an input that is no file.
    pub fn reader(mut self, reader: impl Read + Send + 'static) -> Self {
        self.inputs.push(Input::Reader(Box::new(reader)));
        self
    }

    /// The form of the inputs. Without this it is [`Binary`](InputFormat::Binary), and the stream fails
    /// if an input's first message is empty or broken.
    pub fn from(self, format: InputFormat) -> Self {
        Self { from: Some(format), ..self }
    }

    /// The form of the rows. The default is [`Load`](RowFormat::Load).
    pub fn to(self, format: RowFormat) -> Self {
        Self { to: format, ..self }
    }

    /// How many threads encode. The default is one for each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads, ..self }
    }

    /// Starts the threads. They end by themselves once the stream is dropped. None is waited for,
    /// since the reader may be waiting for a pipe.
    pub fn start(self) -> Result<Stream> {
        let Self { encoder, inputs, from, to, threads } = self;
        let (mut inboxes, mut workers) = (Vec::new(), Vec::new());
        for _ in 0..threads.get() {
            let ((inbox, jobs), (chunks, outbox)) = (channel(), sync_channel(BATCHES_PER_WORKER));
            let (chunk, scratch) = (Chunk::default(), Scratch::default());
            let worker = Worker {
                encoder: encoder.clone(),
                from,
                to,
                chunks,
                chunk,
                scratch,
                rows: Vec::new(),
                chunk_bytes: 0,
            };
            let thread = thread::Builder::new().spawn(move || _ = worker.run(jobs));
            inboxes.push(inbox);
            workers.push((outbox, thread.map_err(StreamError::Thread)?));
        }
        let (done, finished) = channel();
        let dealer =
            Dealer { inboxes, finished, turn: 0, batches_in_flight: 0, bytes_in_flight: 0 };
        let format = from.unwrap_or(InputFormat::Binary);
        let reader = thread::Builder::new().spawn(move || _ = dealer.read_all(inputs, format));
        let reader = Some(reader.map_err(StreamError::Thread)?);
        Ok(Stream {
            workers,
            reader,
            turn: 0,
            done,
            waiting: VecDeque::new(),
            messages: 0,
            rows_with_unknown_fields: 0,
            input_bytes: 0,
        })
    }
}

/// The rows of many messages, as an iterator of [`Event`]s. It ends after an error.
#[derive(Debug)]
pub struct Stream {
    /// There are none once the stream has ended.
    workers: Vec<(Receiver<Chunk>, thread::JoinHandle<()>)>,
    reader: Option<thread::JoinHandle<()>>,
    turn: usize,
    /// Tells the reader the size of each batch that is done.
    done: Sender<usize>,
    /// The rest of the last chunk.
    waiting: VecDeque<Result<Event>>,
    messages: u64,
    rows_with_unknown_fields: u64,
    input_bytes: u64,
}

impl Stream {
    /// How many messages it has read so far, good and bad.
    pub fn messages(&self) -> u64 {
        self.messages
    }

    /// How many of its rows lack a part of their message, as [`Encoder::ignoring_unknown`] allows.
    pub fn rows_with_unknown_fields(&self) -> u64 {
        self.rows_with_unknown_fields
    }

    /// How many bytes of the inputs it has dealt with, counted after they are unpacked.
    pub fn input_bytes(&self) -> u64 {
        self.input_bytes
    }

    /// A thread that has panicked must not look like the end of the input.
    fn end(&mut self) {
        let (_, worker) = self.workers.swap_remove(self.turn);
        self.workers.clear();
        for thread in [worker].into_iter().chain(self.reader.take()) {
            if let Err(panic) = thread.join() {
                std::panic::resume_unwind(panic);
            }
        }
    }
}

impl Iterator for Stream {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Result<Event>> {
        while self.waiting.is_empty() {
            let Ok(chunk) = self.workers.get(self.turn)?.0.recv() else {
                self.end();
                return None;
            };
            self.messages += chunk.messages;
            self.rows_with_unknown_fields += chunk.rows_with_unknown_fields;
            if let Some(bytes) = chunk.finishes {
                self.input_bytes += bytes as u64;
                self.turn = (self.turn + 1) % self.workers.len();
                let _ = self.done.send(bytes);
            }
            self.waiting = chunk.events.into();
        }
        let event = self.waiting.pop_front()?;
        if event.is_err() {
            self.workers.clear();
            self.waiting.clear();
        }
        Some(event)
    }
}

/// Gives batches to the workers in turn. Its methods give `None` once there is no point in going on.
struct Dealer {
    inboxes: Vec<Sender<Job>>,
    /// The size of each batch that the caller has taken.
    finished: Receiver<usize>,
    turn: usize,
    batches_in_flight: usize,
    bytes_in_flight: usize,
}

impl Dealer {
    fn read_all(mut self, inputs: Vec<Input>, format: InputFormat) -> Option<()> {
        // More threads get smaller batches, so that memory does not grow with the machine.
        let read_bytes = ((512 << 10) / self.inboxes.len()).clamp(8 << 10, 128 << 10);
        for input in inputs {
            let (file, reader) = match input {
                Input::File(path) => (Some(Arc::from(shown(&path))), open(path)),
                Input::Reader(reader) => (None, Ok(reader)),
            };
            let mut batches = match reader {
                Ok(reader) => Batches::new(reader, format, read_bytes),
                Err(cause) => {
                    return self.deal(Job::Report(StreamError::Read { file, cause }.into()), 0);
                }
            };
            while let Some(batch) = batches.next().transpose() {
                match batch {
                    Ok(batch) => {
                        let size = batch.bytes.len();
                        self.deal(Job::Encode(batch, file.clone()), size)?;
                    }
                    Err(cause) => {
                        return self.deal(Job::Report(StreamError::Read { file, cause }.into()), 0);
                    }
                }
            }
        }
        Some(())
    }

    /// Returns once there is room for another batch.
    fn deal(&mut self, job: Job, size: usize) -> Option<()> {
        self.inboxes[self.turn].send(job).ok()?;
        self.turn = (self.turn + 1) % self.inboxes.len();
        self.batches_in_flight += 1;
        self.bytes_in_flight += size;
        while self.batches_in_flight >= self.inboxes.len() * BATCHES_PER_WORKER
            || self.bytes_in_flight > MAX_BYTES_IN_FLIGHT
        {
            self.bytes_in_flight -= self.finished.recv().ok()?;
            self.batches_in_flight -= 1;
        }
        Some(())
    }
}

fn open(path: PathBuf) -> io::Result<Box<dyn Read + Send>> {
    let file = File::open(&path)?;
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
        return Ok(Box::new(MultiGzDecoder::new(file)));
    }
    Ok(Box::new(file))
}
