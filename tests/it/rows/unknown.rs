//! A part of a message that no column holds makes a bad row, unless it was left out on purpose.

use bqschemaupdater::RowFormat;

use super::{encoder_of, hex, json_row, row};
use crate::support::proto;
use crate::support::story::Story;

#[test]
fn an_unknown_field_is_named_or_else_skipped_and_reported() {
    let file = "syntax = 'proto2'; package t; import 'google/protobuf/timestamp.proto';
        message M { optional int32 a = 1; optional Inner inner = 2; optional Inner whole = 3;
          optional Inner raw = 4; optional google.protobuf.Timestamp at = 5; optional Nothing none = 6;
          extensions 100 to 199; }
        message Inner { optional int32 n = 1; } message Nothing {}";
    let encoder = encoder_of(file, "columns.whole.type = 'JSON'\ncolumns.raw.type = 'BYTES'");
    for (message, cause, kept) in [
        ("0801 3801", "`t.M` has no field 7", r#"{"a":1}"#),
        ("3b 0801 3c", "`t.M` has no field 7", "{}"),
        ("0a00", "field 1 of `t.M` was written as another type", "{}"),
        ("a00601", "field 100 of `t.M` is an extension", "{}"),
        ("1202 1001", "`t.Inner` has no field 2", r#"{"inner":{}}"#),
        ("1a02 1001", "`t.Inner` has no field 2", r#"{"whole":{}}"#),
        ("2204 0801 1001", "`t.Inner` has no field 2", r#"{"raw":"CAE="}"#),
        (
            "2a02 1801",
            "`google.protobuf.Timestamp` has no field 3",
            r#"{"at":"1970-01-01T00:00:00Z"}"#,
        ),
        ("3202 0801", "`t.Nothing` has no field 1", "{}"),
    ] {
        assert!(row(&encoder, &hex(message)).starts_with(cause), "{message}");
        let mut out = Vec::new();
        let encoded = encoder.ignoring_unknown().encode(&hex(message), RowFormat::Load, &mut out);
        assert_eq!((encoded.unwrap().has_unknown_fields, &out[..]), (true, kept.as_bytes()));
    }
    assert_eq!(row(&encoder, &hex("3200")), "{}");
    let refused = |json| json_row(&encoder, json, RowFormat::Load);
    assert_eq!(refused(r#"{"inner": {"m": 1}}"#), "`t.Inner` has no field `m`");
    assert!(refused(r#"{"[t.x]": 1}"#).starts_with("field [t.x] of `t.M` is an extension"));
}

#[test]
fn an_envelope_is_blamed_and_not_the_column_that_it_leaves_empty() {
    let encoder =
        encoder_of("syntax = 'proto2'; package t; message M { required int32 a = 1; }", "");
    assert_eq!(row(&encoder, &hex("1202 0801")), "`t.M` has no field 2");
}

#[test]
fn reserved_and_ignored_fields_are_skipped_on_purpose() {
    let file =
        proto("message M { int32 a = 1; int32 b = 2; reserved 5 to 9; reserved 'old_name'; }");
    let encoder = encoder_of(&file, "columns.b.ignore = true");
    assert_eq!(row(&encoder, &hex("0801 1001 2801 4801")), r#"{"a":1}"#);
    assert_eq!(row(&encoder, &hex("5001")), "`t.M` has no field 10");
    let json = r#"{"a": 1, "b": 2, "old_name": [], "oldName": {"x": 1}}"#;
    assert_eq!(json_row(&encoder, json, RowFormat::Load), r#"{"a":1}"#);
}

#[test]
fn the_lock_tells_a_removed_field_from_a_renamed_one() {
    let messages = "message M { string id = 1; string old_one = 2; Part part = 3; Doc doc = 4; string was = 5; }
        message Part { int32 n = 1; int32 gone = 2; } message Doc { int32 n = 1; int32 lost = 2; }";
    let story = Story::start(messages, "columns.doc.type = 'JSON'");
    story.proto(
        "message M { string id = 1; Part part = 3; Doc doc = 4; string now = 5; }
        message Part { int32 n = 1; } message Doc { int32 n = 1; }",
    );
    story.run("generate --accept column-removed --accept column-renamed --reason meant").exits(0);
    story.write("in", hex("120162 1a021001 22021001"));
    story.run("encode --from message --input in").exits(0);
    story
        .answer("encode --from json", r#"{"oldOne": "b", "part": {"gone": 1}, "doc": {"lost": 1}}"#)
        .exits(0);
    story.answer("encode --from text", "old_one: 'b' part { gone: 1 }").exits(0);
    story.answer("encode --from json", r#"{"was": "b"}"#).exits(2).says("no field `was`");
}

#[test]
fn a_part_that_the_profile_drops_is_not_lost_in_silence() {
    let file = proto(
        "import 'google/protobuf/struct.proto'; message M { M next = 1; google.protobuf.Struct s = 2; }",
    );
    let encoder = encoder_of(&file, "profile = 'protoc-gen-bq-schema'");
    for (json, field) in [
        (r#"{"next": {}}"#, "t.M.next"),
        (r#"{"s": {"a": {}}}"#, "google.protobuf.Value.struct_value"),
        (r#"{"s": {"a": [1]}}"#, "google.protobuf.ListValue.values"),
    ] {
        let refusal = json_row(&encoder, json, RowFormat::Load);
        assert!(refusal.starts_with(&format!("field `{field}` is set")), "{refusal}");
    }
    assert!(json_row(&encoder, r#"{"s": {"a": 1}}"#, RowFormat::Load).contains("number_value"));
}
