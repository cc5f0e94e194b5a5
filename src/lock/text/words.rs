//! The words that a lock's lines are made of.

use std::borrow::Cow;
use std::sync::Arc;

use crate::enum_value::EnumValue;
use crate::lock::Member;
use crate::schema::Conversion::{self, *};
use crate::schema::{Column, FieldKind, Kind, Mark};

/// Declares each word once, for writing and for reading. The match has no catch-all, so a conversion
/// that has no word does not compile.
macro_rules! conversion_words {
    ($($variant:ident $word:literal)*) => {
        pub(in crate::lock) fn conversion_word(conversion: &Conversion) -> Cow<'static, str> {
            match conversion {
                $($variant => $word.into(),)*
                EnumName(_) => "enum-name".into(),
                EnumNumber(_) => "enum-number".into(),
                ListJson(item) => format!("list-of-{}", conversion_word(item)).into(),
                Range(bound) => format!("range-of-{}", conversion_word(bound)).into(),
                MapJson(item) => format!("map-of-{}", conversion_word(item)).into(),
            }
        }

        fn single_conversion(word: &str, values: Arc<[EnumValue]>) -> Option<Conversion> {
            match word {
                $($word => Some($variant),)*
                "enum-name" => Some(EnumName(values)),
                "enum-number" => Some(EnumNumber(values)),
                _ => None,
            }
        }
    };
}

conversion_words! {
    Value "value"
    JsonText "json-text"
    Base64 "base64"
    Seconds "seconds"
    Milliseconds "milliseconds"
    Nanoseconds "nanoseconds"
    Microseconds "microseconds"
    Days "days"
    Timestamp "timestamp"
    DurationSeconds "duration-seconds"
    DurationInterval "duration-interval"
    DurationText "duration-text"
    Date "date"
    TimeOfDay "time-of-day"
    DateTime "date-time"
    LatLng "lat-lng"
    Decimal "decimal"
    Record "record"
    MapEntries "map"
    StructJson "struct-json"
    MessageJson "message-json"
    RecursionJson "recursion-json"
    MessageBytes "message-bytes"
    Unknown "unknown"
}

pub(super) fn conversion_of(word: &str, values: Arc<[EnumValue]>) -> Option<Conversion> {
    match word.split_once("-of-") {
        Some(("list", item)) => Some(ListJson(Box::new(single_conversion(item, values)?))),
        Some(("map", item)) => Some(MapJson(Box::new(single_conversion(item, values)?))),
        Some(("range", bound)) => Some(Range(Box::new(single_conversion(bound, values)?))),
        _ => single_conversion(word, values),
    }
}

/// The conversion of a column whose line names none.
pub(super) fn usual_conversion(column: &Column) -> Conversion {
    if column.is_record() { Record } else { Value }
}

/// The kind of a field whose column's line names none.
pub(super) fn implied_kind(conversion: &Conversion, column: Kind) -> Option<FieldKind> {
    let message = match conversion {
        Value => return FieldKind::usual_for(column).cloned(),
        JsonText => return Some(FieldKind::Text),
        Base64 => return Some(FieldKind::Bytes),
        Seconds | Milliseconds | Microseconds | Nanoseconds | Days => {
            return Some(FieldKind::Integer);
        }
        Timestamp => "google.protobuf.Timestamp",
        DurationSeconds | DurationInterval | DurationText => "google.protobuf.Duration",
        StructJson => "google.protobuf.Struct",
        _ => return None,
    };
    Some(FieldKind::Message(message.into()))
}

pub(in crate::lock) fn kind_words(kind: &FieldKind) -> Vec<&str> {
    match kind {
        FieldKind::Bool => vec!["bool"],
        FieldKind::Integer => vec!["integer"],
        FieldKind::Float => vec!["float"],
        FieldKind::Text => vec!["text"],
        FieldKind::Bytes => vec!["bytes"],
        FieldKind::Enum(name) => vec!["enum", name],
        FieldKind::Message(name) => vec!["message", name],
    }
}

/// The word for a kind that a lock of version 1 did not record.
pub(super) const UNKNOWN_KIND: &str = "unknown";

/// Takes a kind's words.
pub(super) fn kind_of<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<FieldKind> {
    Some(match words.next()? {
        "bool" => FieldKind::Bool,
        "integer" => FieldKind::Integer,
        "float" => FieldKind::Float,
        "text" => FieldKind::Text,
        "bytes" => FieldKind::Bytes,
        "enum" => FieldKind::Enum(words.next()?.into()),
        "message" => FieldKind::Message(words.next()?.into()),
        _ => return None,
    })
}

pub(super) fn push_kind(line: &mut String, kind: Option<&FieldKind>) {
    kind.map_or(vec![UNKNOWN_KIND], kind_words).into_iter().for_each(|word| push_word(line, word));
}

/// All that tells a member from another, in one word such as `tags=3:list:text`.
pub(in crate::lock) fn member_word(member: &Member) -> String {
    let numbered = format!("{}={}", member.name, member.number);
    let mut words = vec![numbered.as_str()];
    words.extend(member.is_list.then_some("list"));
    words.extend(member.kind.iter().flat_map(kind_words));
    words.join(":")
}

pub(super) fn mark_of(word: &str) -> Option<Mark> {
    u32::from_str_radix(word, 16).ok().map(Mark)
}

pub(super) fn push_mark(line: &mut String, key: &str, Mark(mark): Mark) {
    push_keyed(line, key, &format!("{mark:08x}"));
}

pub(super) fn numbered(word: &str) -> Option<(&str, i32)> {
    let (name, number) = word.rsplit_once('=')?;
    Some((name, number.parse().ok()?))
}

#[inline]
pub(super) fn push_numbered(line: &mut String, key: &str, name: &str, number: i32) {
    if is_plain(name) {
        push_keyed(line, key, name);
        line.push('=');
        *line += itoa::Buffer::new().format(number);
    } else {
        push_keyed(line, key, &format!("{name}={number}"));
    }
}

#[inline]
pub(super) fn push_keyed(line: &mut String, key: &str, word: &str) {
    *line += key;
    push_word(line, word);
}

#[inline]
fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"')
}

/// Appends a space and the word, as a JSON string unless it is plain.
#[inline]
pub(super) fn push_word(line: &mut String, word: &str) {
    line.push(' ');
    if is_plain(word) {
        line.push_str(word);
    } else {
        line.push_str(&serde_json::Value::from(word).to_string());
    }
}

/// `None` if a quoted word is broken.
pub(super) fn split_words(line: &str) -> Option<Vec<Cow<'_, str>>> {
    let mut words = Vec::with_capacity(8);
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        let end;
        if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            words.push(strings.next()?.ok()?.into());
            end = strings.byte_offset();
        } else {
            end = memchr::memchr(b' ', rest.as_bytes()).unwrap_or(rest.len());
            words.push(rest[..end].into());
        }
        rest = rest[end..].trim_ascii_start();
    }
    Some(words)
}
