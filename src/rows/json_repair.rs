//! Covers the few places where prost-reflect reads protobuf's JSON form wrongly.
//!
//! It clamps numbers that are too large, refuses some valid ones, and can skip unknown fields only
//! by skipping unknown enum names too. A line that may be affected is first read as plain JSON and
//! put right here.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value};
use serde_json::{Map, Value as Json};

/// Whether a message has a value that a number which was too large would have become.
pub(super) fn may_be_clamped(message: &DynamicMessage) -> bool {
    message.fields().any(|(_, value)| is_extreme(value))
}

fn is_extreme(value: &Value) -> bool {
    match value {
        Value::I64(number) => *number == i64::MIN || *number == i64::MAX,
        Value::U64(number) => *number == u64::MAX,
        Value::F32(number) => number.is_infinite(),
        Value::F64(number) => number.is_infinite(),
        Value::Message(message) => may_be_clamped(message),
        Value::List(items) => items.iter().any(is_extreme),
        Value::Map(entries) => entries.values().any(is_extreme),
        _ => false,
    }
}

pub(super) fn field_for_key(message: &MessageDescriptor, key: &str) -> Option<FieldDescriptor> {
    message.get_field_by_json_name(key).or_else(|| message.get_field_by_name(key))
}

#[derive(Default)]
pub(super) struct Repair {
    pub has_unknown_fields: bool,
}

impl Repair {
    pub fn message(&mut self, json: &mut Json, message: &MessageDescriptor) {
        match (message.full_name().strip_prefix("google.protobuf."), json) {
            (Some("Struct" | "Value" | "ListValue"), _) => {}
            (Some("Any"), Json::Object(members)) => self.any(members, message),
            (_, Json::Object(members)) => self.members(members, message),
            // A wrapper is written as its one value.
            (Some(_), json) => {
                if let Some(field) = message.get_field_by_name("value") {
                    self.value(json, &field.kind());
                }
            }
            (None, _) => {}
        }
    }

    fn members(&mut self, members: &mut Map<String, Json>, message: &MessageDescriptor) {
        members.retain(|key, member| {
            let Some(field) = field_for_key(message, key) else {
                self.has_unknown_fields = true;
                return false;
            };
            match (member, field.kind()) {
                (Json::Object(entries), Kind::Message(entry)) if field.is_map() => {
                    for value in entries.values_mut() {
                        self.value(value, &entry.map_entry_value_field().kind());
                    }
                }
                (Json::Array(items), kind) if field.is_list() => {
                    for item in items {
                        self.value(item, &kind);
                    }
                }
                (member, kind) => self.value(member, &kind),
            }
            true
        });
    }

    fn any(&mut self, members: &mut Map<String, Json>, any: &MessageDescriptor) {
        let name =
            members.get("@type").and_then(Json::as_str).and_then(|url| url.rsplit('/').next());
        let Some(inner) = name.and_then(|name| any.parent_pool().get_message_by_name(name)) else {
            return;
        };
        if inner.full_name() == "google.protobuf.Empty" {
            members.entry("value").or_insert(Map::new().into());
        } else if inner.full_name().starts_with("google.protobuf.") {
            if let Some(value) = members.get_mut("value") {
                self.message(value, &inner);
            }
        } else if let Some(url) = members.remove("@type") {
            self.members(members, &inner);
            members.insert("@type".to_owned(), url);
        }
    }

    fn value(&mut self, json: &mut Json, kind: &Kind) {
        match kind {
            Kind::Message(message) => self.message(json, message),
            Kind::String | Kind::Bytes | Kind::Bool | Kind::Enum(_) => {}
            _ => number(json, kind),
        }
    }
}

/// A number that is too large becomes `false`, which prost-reflect then refuses in that place.
fn number(json: &mut Json, kind: &Kind) {
    const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;
    const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;
    let is_float = matches!(kind, Kind::Float | Kind::Double);
    let number = match &*json {
        Json::Number(number) if number.is_f64() => number.as_f64(),
        Json::String(text) if text.contains(|c: char| c.is_ascii_digit()) => text.parse().ok(),
        _ => None,
    };
    let Some(number) = number else { return };
    let fits = match kind {
        Kind::Float => (number as f32).is_finite(),
        Kind::Double => number.is_finite(),
        // Quoted digits are read exactly, and are refused if they are too many.
        _ if json.is_string() => true,
        Kind::Uint64 | Kind::Fixed64 => number < 2.0 * TWO_TO_THE_63,
        _ => number.abs() < TWO_TO_THE_63,
    };
    if !fits {
        *json = false.into();
    } else if *kind == Kind::Float {
        // The shortest decimal of the largest float is a little larger than it.
        *json = f64::from(number as f32).into();
    } else if !is_float && number.abs() < LARGEST_EXACT {
        // A quoted integer may have an exponent.
        *json = number.into();
    }
}
