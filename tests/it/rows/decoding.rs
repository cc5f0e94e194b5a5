//! Protobuf's rules, the limits and the Storage Write form, through the library.

use bqschemaupdater::RowFormat;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};
use prost_types::{DescriptorProto, FileDescriptorProto};
use serde_json::json;

use super::{delimited, encoder_of, hex, row};
use crate::support::proto;

#[test]
fn groups_and_editions_decode_as_their_features_say() {
    let proto2 = "syntax = 'proto2'; package t;
        message M { repeated group Item = 1 { optional int32 n = 2 [default = 5]; } }";
    assert_eq!(row(&encoder_of(proto2, ""), &hex("0b 1001 0c 0b 0c")), r#"{"item":[{"n":1},{}]}"#);

    let edition = "edition = '2023'; package t;
        option features.message_encoding = DELIMITED;
        message M {
          Inner inner = 1;
          int32 explicit = 2;
          int32 implicit = 3 [features.field_presence = IMPLICIT];
          map<int32, Inner> by_id = 4;
        }
        message Inner { int32 n = 1; }";
    assert_eq!(
        row(&encoder_of(edition, ""), &hex("0b 0807 0c 22 06 0801 12 02 0802")),
        r#"{"inner":{"n":7},"implicit":0,"by_id":[{"key":1,"value":{"n":2}}]}"#
    );
}

#[test]
fn an_any_of_an_unknown_type_keeps_its_bytes() {
    let file =
        proto("import 'google/protobuf/any.proto'; message M { google.protobuf.Any any = 1; }");
    let encoder = encoder_of(&file, "columns.any.type = 'JSON'");
    assert_eq!(
        row(&encoder, &hex("0a08 0a03782f79 1201ff")),
        r#"{"any":{"@type":"x/y","value":"/w=="}}"#
    );
}

#[test]
fn broken_bytes_name_their_column() {
    let encoder =
        encoder_of(&proto("message M { Inner inner = 1; } message Inner { string text = 1; }"), "");
    for (message, reason) in [
        ("0a03 0a01ff", "column `inner.text`: the text is not UTF-8"),
        (
            "0a02 0a05 1801 1801 1801",
            "column `inner`: the bytes are not a protobuf message: a value runs past",
        ),
        ("0a ffffffffffffffff7f", "a value runs past"),
        ("18 ffffffffffffffffffff01", "a varint is cut short or too long"),
        ("00", "no valid field number"),
        ("0f", "no valid wire type"),
        ("1b", "a group does not end"),
        ("1b 24", "a group ends that has not started"),
    ] {
        let found = row(&encoder, &hex(message));
        assert!(found.contains(reason), "{message}: {found}");
    }
}

#[test]
fn depth_and_size_have_limits() {
    let encoder = encoder_of(&proto("message M { M child = 1; }"), "");
    let nested =
        |depth| (1..depth).fold(Vec::new(), |inner, _| [vec![0x0a], delimited(&inner)].concat());
    assert_eq!(row(&encoder, &nested(100)).matches("child").count(), 99);
    assert!(row(&encoder, &nested(101)).contains("nested more than 100 deep"));
    assert!(row(&encoder, &[0x1b; 100_000]).contains("nested more than 100 deep"));
    assert!(row(&encoder, &vec![0; (128 << 20) + 1]).contains("limit of 128 MiB"));

    // Each item of two bytes becomes a RECORD of more than 3,000.
    let fields: String = (1..=12).map(|n| format!("int32 {}{n} = {n};", "f".repeat(280))).collect();
    let encoder = encoder_of(
        &proto(&format!("message M {{ repeated Wide all = 1; }} message Wide {{ {fields} }}")),
        "",
    );
    assert!(row(&encoder, &hex("0a00").repeat(1_000_000)).contains("limit of 256 MiB"));
}

#[test]
fn storage_write_rows_decode_with_nothing_but_the_descriptor() {
    let file = proto(
        "import 'google/protobuf/duration.proto'; import 'google/protobuf/timestamp.proto';
        message M {
          int32 zero = 1; optional int32 unset = 2; State state = 3; uint64 big = 4; string mail = 5;
          google.protobuf.Timestamp at = 6; google.protobuf.Duration wait = 7; map<string, float> rates = 8;
        }
        enum State { UNKNOWN = 0; }",
    );
    let encoder = encoder_of(&file, "profile = 'storage-write'\ncolumns.mail.name = 'e-mail'");
    let descriptor = encoder.descriptor();
    // The option `column_name` has the number 454943157.
    assert!(
        descriptor
            .windows(12)
            .any(|bytes| bytes == [&hex("aa9bbcc70d 06")[..], b"e-mail"].concat())
    );
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(FileDescriptorProto {
        name: Some("row.proto".to_owned()),
        message_type: vec![DescriptorProto::decode(&*descriptor).unwrap()],
        ..Default::default()
    })
    .unwrap();

    let mut out = Vec::new();
    let message = hex("20ffffffffffffffffff01 3202 0801 3a02 083d 4205 15cdcccc3d");
    encoder.encode(&message, RowFormat::StorageWrite, &mut out).unwrap();
    let decoded = DynamicMessage::decode(pool.get_message_by_name("M").unwrap(), &*out).unwrap();
    assert_eq!(
        serde_json::to_value(decoded).unwrap(),
        json!({
            "zero": "0", "state": "UNKNOWN", "big": "18446744073709551615", "column1": "",
            "at": "1000000", "wait": "0-0 0 0:1:1", "rates": [{"key": "", "value": 0.1}],
        })
    );
}

#[test]
fn threads_share_an_encoder_of_prost_messages() {
    let encoder = encoder_of(&proto("message M { int64 seconds = 1; int32 nanos = 2; }"), "");
    std::thread::scope(|scope| {
        for seconds in 0..4 {
            let encoder = &encoder;
            scope.spawn(move || {
                let (message, mut out) = (prost_types::Duration { seconds, nanos: 5 }, Vec::new());
                encoder.encode_message(&message, RowFormat::InsertAll, &mut out).unwrap();
                assert_eq!(out, format!(r#"{{"seconds":{seconds},"nanos":5}}"#).as_bytes());
            });
        }
    });
}

#[test]
fn long_text_with_escapes_is_written_whole() {
    let encoder = encoder_of(&proto("message M { string s = 1; }"), "");
    for unit in ["\"", "é\n", "a\u{1}€"] {
        let json = serde_json::json!({ "s": unit.repeat(70_000) }).to_string();
        assert!(
            super::json_row(&encoder, &json, bqschemaupdater::RowFormat::Load) == json,
            "{unit:?}"
        );
    }
}
