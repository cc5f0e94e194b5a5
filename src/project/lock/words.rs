//! The words that a lock's lines are made of.

use std::borrow::Cow;
use std::sync::Arc;

use crate::enum_value::EnumValue;
use crate::schema::Conversion::{self, *};

/// Stands for a project or a dataset that the config leaves open.
pub(super) const UNKNOWN_PART: &str = "*";

const CONVERSIONS: &[(&str, Conversion)] = &[
    ("value", Value),
    ("json-text", JsonText),
    ("base64", Base64),
    ("microseconds", Microseconds),
    ("days", Days),
    ("timestamp", Timestamp),
    ("duration-seconds", DurationSeconds),
    ("duration-interval", DurationInterval),
    ("duration-text", DurationText),
    ("date", Date),
    ("time-of-day", TimeOfDay),
    ("lat-lng", LatLng),
    ("decimal", Decimal),
    ("record", Record),
    ("map", MapEntries),
    ("struct-json", StructJson),
    ("message-json", MessageJson),
    ("recursion-json", RecursionJson),
    ("message-bytes", MessageBytes),
    ("unknown", Unknown),
];

pub(super) fn conversion_word(conversion: &Conversion) -> Cow<'static, str> {
    match conversion {
        EnumName(_) => "enum-name".into(),
        EnumNumber(_) => "enum-number".into(),
        ListJson(item) => format!("list-of-{}", conversion_word(item)).into(),
        MapJson(item) => format!("map-of-{}", conversion_word(item)).into(),
        _ => CONVERSIONS
            .iter()
            .find(|(_, known)| known == conversion)
            .map_or("unknown", |(word, _)| word)
            .into(),
    }
}

pub(super) fn conversion_of(word: &str, values: Arc<[EnumValue]>) -> Option<Conversion> {
    let single = |word| match word {
        "enum-name" => Some(EnumName(values)),
        "enum-number" => Some(EnumNumber(values)),
        _ => CONVERSIONS.iter().find(|(known, _)| *known == word).map(|(_, known)| known.clone()),
    };
    match word.split_once("-of-") {
        Some(("list", item)) => Some(ListJson(Box::new(single(item)?))),
        Some(("map", item)) => Some(MapJson(Box::new(single(item)?))),
        _ => single(word),
    }
}

/// The conversion of a column whose line names none.
pub(super) fn usual_conversion(column: &crate::schema::Column) -> Conversion {
    if column.is_record() { Record } else { Value }
}

#[inline]
pub(super) fn is_plain(word: &str) -> bool {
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
