//! Writes a whole message in protobuf's JSON form, with its fields' own names.

use super::cursor::Bits;
use super::decoder::{Datum, Decoder, Frame, Item, Items};
use super::fault::{Cause, Result};
use super::json_text::{
    close, push_base64, push_bool, push_digits, push_float, push_plain, push_string,
    push_string_at_start, utf8,
};
use super::limits::MAX_ROW_MIB;
use super::message_bytes::MessageBytes;
use super::protected::Access;
use super::time::{self, Duration, Precision};
use super::types::{Cardinality, Field, Kind, Message, Shape};
use crate::compile::json_name;
use crate::proto::Scalar;

pub(super) struct MessageJson<'w, 'a> {
    pub decoder: &'w mut Decoder<'a>,
    pub out: &'w mut Vec<u8>,
    pub access: Access,
}

impl<'a> MessageJson<'_, 'a> {
    pub fn message(&mut self, message: &Message, item: Item) -> Result {
        let frame = self.decoder.open(message, item)?;
        let field = |index| self.decoder.get(frame, index).unwrap_or_default();
        match message.shape {
            Shape::Wrapper => self.value(message.fields[0].kind, field(0))?,
            Shape::Struct | Shape::ListValue => {
                self.list(&message.fields[0], self.decoder.items(frame, 0, &message.fields[0]))?;
            }
            Shape::Value => self.dynamic_value(message, frame)?,
            Shape::Timestamp => {
                let time = time::of_timestamp([field(0).bits, field(1).bits])?;
                self.out.push(b'"');
                time::push_timestamp(self.out, time, Precision::Nanoseconds);
                self.out.push(b'"');
            }
            Shape::Duration => {
                let duration = Duration::of([field(0).bits, field(1).bits])?;
                self.out.push(b'"');
                duration.push_decimal(self.out);
                self.out.extend_from_slice(b"s\"");
            }
            Shape::FieldMask => {
                self.field_mask(self.decoder.items(frame, 0, &message.fields[0]))?
            }
            Shape::Any => self.any(field(0).bits, field(1).bits)?,
            _ => {
                self.out.push(b'{');
                self.members(message, frame)?;
                close(self.out, b'}');
            }
        }
        self.decoder.close(frame);
        Ok(())
    }

    fn members(&mut self, message: &Message, frame: Frame) -> Result {
        for (index, field) in message.fields.iter().enumerate() {
            let item = match self.decoder.get(frame, index) {
                _ if field.is_ignored => continue,
                // An entry that stands alone always has its key and its value, as in a map.
                item if message.shape == Shape::MapEntry => item.unwrap_or_default(),
                Some(item)
                    if field.cardinality == Cardinality::Always
                        && self.is_zero(field.kind, item.bits) =>
                {
                    continue;
                }
                Some(item) => item,
                None => continue,
            };
            let start = self.out.len();
            field.json_key.push_to(self.out);
            if field.cardinality != Cardinality::Repeated {
                self.value(field.kind, item)?;
            } else if self.list(field, self.decoder.items(frame, index, field))? == 0 {
                self.out.truncate(start);
                continue;
            }
            self.end_value()?;
        }
        Ok(())
    }

    fn is_zero(&self, kind: Kind, bits: Bits) -> bool {
        match self.decoder.datum(kind, bits) {
            Datum::Text(bytes) | Datum::Bytes(bytes) => bytes.is_empty(),
            Datum::Signed(number) => number == 0,
            _ => bits.0 == 0,
        }
    }

    fn end_value(&mut self) -> Result {
        self.out.push(b',');
        if self.out.len() > MAX_ROW_MIB << 20 { Err(Cause::RowTooLarge.into()) } else { Ok(()) }
    }

    /// Writes a list as an array, or a map as an object. Returns the number of items.
    pub fn list(&mut self, field: &Field, mut items: Items<'a>) -> Result<usize> {
        if let Some(entry) = self.decoder.types.message_of(field.kind)
            && entry.shape == Shape::MapEntry
        {
            return self.map(entry, items);
        }
        let mut count = 0;
        self.out.push(b'[');
        while let Some(item) = self.decoder.next_item(&mut items)? {
            self.value(field.kind, item)?;
            self.end_value()?;
            count += 1;
        }
        close(self.out, b']');
        Ok(count)
    }

    fn map(&mut self, entry: &Message, items: Items<'a>) -> Result<usize> {
        let entries = self.decoder.map_entries(entry, items)?;
        self.out.push(b'{');
        for &(key, bits) in &entries {
            match self.decoder.datum(entry.fields[0].kind, key) {
                Datum::Text(text) => {
                    push_string_at_start(self.out, self.decoder.input_from(key), text.len())?
                }
                Datum::Bool(value) => push_plain(self.out, if value { b"true" } else { b"false" }),
                datum => self.quoted_integer(datum),
            }
            self.out.push(b':');
            let frame = self.decoder.open(entry, bits.into())?;
            self.value(entry.fields[1].kind, self.decoder.get(frame, 1).unwrap_or_default())?;
            self.decoder.close(frame);
            self.end_value()?;
        }
        close(self.out, b'}');
        Ok(entries.len())
    }

    fn value(&mut self, kind: Kind, item: Item) -> Result {
        use Scalar::{Int64, Sfixed64, Sint64};
        let types = self.decoder.types;
        match (kind, self.decoder.datum(kind, item.bits)) {
            (Kind::Message(index), _) => self.message(&types.messages[index], item)?,
            (Kind::Enum(index), _) if types.enums[index].is_null_value() => {
                self.out.extend_from_slice(b"null")
            }
            (Kind::Enum(index), _) => match types.enums[index].name_of(item.bits.as_i32()) {
                Some(name) => push_string(self.out, name.as_bytes())?,
                None => push_digits(self.out, item.bits.as_i32()),
            },
            (Kind::Scalar(Int64 | Sint64 | Sfixed64), datum) | (_, datum @ Datum::Unsigned(_)) => {
                self.quoted_integer(datum)
            }
            (_, Datum::Signed(number)) => push_digits(self.out, number),
            (_, Datum::Bool(value)) => push_bool(self.out, value),
            (_, Datum::Float(number)) => push_float(self.out, number),
            (_, Datum::Double(number)) => push_float(self.out, number),
            (_, Datum::Text(text)) => {
                push_string_at_start(self.out, self.decoder.input_from(item.bits), text.len())?
            }
            (_, Datum::Bytes(bytes)) => push_base64(self.out, bytes),
        }
        Ok(())
    }

    fn quoted_integer(&mut self, datum: Datum) {
        self.out.push(b'"');
        match datum {
            Datum::Signed(number) => push_digits(self.out, number),
            Datum::Unsigned(number) => push_digits(self.out, number),
            _ => {}
        }
        self.out.push(b'"');
    }

    /// A `google.protobuf.Value` is whichever of its fields is set.
    fn dynamic_value(&mut self, message: &Message, frame: Frame) -> Result {
        let set = message
            .fields
            .iter()
            .enumerate()
            .find_map(|(index, field)| Some((field.kind, self.decoder.get(frame, index)?)));
        let Some((kind, item)) = set else {
            self.out.extend_from_slice(b"null");
            return Ok(());
        };
        match self.decoder.datum(kind, item.bits) {
            // The string "NaN" would be read back as a string.
            Datum::Double(number) if !number.is_finite() => {
                Err(Cause::Invalid("JSON number: a Struct holds NaN or an infinity").into())
            }
            // A Struct has only doubles, but its whole numbers were written as integers.
            Datum::Double(number) if number.fract() == 0.0 && number.abs() < 1e15 => {
                push_digits(self.out, number as i64);
                Ok(())
            }
            _ => self.value(kind, item),
        }
    }

    fn field_mask(&mut self, mut paths: Items<'a>) -> Result {
        let mut names = Vec::new();
        while let Some(path) = self.decoder.next_item(&mut paths)? {
            names.extend(json_name(utf8(self.decoder.bytes(path.bits))?).bytes().chain([b',']));
        }
        names.pop();
        push_string(self.out, &names)
    }

    fn any(&mut self, url: Bits, value: Bits) -> Result {
        self.out.push(b'{');
        if !url.span().is_empty() || !value.span().is_empty() {
            self.out.extend_from_slice(b"\"@type\":");
            push_string(self.out, self.decoder.bytes(url))?;
            self.out.push(b',');
            let known = self.decoder.types.payload(self.decoder.bytes(url), self.access)?;
            match known.filter(|message| message.is_spelt_out) {
                Some(message) if message.shape.has_own_json_form() => {
                    self.out.extend_from_slice(b"\"value\":");
                    self.message(message, value.into())?;
                }
                Some(message) => {
                    let frame = self.decoder.open(message, value.into())?;
                    self.members(message, frame)?;
                    self.decoder.close(frame);
                }
                None => {
                    let mut bytes = Vec::new();
                    MessageBytes { decoder: self.decoder, out: &mut bytes, access: self.access }
                        .payload(url, value)?;
                    self.out.extend_from_slice(b"\"value\":");
                    push_base64(self.out, &bytes);
                }
            }
        }
        close(self.out, b'}');
        Ok(())
    }
}
