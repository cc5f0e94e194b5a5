//! Options under other names that set one of our keys, as a copy of our option files would.

use prost_types::UninterpretedOption;

use super::Place;
use crate::proto::tokens::tokens;
use crate::text::short_name;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueKind {
    Flag,
    Text,
    Other,
}

/// The keys that decide a column. The kind of value tells them from `(buf.validate.field).ignore`.
const KEYS: [(Place, &str, ValueKind); 12] = [
    (Place::Field, "ignore", ValueKind::Flag),
    (Place::Field, "require", ValueKind::Flag),
    (Place::Field, "policy_tags", ValueKind::Text),
    (Place::Field, "name", ValueKind::Text),
    (Place::Field, "type_override", ValueKind::Text),
    (Place::Field, "bq_type", ValueKind::Text),
    (Place::Field, "description", ValueKind::Text),
    (Place::Field, "default_value", ValueKind::Text),
    (Place::Field, "default_value_expression", ValueKind::Text),
    (Place::Message, "use_json_names", ValueKind::Flag),
    (Place::Message, "extra_fields", ValueKind::Text),
    (Place::Message, "output_field_order", ValueKind::Other),
];

/// The first of our keys that the option sets.
pub(in crate::proto) fn key_of(option: &UninterpretedOption, place: Place) -> Option<&'static str> {
    // The OpenAPI options have a `description` and a `name` of their own.
    if option.name.first()?.name_part.contains("openapi") {
        return None;
    }
    let ours = |key: &str, kind| {
        KEYS.iter().find(|known| **known == (place, key, kind)).map(|(_, key, _)| *key)
    };
    if let ([_], Some(aggregate)) = (&option.name[..], &option.aggregate_value) {
        return settings(aggregate).into_iter().find_map(|(key, kind)| ours(key, kind));
    }
    let kind = if option.string_value.is_some() {
        ValueKind::Text
    } else {
        kind_of(option.identifier_value())
    };
    match &option.name[..] {
        [_, key] => ours(&key.name_part, kind),
        // Such an option has no fields, and its own name is the key.
        [only] => ours(short_name(&only.name_part), kind)
            .filter(|key| !matches!(*key, "name" | "description")),
        _ => None,
    }
}

/// The outermost `key: value` pairs of an option's text.
fn settings(aggregate: &str) -> Vec<(&str, ValueKind)> {
    let words: Vec<_> =
        tokens(aggregate).map(|token| token.text).filter(|word| *word != "[").collect();
    let (mut settings, mut depth) = (Vec::new(), 0);
    for window in words.windows(3) {
        match window {
            ["{" | "<", ..] => depth += 1,
            ["}" | ">", ..] => depth -= 1,
            [key, ":", value] if depth == 0 => settings.push((*key, kind_of(value))),
            _ => {}
        }
    }
    settings
}

fn kind_of(value: &str) -> ValueKind {
    match value {
        "true" | "True" | "t" | "1" => ValueKind::Flag,
        _ if value.starts_with(['"', '\'']) => ValueKind::Text,
        _ => ValueKind::Other,
    }
}
