//! The edges of protobuf's JSON mapping.

use crate::support::{Run, Sandbox, proto};

fn encode(line: &str) -> Run {
    let sandbox = Sandbox::new();
    let file = "import 'google/protobuf/any.proto'; import 'google/protobuf/empty.proto';
        message M {
          optional int64 signed = 1; optional uint64 unsigned = 2; optional float small = 3; optional double large = 4;
          optional State state = 5; repeated M inner = 6; google.protobuf.Any any = 7; string text = 8;
          map<string, int32> counts = 9;
        }
        enum State { UNKNOWN = 0; }";
    let config = "[tables.t]\nmessage = 't.M'\n[tables.t.columns]
        unsigned.type = 'NUMERIC'\nany.type = 'JSON'\ntext.type = 'FLOAT64'\ncounts = { type = 'JSON', mode = 'REPEATED' }";
    sandbox.write("m.proto", proto(file)).write("bqschema.toml", config);
    sandbox.answer("encode --from json", line)
}

#[test]
fn a_value_that_its_field_cannot_hold_is_a_bad_row() {
    for (line, place) in [
        (r#"{"signed": 9223372036854775808}"#, "field `signed`"),
        (r#"{"signed": -9223372036854775809}"#, "field `signed`"),
        (r#"{"unsigned": 18446744073709551616}"#, "field `unsigned`"),
        (r#"{"small": "1e39"}"#, "field `small`"),
        (r#"{"large": "1e999"}"#, "field `large`"),
        (r#"{"text": "1e999"}"#, "column `text`"),
        (r#"{"state": "SECRET", "other": 1}"#, "field `state`"),
        (r#"{"inner": [{}, {"state": "SECRET"}]}"#, "field `inner.state`"),
        (r#"{"state": "SECRET"}"#, "enum `t.State` has no value of that name"),
        (r#"{"signed": 1.5}"#, "field `signed`"),
        (r#"{"large": "nan"}"#, "field `large`"),
        (r#"{"inner": [null]}"#, "field `inner`"),
        (r#"{"signed": 1, "signed": 2}"#, "given twice"),
        (r#"{"any": {"n": "SECRET"}}"#, "field `any`: the `Any` has no `@type`"),
        (
            r#"{"any": {"@type": "x/t.No", "n": "SECRET"}}"#,
            "the type `t.No` of the `Any` is not found",
        ),
        (r#"{"any": {"@type": "x/t.M", "state": "SECRET"}}"#, "field `any.state`"),
        (r#"{"inner": {}}"#, "field `inner`"),
        (r#"{"counts": {"SECRET": true}}"#, "field `counts`"),
    ] {
        let run = encode(line).exits(2).says(place);
        assert!(!run.mentions("SECRET"), "{run:?}");
    }
}

#[test]
fn values_at_the_edge_are_kept() {
    for (line, part) in [
        (r#"{"signed": 9223372036854775807}"#, r#""signed":"9223372036854775807""#),
        (r#"{"unsigned": "18446744073709551615"}"#, r#""unsigned":"18446744073709551615""#),
        (r#"{"signed": "1e3"}"#, r#""signed":1000"#),
        (r#"{"small": 3.4028235e+38}"#, r#""small":3.4028235e+38"#),
        (r#"{"large": "-Infinity"}"#, r#""large":"-Infinity""#),
        (
            r#"{"any": {"@type": "x/google.protobuf.Empty"}}"#,
            r#""any":{"@type":"x/google.protobuf.Empty"}"#,
        ),
        (r#"{"counts": {"": 0}}"#, r#""counts":[{"key":"","value":0}]"#),
    ] {
        encode(line).exits(0).says(part);
    }
}

#[test]
fn nesting_is_limited_also_through_an_any() {
    let nested =
        |open: &str, close: &str| format!("{}{{}}{}", open.repeat(5000), close.repeat(5000));
    for json in [
        nested(r#"{"inner": ["#, "]}"),
        format!(r#"{{"any": {}}}"#, nested(r#"{"@type": "x/t.M", "any": "#, "}")),
    ] {
        encode(&json).exits(2).says("limit of 126 levels");
    }
}

#[test]
fn opentelemetrys_ids_are_hex() {
    let sandbox = Sandbox::new();
    sandbox.write("m.proto", "syntax = 'proto3'; package opentelemetry.proto.x; message S { bytes span_id = 1; bytes other = 2; }");
    let encode = |json| sandbox.answer("encode -m opentelemetry.proto.x.S --from json", json);
    encode(r#"{"spanId": "00fF", "other": "00fF"}"#)
        .exits(0)
        .says(r#"{"span_id":"AP8=","other":"00fF"}"#);
    encode(r#"{"spanId": "AP8="}"#).exits(2).says("not hex");
}
