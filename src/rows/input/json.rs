//! Turns protobuf's JSON form into its binary form while serde_json reads it.
//!
//! prost-reflect would build the whole message first, at hundreds of times the size of a Struct's
//! text, and gives its errors only as sentences that quote the value.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::json_scalar::Token;
use super::unknown_name;
use crate::proto::Scalar;
use crate::rows::encoder::Encoder;
use crate::rows::fault::{self, Cause, Fault};
use crate::rows::limits::{MAX_JSON_DEPTH, MAX_MESSAGE_BYTES};
use crate::rows::payload_types::PayloadTypes;
use crate::rows::types::{Cardinality, Field, Kind, Message, Shape, Types, WireType};
use crate::rows::wire::{end_length, end_value, push_tag, start_length, start_value};

/// Appends the message's bytes to `out`, and gives the first key that no field took.
pub(super) fn to_wire(
    encoder: &Encoder,
    json: &[u8],
    out: &mut Vec<u8>,
) -> fault::Result<Option<Fault>> {
    let json = simdutf8::basic::from_utf8(json).map_err(|_| Cause::BadJson("it is not UTF-8"))?;
    let mut reader = Reader {
        out,
        payloads: &encoder.payloads,
        seen: Vec::new(),
        depth: 0,
        skipped: None,
        cause: None,
        path: Vec::new(),
    };
    let mut text = serde_json::Deserializer::from_str(json);
    let root = Value {
        reader: &mut reader,
        types: &encoder.plan.types,
        want: Want::One(Kind::Message(0)),
    };
    let Err(error) = root.deserialize(&mut text).and_then(|_| text.end()) else {
        return Ok(reader.skipped);
    };
    Err(match reader.cause {
        Some(cause) if !reader.path.is_empty() => {
            Fault::from(cause).in_field(reader.path.iter().rev().join("."))
        }
        Some(Cause::WrongValue) => Cause::BadJson("it is not an object").into(),
        Some(cause) => cause.into(),
        None => Cause::BrokenJson { line: error.line(), column: error.column() }.into(),
    })
}

struct Reader<'a> {
    out: &'a mut Vec<u8>,
    payloads: &'a PayloadTypes,
    /// For each object that is open, whether each of its fields and then each oneof has been given.
    seen: Vec<bool>,
    depth: usize,
    skipped: Option<Fault>,
    /// Why reading has stopped. serde's errors hold only text, so this is kept beside them.
    cause: Option<Cause>,
    /// The fields around the fault, innermost first.
    path: Vec<String>,
}

impl Reader<'_> {
    #[cold]
    fn fail<E: de::Error>(&mut self, cause: Cause) -> E {
        self.cause = Some(cause);
        E::custom("")
    }
}

/// What the next JSON value is to become.
#[derive(Clone, Copy)]
enum Want<'t> {
    /// All of a field, with its tags. `null` leaves it unset.
    Field(&'t Field),
    /// One value, without its tag and its length.
    One(Kind),
    /// Bytes that are written as hex.
    Hex,
    /// The fields of the message at this index, in an `Any` beside its `@type`.
    Payload(usize),
    /// A map's key, which JSON always writes as a string.
    MapKey(&'t Field),
}

/// Reads one JSON value. Its result says whether that set anything.
struct Value<'r, 'a, 't> {
    reader: &'r mut Reader<'a>,
    types: &'t Types,
    want: Want<'t>,
}

impl<'de> DeserializeSeed<'de> for Value<'_, '_, '_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(mut self, json: D) -> Result<bool, D::Error> {
        match self.want {
            Want::Field(field)
                if field.cardinality != Cardinality::Repeated && self.takes_null(field.kind) =>
            {
                self.tagged(field, |value| value.deserialize(json))
            }
            Want::Field(_) => json.deserialize_option(self),
            Want::One(kind) if self.shape_of(kind) == Some(Shape::Any) => {
                self.any(<&RawValue>::deserialize(json)?)
            }
            _ => json.deserialize_any(self),
        }
    }
}

impl<'a, 't> Value<'_, 'a, 't> {
    fn inner(&mut self, want: Want<'t>) -> Value<'_, 'a, 't> {
        Value { reader: self.reader, types: self.types, want }
    }

    fn shape_of(&self, kind: Kind) -> Option<Shape> {
        self.types.message_of(kind).map(|message| message.shape)
    }

    fn takes_null(&self, kind: Kind) -> bool {
        match kind {
            Kind::Enum(index) => self.types.enums[index].is_null_value(),
            _ => self.shape_of(kind) == Some(Shape::Value),
        }
    }

    /// Writes one value of the field, which `read` reads, with its tag and its length.
    #[inline]
    fn tagged<T, E>(
        &mut self,
        field: &'t Field,
        read: impl FnOnce(Value<'_, 'a, 't>) -> Result<T, E>,
    ) -> Result<T, E> {
        push_tag(self.reader.out, field.number, field.wire_type);
        let start = start_value(self.reader.out, field);
        let result =
            read(self.inner(if field.is_hex_in_json { Want::Hex } else { Want::One(field.kind) }))?;
        end_value(self.reader.out, field, start);
        Ok(result)
    }

    fn token<E: de::Error>(mut self, token: Token) -> Result<bool, E> {
        let (types, out) = (self.types, &mut *self.reader.out);
        let written = match (self.want, token) {
            (Want::One(Kind::Scalar(scalar)), _) => token.push_scalar(out, scalar),
            (Want::One(Kind::Enum(index)), _) => {
                return token
                    .push_enum(out, &types.enums[index])
                    .map(|()| true)
                    .map_err(|cause| self.reader.fail(cause));
            }
            (Want::One(Kind::Message(index)), _) => {
                let message = &types.messages[index];
                // These are the indexes of a Value's null, number, string and boolean.
                let field = match (message.shape, token) {
                    (Shape::Wrapper, _) | (Shape::Value, Token::Null) => 0,
                    (Shape::Value, Token::Integer(_) | Token::Float(_)) => 1,
                    (Shape::Value, Token::Text(_)) => 2,
                    (Shape::Value, Token::Bool(_)) => 3,
                    _ => {
                        return token
                            .push_spelt_message(out, message)
                            .map(|()| true)
                            .ok_or_else(|| self.reader.fail(Cause::WrongValue));
                    }
                };
                return self.tagged(&message.fields[field], |value| value.token(token));
            }
            (Want::Hex, Token::Text(text)) => {
                let bytes = hex::decode(text).map_err(|_| self.reader.fail(Cause::NotHex))?;
                self.reader.out.extend(bytes);
                Some(())
            }
            (Want::MapKey(field), Token::Text(text)) => {
                let flag = text.parse().ok().filter(|_| field.kind == Kind::Scalar(Scalar::Bool));
                return self.tagged(field, |value| value.token(flag.map_or(token, Token::Bool)));
            }
            _ => None,
        };
        written.map(|()| true).ok_or_else(|| self.reader.fail(Cause::WrongValue))
    }

    /// Reads what is inside an object or an array, within the limits.
    fn nested<E: de::Error>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<bool, E> {
        self.reader.depth += 1;
        if self.reader.depth > MAX_JSON_DEPTH {
            return Err(self.reader.fail(Cause::JsonTooDeep));
        }
        read(self)?;
        self.reader.depth -= 1;
        Ok(true)
    }

    fn members<'de, A: MapAccess<'de>>(
        &mut self,
        message: &'t Message,
        mut members: A,
    ) -> Result<(), A::Error> {
        let base = self.reader.seen.len();
        self.reader.seen.resize(base + message.fields.len() + message.oneofs, false);
        let payload = if let Want::Payload(index) = self.want { Some(index) } else { None };
        let is_payload = payload.is_some();
        while let Some(Key(key)) = members.next_key()? {
            match message.find_name(&key) {
                _ if is_payload && key == "@type" => _ = members.next_value::<IgnoredAny>()?,
                _ if let Some(index) = payload
                    && key == "value"
                    && message.is_under_value_in_any() =>
                {
                    members.next_value_seed(self.inner(Want::One(Kind::Message(index))))?;
                }
                Some((index, field)) if !(is_payload && message.shape.has_own_json_form()) => {
                    let oneof = field.oneof.map(|oneof| base + message.fields.len() + oneof);
                    if let Err(error) = self.member(field, base + index, oneof, &mut members) {
                        self.reader.path.push(field.name.clone());
                        return Err(error);
                    }
                }
                _ => {
                    if self.reader.skipped.is_none() {
                        self.reader.skipped = unknown_name(message, &key).map(Fault::from);
                    }
                    members.next_value::<IgnoredAny>()?;
                }
            }
        }
        self.reader.seen.truncate(base);
        Ok(())
    }

    /// `own` and `oneof` are places in `seen`.
    fn member<'de, A: MapAccess<'de>>(
        &mut self,
        field: &'t Field,
        own: usize,
        oneof: Option<usize>,
        members: &mut A,
    ) -> Result<(), A::Error> {
        let start = self.reader.out.len();
        let is_set = members.next_value_seed(self.inner(Want::Field(field)))?;
        for place in [own].into_iter().chain(oneof).filter(|_| is_set) {
            if std::mem::replace(&mut self.reader.seen[place], true) {
                return Err(self.reader.fail(Cause::SetTwice));
            }
        }
        // Other writers leave out such a field's zero, and a column may hold the message's bytes.
        let after_tag = start + prost::encoding::key_len(field.number);
        if is_set
            && field.cardinality == Cardinality::Always
            && self.reader.out[after_tag..].iter().all(|byte| *byte == 0)
        {
            self.reader.out.truncate(start);
        }
        Ok(())
    }

    fn entries<'de, A: MapAccess<'de>>(
        &mut self,
        map: &'t Field,
        mut entries: A,
    ) -> Result<(), A::Error> {
        let Some(entry) =
            self.types.message_of(map.kind).filter(|entry| entry.shape == Shape::MapEntry)
        else {
            return Err(self.reader.fail(Cause::WrongValue));
        };
        loop {
            let before = self.reader.out.len();
            push_tag(self.reader.out, map.number, WireType::Length);
            let start = start_length(self.reader.out);
            if entries.next_key_seed(self.inner(Want::MapKey(&entry.fields[0])))?.is_none() {
                self.reader.out.truncate(before);
                return Ok(());
            }
            self.tagged(&entry.fields[1], |value| entries.next_value_seed(value))?;
            end_length(self.reader.out, start);
            self.check_size()?;
        }
    }

    fn items<'de, A: SeqAccess<'de>>(
        &mut self,
        list: &'t Field,
        mut items: A,
    ) -> Result<(), A::Error> {
        if list.cardinality != Cardinality::Repeated
            || self.shape_of(list.kind) == Some(Shape::MapEntry)
        {
            return Err(self.reader.fail(Cause::WrongValue));
        }
        let mut before = self.reader.out.len();
        if list.is_packable() {
            push_tag(self.reader.out, list.number, WireType::Length);
            let start = start_length(self.reader.out);
            while items.next_element_seed(self.inner(Want::One(list.kind)))?.is_some() {
                self.check_size()?;
            }
            if self.reader.out.len() > start {
                end_length(self.reader.out, start);
                return Ok(());
            }
        } else {
            while self.tagged(list, |value| items.next_element_seed(value))?.is_some() {
                self.check_size()?;
                before = self.reader.out.len();
            }
        }
        // The last tag was written before it was known that no item follows.
        self.reader.out.truncate(before);
        Ok(())
    }

    fn check_size<E: de::Error>(&mut self) -> Result<(), E> {
        if self.reader.out.len() > MAX_MESSAGE_BYTES {
            return Err(self.reader.fail(Cause::MessageTooLarge));
        }
        Ok(())
    }

    /// `@type` may come last, so the object is read twice.
    fn any<E: de::Error>(self, object: &RawValue) -> Result<bool, E> {
        #[derive(Deserialize)]
        struct Typed {
            #[serde(rename = "@type")]
            url: String,
        }
        let text = object.get();
        let Some(inside) = text.strip_prefix('{') else {
            return Err(self.reader.fail(Cause::WrongValue));
        };
        if inside.trim_start() == "}" {
            return Ok(true);
        }
        let Ok(Typed { url }) = serde_json::from_str(text) else {
            return Err(self.reader.fail(Cause::NoPayloadType));
        };
        let name = url.rsplit('/').next().unwrap_or(&url);
        let found;
        let (types, index) = match self.types.index_of(name) {
            Some(index) => (self.types, index),
            None => {
                found = self.reader.payloads.find(name).map_err(|cause| self.reader.fail(cause))?;
                (&*found, 0)
            }
        };
        push_tag(self.reader.out, 1, WireType::Length);
        let start = start_length(self.reader.out);
        self.reader.out.extend_from_slice(url.as_bytes());
        end_length(self.reader.out, start);
        push_tag(self.reader.out, 2, WireType::Length);
        let start = start_length(self.reader.out);
        let payload = Value { reader: self.reader, types, want: Want::Payload(index) };
        payload.deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(E::custom)?;
        end_length(self.reader.out, start);
        Ok(true)
    }
}

/// An object's key, which is copied only if it has an escape.
#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Value<'_, '_, '_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_none<E: de::Error>(self) -> Result<bool, E> {
        Ok(false)
    }

    fn visit_some<D: Deserializer<'de>>(mut self, json: D) -> Result<bool, D::Error> {
        match self.want {
            Want::Field(field) if field.cardinality != Cardinality::Repeated => {
                self.tagged(field, |value| value.deserialize(json))
            }
            _ => json.deserialize_any(self),
        }
    }

    fn visit_unit<E: de::Error>(self) -> Result<bool, E> {
        self.token(Token::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<bool, E> {
        self.token(Token::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<bool, E> {
        self.token(Token::Integer(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<bool, E> {
        self.token(Token::Integer(number.into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<bool, E> {
        self.token(Token::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<bool, E> {
        self.token(Token::Text(text))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, object: A) -> Result<bool, A::Error> {
        const STRUCT_VALUE: usize = 4;
        let message = match self.want {
            Want::Field(map) => return self.nested(|value| value.entries(map, object)),
            Want::Payload(index) => {
                return self.nested(|value| value.members(&value.types.messages[index], object));
            }
            Want::One(Kind::Message(index)) => &self.types.messages[index],
            _ => return Err(self.reader.fail(Cause::WrongValue)),
        };
        match message.shape {
            Shape::Value => {
                self.tagged(&message.fields[STRUCT_VALUE], |value| value.visit_map(object))
            }
            Shape::Struct => self.nested(|value| value.entries(&message.fields[0], object)),
            shape if shape.has_own_json_form() => Err(self.reader.fail(Cause::WrongValue)),
            _ => self.nested(|value| value.members(message, object)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, array: A) -> Result<bool, A::Error> {
        const LIST_VALUE: usize = 5;
        let message = match self.want {
            Want::Field(list) => return self.nested(|value| value.items(list, array)),
            Want::One(Kind::Message(index)) => &self.types.messages[index],
            _ => return Err(self.reader.fail(Cause::WrongValue)),
        };
        match message.shape {
            Shape::Value => {
                self.tagged(&message.fields[LIST_VALUE], |value| value.visit_seq(array))
            }
            Shape::ListValue => self.nested(|value| value.items(&message.fields[0], array)),
            _ => Err(self.reader.fail(Cause::WrongValue)),
        }
    }
}
