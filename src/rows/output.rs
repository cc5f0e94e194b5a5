//! How a row's values are laid out: the part of an encoder that differs between formats.

use chrono::{NaiveDate, NaiveDateTime};
use serde::{Deserialize, Serialize};

use super::fast_copy::FixedText;
use super::fault::Result;
use super::json_text::{
    close, push_base64, push_bool, push_digits, push_float, push_plain, push_string,
    push_string_at_start,
};
use super::time::{self, Duration, Precision};

/// The way that rows will reach BigQuery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RowFormat {
    /// A JSON object for a load job. A JSON column holds the value itself.
    Load,
    /// A JSON object for `tabledata.insertAll`. A JSON column holds JSON text in a string.
    InsertAll,
    /// A protobuf message for the Storage Write API, of the encoder's own descriptor.
    StorageWrite,
}

/// What goes before each of a column's values.
#[derive(Serialize, Deserialize)]
pub(super) struct Key {
    pub json: FixedText,
    /// The field's number and wire type in a Storage Write row.
    pub tag: Vec<u8>,
}

pub(super) trait Output: Copy {
    fn format(self) -> RowFormat;

    /// Goes before the value of a column that is not a list.
    fn start_value(out: &mut Vec<u8>, key: &Key);
    fn start_list(out: &mut Vec<u8>, key: &Key);
    fn start_item(out: &mut Vec<u8>, key: &Key);
    /// Goes after a value or an item.
    fn end_value(out: &mut Vec<u8>);
    fn end_list(out: &mut Vec<u8>);
    /// Returns what `end_record` needs.
    fn start_record(out: &mut Vec<u8>) -> usize;
    fn end_record(out: &mut Vec<u8>, start: usize);

    fn boolean(out: &mut Vec<u8>, value: bool);
    fn integer(out: &mut Vec<u8>, value: i64);
    fn double(out: &mut Vec<u8>, value: f64);
    /// A `float` counts as its shortest decimal, so that 0.1 arrives as 0.1.
    fn float(out: &mut Vec<u8>, value: f32);
    /// Fails unless the bytes are UTF-8.
    fn text(out: &mut Vec<u8>, value: &[u8]) -> Result;
    /// As `text`, for the first `length` bytes of `input`. Reading past them makes it faster.
    fn text_at_start(out: &mut Vec<u8>, input: &[u8], length: usize) -> Result;
    /// Text that `write` appends, which must be ASCII and need no escapes.
    fn plain_text(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>));
    fn bytes(out: &mut Vec<u8>, value: &[u8]);
    fn timestamp(out: &mut Vec<u8>, value: NaiveDateTime);
    fn date(out: &mut Vec<u8>, value: NaiveDate);
    fn interval(out: &mut Vec<u8>, value: Duration);

    /// One valid JSON value on one line, for a JSON column.
    fn json(self, out: &mut Vec<u8>, value: &[u8]) -> Result {
        if self.format() != RowFormat::Load {
            return Self::text(out, value);
        }
        out.extend_from_slice(value);
        Ok(())
    }
}

/// Every value is followed by a comma, and a closing bracket takes the place of the last.
#[derive(Clone, Copy)]
pub(super) struct Json(pub RowFormat);

impl Output for Json {
    fn format(self) -> RowFormat {
        self.0
    }

    #[inline]
    fn start_value(out: &mut Vec<u8>, key: &Key) {
        key.json.push_to(out);
    }

    #[inline]
    fn start_list(out: &mut Vec<u8>, key: &Key) {
        Self::start_value(out, key);
        out.push(b'[');
    }

    fn start_item(_: &mut Vec<u8>, _: &Key) {}

    #[inline]
    fn end_value(out: &mut Vec<u8>) {
        out.push(b',');
    }

    #[inline]
    fn end_list(out: &mut Vec<u8>) {
        close(out, b']');
        out.push(b',');
    }

    #[inline]
    fn start_record(out: &mut Vec<u8>) -> usize {
        out.push(b'{');
        out.len()
    }

    #[inline]
    fn end_record(out: &mut Vec<u8>, _: usize) {
        close(out, b'}');
    }

    #[inline]
    fn boolean(out: &mut Vec<u8>, value: bool) {
        push_bool(out, value);
    }

    /// Past 2^53, a reader that takes numbers for doubles would change the value.
    #[inline]
    fn integer(out: &mut Vec<u8>, value: i64) {
        if value.unsigned_abs() <= 1 << 53 {
            push_digits(out, value);
        } else {
            push_plain(out, itoa::Buffer::new().format(value).as_bytes());
        }
    }

    fn double(out: &mut Vec<u8>, value: f64) {
        push_float(out, value);
    }

    fn float(out: &mut Vec<u8>, value: f32) {
        push_float(out, value);
    }

    #[inline]
    fn text(out: &mut Vec<u8>, value: &[u8]) -> Result {
        push_string(out, value)
    }

    fn text_at_start(out: &mut Vec<u8>, input: &[u8], length: usize) -> Result {
        push_string_at_start(out, input, length)
    }

    #[inline]
    fn plain_text(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        out.push(b'"');
        write(out);
        out.push(b'"');
    }

    fn bytes(out: &mut Vec<u8>, value: &[u8]) {
        push_base64(out, value);
    }

    fn timestamp(out: &mut Vec<u8>, value: NaiveDateTime) {
        Self::plain_text(out, |out| time::push_timestamp(out, value, Precision::Microseconds));
    }

    fn date(out: &mut Vec<u8>, value: NaiveDate) {
        Self::plain_text(out, |out| time::push_date(out, value));
    }

    fn interval(out: &mut Vec<u8>, value: Duration) {
        Self::plain_text(out, |out| value.push_iso_interval(out));
    }
}
