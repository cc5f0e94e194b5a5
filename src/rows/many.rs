//! Encodes a list of messages on all cores.
//!
//! The threads end with the call. A pool that outlived it would be dead in a forked process.

use std::num::NonZeroUsize;
use std::sync::mpsc::channel;
use std::sync::{Mutex, PoisonError};
use std::thread;

use super::encoder::{Encoded, Encoder, Scratch};
use super::fault::Fault;
use super::output::RowFormat;
use crate::error::Result;

/// A thread takes about this many bytes of messages at a time. Fewer are not worth starting one.
const BATCH_BYTES: usize = 32 << 10;
/// What a message costs beside its bytes, since even an empty one makes a row.
const BYTES_PER_MESSAGE: usize = 32;

/// The rows of some messages that follow each other in the list of [`Encoder::encode_many`].
#[derive(Debug)]
pub struct Batch {
    first: usize,
    bytes: Vec<u8>,
    /// For each message, where its row ends in `bytes`.
    ends: Vec<Result<(usize, Encoded)>>,
}

impl Batch {
    /// Each message's index in the whole list, with its row or the reason why it has none.
    pub fn rows(&self) -> impl Iterator<Item = (usize, Result<(&[u8], Encoded)>)> {
        let mut start = 0;
        let rows = self.ends.iter().map(move |end| {
            let (end, encoded) = end.clone()?;
            Ok((&self.bytes[std::mem::replace(&mut start, end)..end], encoded))
        });
        (self.first..).zip(rows)
    }
}

impl Encoder {
    /// As [`encode`](Self::encode), for many messages on all cores.
    ///
    /// `take` is given every batch as it is finished, **in no fixed order**. It runs on the calling
    /// thread while the others go on encoding.
    ///
    /// ```
    /// use bqschemaupdater::{Project, RowFormat};
    ///
    /// let encoder = Project::load("examples/shop/bqschema.toml")?.encoder("orders")?;
    /// let messages = [b"\x20\x07", b"\x20\x08"];
    /// let mut rows = vec![Vec::new(); messages.len()];
    /// encoder.encode_many(&messages, RowFormat::Load, |batch| {
    ///     for (index, row) in batch.rows() {
    ///         rows[index] = row.unwrap().0.to_vec();
    ///     }
    /// });
    /// assert_eq!(rows[1], br#"{"id":"","total":8}"#);
    /// # Ok::<(), bqschemaupdater::Error>(())
    /// ```
    pub fn encode_many<M: AsRef<[u8]> + Sync>(
        &self,
        messages: &[M],
        format: RowFormat,
        mut take: impl FnMut(Batch),
    ) {
        let shares = divide(messages);
        let mut threads = shares.len();
        if threads > 1 {
            threads = threads.min(thread::available_parallelism().map_or(1, NonZeroUsize::get));
        }
        let shares = Mutex::new(shares.into_iter());
        let work = |done: &mut dyn FnMut(Batch)| {
            let (mut scratch, mut capacity) = (Scratch::default(), 0);
            let next = || shares.lock().unwrap_or_else(PoisonError::into_inner).next();
            while let Some((first, share)) = next() {
                let mut bytes = Vec::with_capacity(capacity);
                let encode = |message: &M| {
                    let encoded =
                        self.encode_with(&mut scratch, message.as_ref(), format, &mut bytes);
                    encoded.map(|encoded| (bytes.len(), encoded)).map_err(Fault::into)
                };
                let ends = share.iter().map(encode).collect();
                // The next batch is likely to be as large as this one.
                capacity = (bytes.len() * 5 / 4).min(16 * BATCH_BYTES);
                done(Batch { first, bytes, ends });
            }
        };
        thread::scope(|scope| {
            let (sender, finished) = channel();
            for _ in 1..threads {
                let sender = sender.clone();
                // If a thread cannot be started, the others do its share.
                let _ = thread::Builder::new()
                    .spawn_scoped(scope, move || work(&mut |batch| _ = sender.send(batch)));
            }
            drop(sender);
            work(&mut |batch| {
                take(batch);
                finished.try_iter().for_each(&mut take);
            });
            finished.into_iter().for_each(take);
        });
    }
}

/// The messages of each batch, after the index of its first.
fn divide<M: AsRef<[u8]>>(messages: &[M]) -> Vec<(usize, &[M])> {
    let (mut shares, mut first, mut bytes) = (Vec::new(), 0, 0);
    for (index, message) in messages.iter().enumerate() {
        bytes += message.as_ref().len() + BYTES_PER_MESSAGE;
        if bytes >= BATCH_BYTES || index + 1 == messages.len() {
            shares.push((first, &messages[first..=index]));
            (first, bytes) = (index + 1, 0);
        }
    }
    shares
}
