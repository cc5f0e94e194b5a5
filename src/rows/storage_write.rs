//! Rows for the Storage Write API: messages in the table's own shape.

use chrono::{NaiveDate, NaiveDateTime};
use prost_types::field_descriptor_proto::Type;

use super::fast_copy::push_unless;
use super::fault::Result;
use super::json_text::{float_text, utf8};
use super::output::{Key, Output, RowFormat};
use super::time::Duration;
use super::types::WireType;
use super::wire::{end_length, push_tag, push_varint, start_length};
use crate::schema::{self, Kind, Parameters};

/// The field type that the API takes for each column.
pub(super) fn field_type(column: schema::Type) -> Type {
    match column.kind {
        Kind::Bool => Type::Bool,
        Kind::Bytes => Type::Bytes,
        Kind::Date => Type::Int32,
        Kind::Float64 => Type::Double,
        Kind::Timestamp if column.parameters == Parameters::SecondDigits(12) => Type::String,
        Kind::Int64 | Kind::Timestamp => Type::Int64,
        Kind::Record | Kind::Range => Type::Message,
        _ => Type::String,
    }
}

pub(super) fn tag(number: u32, column: schema::Type) -> Vec<u8> {
    let wire_type = match field_type(column) {
        Type::Bool | Type::Int32 | Type::Int64 => WireType::Varint,
        Type::Double => WireType::Fixed64,
        _ => WireType::Length,
    };
    let mut tag = Vec::new();
    push_tag(&mut tag, number, wire_type);
    tag
}

/// Every value is written, zero too, since the API stores a field that is absent as NULL.
#[derive(Clone, Copy)]
pub(super) struct StorageWrite;

impl Output for StorageWrite {
    fn format(self) -> RowFormat {
        RowFormat::StorageWrite
    }

    #[inline]
    fn start_value(out: &mut Vec<u8>, key: &Key) {
        match key.tag[..] {
            [byte] => out.push(byte),
            _ => out.extend_from_slice(&key.tag),
        }
    }

    fn start_list(_: &mut Vec<u8>, _: &Key) {}

    #[inline]
    fn start_item(out: &mut Vec<u8>, key: &Key) {
        Self::start_value(out, key);
    }

    fn end_value(_: &mut Vec<u8>) {}

    fn end_list(_: &mut Vec<u8>) {}

    #[inline]
    fn start_record(out: &mut Vec<u8>) -> usize {
        start_length(out)
    }

    #[inline]
    fn end_record(out: &mut Vec<u8>, start: usize) {
        end_length(out, start);
    }

    fn boolean(out: &mut Vec<u8>, value: bool) {
        out.push(value.into());
    }

    #[inline]
    fn integer(out: &mut Vec<u8>, value: i64) {
        push_varint(out, value.cast_unsigned());
    }

    fn double(out: &mut Vec<u8>, value: f64) {
        out.extend_from_slice(&value.to_le_bytes());
    }

    fn float(out: &mut Vec<u8>, value: f32) {
        Self::double(
            out,
            float_text(&mut zmij::Buffer::new(), value).parse().unwrap_or(value.into()),
        );
    }

    #[inline]
    fn text(out: &mut Vec<u8>, value: &[u8]) -> Result {
        if !value.is_ascii() {
            utf8(value)?;
        }
        Self::bytes(out, value);
        Ok(())
    }

    #[inline(always)]
    fn text_at_start(out: &mut Vec<u8>, input: &[u8], length: usize) -> Result {
        let start = out.len();
        push_varint(out, length as u64);
        if push_unless(out, input, length, |byte| !byte.is_ascii()) {
            return Ok(());
        }
        out.truncate(start);
        Self::text(out, &input[..length])
    }

    #[inline]
    fn plain_text(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        let start = Self::start_record(out);
        write(out);
        Self::end_record(out, start);
    }

    #[inline]
    fn bytes(out: &mut Vec<u8>, value: &[u8]) {
        push_varint(out, value.len() as u64);
        out.extend_from_slice(value);
    }

    fn timestamp(out: &mut Vec<u8>, value: NaiveDateTime) {
        Self::integer(out, value.and_utc().timestamp_micros());
    }

    fn date(out: &mut Vec<u8>, value: NaiveDate) {
        Self::integer(out, value.to_epoch_days().into());
    }

    fn interval(out: &mut Vec<u8>, value: Duration) {
        Self::plain_text(out, |out| value.push_sql_interval(out));
    }
}
