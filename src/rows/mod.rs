//! From messages to rows.
//!
//! `plan` turns each column's source into an action, once. For each message, `decoder` applies
//! protobuf's rules, `row` and `cast` carry out the actions, and an `output` lays out the values.

mod cast;
mod cursor;
mod decimal;
mod decoder;
mod descriptor;
mod encoder;
mod fast_copy;
mod fault;
#[cfg(feature = "streams")]
mod input;
mod json_text;
mod limits;
mod many;
mod message_bytes;
mod message_json;
mod output;
mod payload_types;
mod plan;
mod protected;
mod row;
mod saved;
mod storage_write;
mod table_plan;
mod time;
mod time_value;
mod types;
mod types_builder;
mod wire;

pub use encoder::{Encoded, Encoder};
#[cfg(feature = "streams")]
pub use input::{Event, InputFormat, Stream, StreamBuilder};
pub use many::Batch;
pub use output::RowFormat;
pub(crate) use {
    payload_types::PayloadTypes,
    protected::ProtectedTypes,
    table_plan::{Plan, Table},
    types_builder::FormerFields,
};
