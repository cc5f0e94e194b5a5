//! Reads messages in the forms that people keep them in, and encodes whole streams of them.
//!
//! `frames` finds where each message ends, `batches` groups them, and on each `worker` thread
//! `json` or `text` turns one into protobuf's binary form, which is what the encoder takes.

mod batches;
mod frames;
mod json;
mod json_frames;
mod json_scalar;
mod pool;
mod stream;
mod text;
mod worker;

pub use frames::InputFormat;
pub use stream::{Stream, StreamBuilder};
pub use worker::Event;

use super::encoder::{Encoded, Encoder, SCRATCH};
use super::fault::Cause;
use super::output::RowFormat;
use super::types::Message;
use crate::error::Result;

impl Encoder {
    /// As [`encode`](Self::encode), for a message in protobuf's JSON form.
    pub fn encode_json(
        &self,
        json: &[u8],
        format: RowFormat,
        out: &mut Vec<u8>,
    ) -> Result<Encoded> {
        let mut wire = Vec::new();
        let read = self.judge_skipped(json::to_wire(self, json, &mut wire)?)?;
        let written =
            SCRATCH.with_borrow_mut(|scratch| self.encode_with(scratch, &wire, format, out))?;
        Ok(read.and(written))
    }
}

/// Why no field takes a key of JSON or a name in text, unless it is skipped on purpose.
fn unknown_name(message: &Message, name: &str) -> Option<Cause> {
    const MOST_SHOWN: usize = 100;
    if message.retired_names.contains(name) {
        return None;
    }
    let (message, field) = (message.name.clone(), name.chars().take(MOST_SHOWN).collect());
    Some(if name.starts_with('[') {
        Cause::Extension { message, field }
    } else {
        Cause::UnknownName { message, field }
    })
}
