//! From messages to rows.
//!
//! `plan` turns each column's source into an action, once. For each message, `decoder` applies
//! protobuf's rules, `row` and `cast` carry out the actions, and an `output` lays out the values.

#[cfg(feature = "streams")]
mod batches;
mod cast;
mod cursor;
mod decimal;
mod decoder;
mod descriptor;
mod encoder;
mod fast_copy;
mod fault;
#[cfg(feature = "streams")]
mod json_input;
#[cfg(feature = "streams")]
mod json_repair;
mod json_text;
mod limits;
mod message_json;
mod output;
mod plan;
mod row;
mod storage_write;
#[cfg(feature = "streams")]
mod stream;
mod time;
mod time_value;
mod types;

pub(crate) use encoder::AnyTypes;
pub use encoder::{Encoded, Encoder};
pub use output::RowFormat;
#[cfg(feature = "streams")]
pub use {
    batches::InputFormat,
    stream::{Event, Stream},
};
