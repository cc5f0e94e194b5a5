//! Seeded random bytes give the row that prost-reflect's decoding of them calls for.
//!
//! `MESSAGES=10000000 cargo test --release rows::property` is a long run of the same, as a fuzzer.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bqschemaupdater::{Encoder, Profile, RowFormat};
use fastrand::Rng;
use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, SerializeOptions,
    Value,
};
use serde_json::{Value as Json, json};

use super::delimited;
use crate::support::{Sandbox, proto};

const TYPES: [&str; 17] = [
    "double", "float", "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32",
    "fixed64", "sfixed32", "sfixed64", "bool", "string", "bytes", "Colour", "Inner",
];

fn descriptor(more: &str) -> MessageDescriptor {
    let mut fields = String::new();
    for (index, ty) in TYPES.iter().enumerate() {
        let n = index * 3 + 1;
        fields += &format!(
            "{ty} a{n} = {n}; optional {ty} b{n} = {}; repeated {ty} c{n} = {};\n",
            n + 1,
            n + 2
        );
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "m.proto",
        proto(&format!(
            "import 'google/protobuf/any.proto'; import 'google/protobuf/duration.proto';
            import 'google/protobuf/struct.proto'; import 'google/protobuf/timestamp.proto';
            enum Colour {{ NONE = 0; RED = 1; }}
            message Inner {{ sint64 n = 1; repeated string words = 2; Inner again = 3; map<uint32, bool> set = 4; }}
            message M {{
              {fields} {more}
              oneof choice {{ string text = 60; Inner inner = 61; int32 number = 70000; }}
              map<string, Inner> named = 63;
              map<sint32, Colour> numbered = 64;
            }}"
        )),
    );
    let mut compiler = protox::Compiler::new([&sandbox.root]).unwrap();
    compiler.open_file("m.proto").unwrap().descriptor_pool().get_message_by_name("t.M").unwrap()
}

fn wire_type(kind: &Kind) -> WireType {
    match kind {
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => WireType::SixtyFourBit,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => WireType::ThirtyTwoBit,
        Kind::String | Kind::Bytes | Kind::Message(_) => WireType::LengthDelimited,
        _ => WireType::Varint,
    }
}

fn push_value(rng: &mut Rng, kind: &Kind, depth: usize, out: &mut Vec<u8>) {
    let number = rng.u64(..).checked_shr(rng.u32(0..70)).unwrap_or(0);
    match (kind, wire_type(kind)) {
        (Kind::Message(inner), _) => out.extend(delimited(&random_message(rng, inner, depth + 1))),
        (_, WireType::LengthDelimited) => {
            let pieces = [
                "a",
                "b",
                "\"",
                "\\",
                "\n",
                "\0",
                "\x7f",
                "é",
                "😀",
                "/t.Inner",
                "seventeen letters",
            ];
            let text: String = (0..rng.usize(..4)).map(|_| rng.choice(pieces).unwrap()).collect();
            out.extend(delimited(text.as_bytes()));
        }
        (_, WireType::SixtyFourBit) => out.extend(number.to_le_bytes()),
        (_, WireType::ThirtyTwoBit) => out.extend((number as u32).to_le_bytes()),
        _ => encode_varint(number, out),
    }
}

/// Fields come in any order and any number of times, and lists both packed and not.
fn random_message(rng: &mut Rng, message: &MessageDescriptor, depth: usize) -> Vec<u8> {
    let (fields, mut out): (Vec<_>, _) = (message.fields().collect(), Vec::new());
    // With only a few fields to choose from, they often repeat.
    let first = rng.usize(..fields.len());
    let near = &fields[first..fields.len().min(first + 8)];
    for _ in 0..rng.usize(..=if depth == 0 { 12 } else { 5 - depth }) {
        let field = rng.choice(near).unwrap();
        let kind = field.kind();
        if rng.u8(..20) == 0 {
            encode_key(999, wire_type(&kind), &mut out);
            push_value(rng, &kind, depth, &mut out);
        } else if field.is_list() && wire_type(&kind) != WireType::LengthDelimited && rng.bool() {
            let mut packed = Vec::new();
            (0..rng.usize(..3)).for_each(|_| push_value(rng, &kind, depth, &mut packed));
            encode_key(field.number(), WireType::LengthDelimited, &mut out);
            out.extend(delimited(&packed));
        } else {
            encode_key(field.number(), wire_type(&kind), &mut out);
            push_value(rng, &kind, depth, &mut out);
        }
    }
    out
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..=bytes.len());
        match rng.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, rng.u8(..)),
            _ if at == bytes.len() => {}
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
}

fn expected_value(field: &FieldDescriptor, value: &Value) -> Json {
    let float = |text: String| match text.as_str() {
        "NaN" => json!("NaN"),
        "inf" | "-inf" => json!(text.replace("inf", "Infinity")),
        _ => json!(text.parse::<f64>().unwrap()),
    };
    match value {
        Value::Bool(value) => json!(value),
        Value::I32(number) => json!(number),
        Value::U32(number) => json!(number),
        Value::I64(number) if number.unsigned_abs() <= 1 << 53 => json!(number),
        Value::I64(number) => json!(number.to_string()),
        Value::U64(number) => json!(number.to_string()),
        Value::F32(number) => {
            float(serde_json::to_string(number).unwrap().replace("null", &number.to_string()))
        }
        Value::F64(number) => float(number.to_string()),
        Value::String(text) => json!(text),
        Value::Bytes(bytes) => json!(BASE64_STANDARD.encode(bytes)),
        Value::EnumNumber(number) => match field.kind().as_enum().unwrap().get_value(*number) {
            Some(value) => json!(value.name()),
            None => json!(number.to_string()),
        },
        Value::Message(message) if field.name() == "again" => {
            let options = SerializeOptions::new().use_proto_field_name(true);
            message.serialize_with_options(serde_json::value::Serializer, &options).unwrap()
        }
        Value::Message(message) => expected_row(message),
        Value::List(items) => items.iter().map(|item| expected_value(field, item)).collect(),
        Value::Map(map) => {
            let entry = field.kind().as_message().unwrap().clone();
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let pair = |(key, value): (&prost_reflect::MapKey, _)| {
                json!({
                    "key": expected_value(&entry.map_entry_key_field(), &key.clone().into()),
                    "value": expected_value(&entry.map_entry_value_field(), value),
                })
            };
            entries.into_iter().map(pair).collect()
        }
    }
}

fn expected_row(message: &DynamicMessage) -> Json {
    let mut row = serde_json::Map::new();
    for field in message.descriptor().fields() {
        if message.has_field(&field)
            || !(field.supports_presence() || field.is_list() || field.is_map())
        {
            row.insert(field.name().to_owned(), expected_value(&field, &message.get_field(&field)));
        }
    }
    row.into()
}

/// Drops empty lists, which are the same as none, and parses the JSON of each cut recursion.
fn normalise(value: &mut Json) {
    match value {
        Json::Array(items) => items.iter_mut().for_each(normalise),
        Json::Object(members) => {
            members.retain(|_, member| *member != json!([]));
            if let Some(Json::String(text)) = members.get("again") {
                members["again"] = serde_json::from_str(text).unwrap();
            }
            members.values_mut().for_each(normalise);
        }
        // prost-reflect takes a negative zero for a field that is not set.
        Json::Number(number) if number.is_f64() => *value = json!(number.as_f64().unwrap() + 0.0),
        _ => {}
    }
}

/// Each message's bytes, and whether they were damaged.
fn samples(message: MessageDescriptor) -> impl Iterator<Item = (Vec<u8>, bool)> {
    let count = std::env::var("MESSAGES").map_or(10_000, |count| count.parse().unwrap());
    (0..count).map(move |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = random_message(&mut rng, &message, 0);
        let is_damaged = rng.bool();
        if is_damaged {
            damage(&mut rng, &mut bytes);
        }
        (bytes, is_damaged)
    })
}

#[test]
fn whatever_prost_reflect_decodes_gives_the_same_values() {
    let message = descriptor("");
    let encoder = Encoder::new(&message, Profile::StorageWrite).unwrap();
    let mut compared = 0;
    for (bytes, is_damaged) in samples(message.clone()) {
        let mut out = Vec::new();
        let result = encoder.encode(&bytes, RowFormat::Load, &mut out);
        // prost-reflect reads a map whatever its tag's wire type says, which protobuf does not.
        if is_damaged && !matches!(result, Ok(encoded) if !encoded.has_unknown_fields) {
            continue;
        }
        if let Ok(decoded) = DynamicMessage::decode(message.clone(), &*bytes) {
            assert!(result.is_ok(), "{bytes:02x?}: {result:?}");
            let (mut row, mut expected) =
                (serde_json::from_slice(&out).unwrap(), expected_row(&decoded));
            normalise(&mut row);
            normalise(&mut expected);
            assert_eq!(row, expected, "{bytes:02x?}");
            compared += 1;
        }
    }
    assert!(compared > 5000);
}

#[test]
fn any_bytes_give_one_row_in_every_format_or_in_none() {
    let message = descriptor(
        "google.protobuf.Timestamp at = 52; repeated google.protobuf.Duration waits = 53;
        google.protobuf.Struct extra = 54; Tree tree = 55;
        message Tree { Tree child = 1; google.protobuf.Any any = 2; google.protobuf.Value value = 3; }",
    );
    let encoder = Encoder::new(&message, Profile::StorageWrite).unwrap();
    for (bytes, _) in samples(message) {
        let (mut json, mut wire) = (Vec::new(), Vec::new());
        let is_row = encoder.encode(&bytes, RowFormat::Load, &mut json).is_ok();
        assert_eq!(encoder.encode(&bytes, RowFormat::StorageWrite, &mut wire).is_ok(), is_row);
        assert_eq!(serde_json::from_slice::<Json>(&json).is_ok(), is_row, "{bytes:02x?}");
        assert!(!json.contains(&b'\n') && (is_row || json.is_empty() && wire.is_empty()));
    }
}
