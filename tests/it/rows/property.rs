//! Seeded random bytes give the row that prost-reflect's decoding of them calls for.
//!
//! `MESSAGES=10000000 cargo test --release rows::property` is a long run of the same, as a fuzzer.

use std::io::{Cursor, Read};
use std::num::NonZeroUsize;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bqschemaupdater::{Encoder, Event, InputFormat, Profile, RowFormat};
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

const GOOGLES_TYPES: &str =
    "google.protobuf.Timestamp at = 52; repeated google.protobuf.Duration waits = 53;
    google.protobuf.Struct extra = 54; Tree tree = 55;
    message Tree { Tree child = 1; google.protobuf.Any any = 2; google.protobuf.Value value = 3; }";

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
    let encoder = Encoder::new(&message, Profile::StorageWrite).unwrap().ignoring_unknown();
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
    let message = descriptor(GOOGLES_TYPES);
    let encoder = Encoder::new(&message, Profile::StorageWrite).unwrap().ignoring_unknown();
    for (bytes, _) in samples(message) {
        let (mut json, mut wire) = (Vec::new(), Vec::new());
        let is_row = encoder.encode(&bytes, RowFormat::Load, &mut json).is_ok();
        assert_eq!(encoder.encode(&bytes, RowFormat::StorageWrite, &mut wire).is_ok(), is_row);
        assert_eq!(serde_json::from_slice::<Json>(&json).is_ok(), is_row, "{bytes:02x?}");
        assert!(!json.contains(&b'\n') && (is_row || json.is_empty() && wire.is_empty()));
    }
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>, Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = self.1.usize(1..200).min(buffer.len());
        self.0.read(&mut buffer[..most])
    }
}

/// The rows and the rejected bytes.
fn stream(
    encoder: &Encoder,
    format: InputFormat,
    input: impl Read + Send + 'static,
) -> [Vec<u8>; 2] {
    let [mut rows, mut rejects] = [Vec::new(), Vec::new()];
    let builder = encoder.stream().from(format).threads(NonZeroUsize::MIN);
    for event in builder.reader(input).start().unwrap() {
        match event.unwrap() {
            Event::Rows(bytes) => rows.extend(bytes),
            Event::BadRow(bytes, _) | Event::MoreOfBadRow(bytes) => rejects.extend(bytes),
            _ => unreachable!(),
        }
    }
    [rows, rejects]
}

/// Messages that have a JSON form, each as prost-reflect reads it back from there.
fn with_json(message: &MessageDescriptor) -> impl Iterator<Item = (DynamicMessage, String)> {
    samples(message.clone()).filter_map(|(bytes, _)| {
        let json =
            serde_json::to_string_pretty(&DynamicMessage::decode(message.clone(), &*bytes).ok()?)
                .ok()?;
        let mut text = serde_json::Deserializer::from_str(&json);
        Some((DynamicMessage::deserialize(message.clone(), &mut text).ok()?, json))
    })
}

#[test]
fn json_and_text_give_the_row_of_the_message_that_prost_reflect_reads() {
    let message = descriptor(GOOGLES_TYPES);
    let (encoder, mut compared) = (Encoder::new(&message, Profile::StorageWrite).unwrap(), 0);
    let parsed = |row: &[u8]| {
        let mut row = serde_json::from_slice(row).unwrap_or_default();
        normalise(&mut row);
        row
    };
    for (index, (decoded, json)) in with_json(&message).enumerate() {
        let (mut expected, mut from_json) = (Vec::new(), Vec::new());
        compared +=
            usize::from(encoder.encode_message(&decoded, RowFormat::Load, &mut expected).is_ok());
        let result = encoder.encode_json(json.as_bytes(), RowFormat::Load, &mut from_json);
        assert_eq!(parsed(&from_json), parsed(&expected), "{json}: {result:?}");
        if index % 10 == 0 {
            let text = decoded.to_text_format();
            let [from_text, _] = stream(&encoder, InputFormat::Text, Cursor::new(text.clone()));
            assert_eq!(parsed(&from_text), parsed(&expected), "{text}");
        }
    }
    assert!(compared > 4000);
}

#[test]
fn damaged_streams_give_the_same_whole_rows_however_they_are_cut_into_reads() {
    let message = descriptor(GOOGLES_TYPES);
    let encoder = Encoder::new(&message, Profile::StorageWrite).unwrap();
    let (mut messages, mut rng) = (with_json(&message), Rng::with_seed(1));
    while let few @ [(first, _), ..] = &Vec::from_iter(messages.by_ref().take(40))[..] {
        let wires = || few.iter().map(|(message, _)| prost::Message::encode_to_vec(message));
        let texts = || few.iter().map(|(_, json)| json.as_str());
        for (format, mut input) in [
            (InputFormat::Binary, wires().flat_map(|wire| delimited(&wire)).collect()),
            (
                InputFormat::Length32,
                wires()
                    .flat_map(|wire| [&(wire.len() as u32).to_be_bytes(), &wire[..]].concat())
                    .collect(),
            ),
            (
                InputFormat::Base64,
                wires()
                    .map(|wire| BASE64_STANDARD.encode(wire) + "\n")
                    .collect::<String>()
                    .into_bytes(),
            ),
            (InputFormat::Json, Vec::from_iter(texts()).join("\n").into_bytes()),
            (InputFormat::Json, format!("[{}]", Vec::from_iter(texts()).join(",\n")).into_bytes()),
            (
                InputFormat::Json,
                texts().map(|json| json.replace('\n', "") + "\n").collect::<String>().into_bytes(),
            ),
            (InputFormat::Text, first.to_text_format().into_bytes()),
        ] {
            damage(&mut rng, &mut input);
            let at_once = stream(&encoder, format, Cursor::new(input.clone()));
            let trickled =
                stream(&encoder, format, Trickle(Cursor::new(input.clone()), rng.fork()));
            assert!(at_once == trickled, "{format:?}: {}", String::from_utf8_lossy(&input));
            for row in at_once[0].split_inclusive(|byte| *byte == b'\n') {
                assert!(serde_json::from_slice::<Json>(row).unwrap().is_object());
            }
        }
    }
}
