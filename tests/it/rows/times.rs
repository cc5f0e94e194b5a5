//! Units, zones, ranges and defaults.

use bqschemaupdater::RowFormat::{InsertAll, Load, StorageWrite};
use prost::Message;
use prost_types::DescriptorProto;
use prost_types::field_descriptor_proto::Type;

use super::{encoder_of, hex, json_row};
use crate::support::story::Story;
use crate::support::{Sandbox, proto};

const IMPORTS: &str = "import 'google/protobuf/timestamp.proto'; import 'google/protobuf/wrappers.proto';
    import 'google/type/datetime.proto'; import 'google/type/interval.proto'; import 'google/type/date.proto';";

/// The value that a field of this type and override gets from this JSON, or why it gets none.
fn value(field: &str, column: &str, json: &str) -> String {
    let more = "message Days { optional int32 start = 1; optional int32 end = 2; }
        message Millis { int64 end = 1; int64 start = 2; } message Texts { string start = 1; string end = 2; }";
    let file = proto(&format!("{IMPORTS} message M {{ {field} v = 1; }} {more}"));
    let encoder = encoder_of(&file, &format!("columns.v = {{ {column} }}"));
    let row = json_row(&encoder, &format!(r#"{{"v": {json}}}"#), Load);
    row.strip_prefix(r#"{"v":"#)
        .and_then(|rest| rest.strip_suffix('}'))
        .unwrap_or(&row)
        .replace('"', "")
}

#[test]
fn an_integer_timestamp_counts_its_unit() {
    for (field, unit, count, expected) in [
        ("int32", ", unit = 's'", "1700000000", "2023-11-14T22:13:20Z"),
        ("uint64", ", unit = 'ms'", "1700000000123", "2023-11-14T22:13:20.123Z"),
        ("google.protobuf.Int64Value", ", unit = 'us'", "-1", "1969-12-31T23:59:59.999999Z"),
        ("fixed64", ", unit = 'ns'", "1700000000123456789", "2023-11-14T22:13:20.123456Z"),
        ("int64", ", unit = 's'", "1700000000000", "out of range"),
        ("int64", "", "0", "1970-01-01T00:00:00Z"),
        ("int64", "", "1700000000000000", "2023-11-14T22:13:20Z"),
        ("int64", "", "1700000000", "no stated unit"),
        ("google.protobuf.Int64Value", "", "-1700000000000", "no stated unit"),
        ("int64", "", "1700000000000000000", "no stated unit"),
    ] {
        let found = value(field, &format!("type = 'TIMESTAMP'{unit}"), count);
        assert!(found.contains(expected), "{field}{unit} {count}: {found}");
    }
}

#[test]
fn lucis_option_states_microseconds_and_the_plugins_states_nothing() {
    let file = proto(
        "import 'bq_field.proto'; import 'go.chromium.org/luci/common/bq/pb/options.proto';
        message M { optional int64 luci = 1 [(bqschema.options).bq_type = 'TIMESTAMP'];
          optional int64 plugin = 2 [(gen_bq_schema.bigquery).type_override = 'TIMESTAMP']; }",
    );
    let encoder = encoder_of(&file, "");
    assert_eq!(
        json_row(&encoder, r#"{"luci": 1}"#, Load),
        r#"{"luci":"1970-01-01T00:00:00.000001Z"}"#
    );
    assert!(json_row(&encoder, r#"{"plugin": 1}"#, Load).contains("no stated unit"));
}

#[test]
fn a_unit_must_do_something_and_cannot_change() {
    let story = Story::start("message M { int64 seen = 1; }", "columns.seen.type = 'TIMESTAMP'");
    story.config("columns.seen = { type = 'TIMESTAMP', unit = 'us' }").quiet("check");
    story.config("columns.seen = { type = 'TIMESTAMP', unit = 'ms' }");
    story.refuses("meaning-changed", "check").says("an integer as milliseconds");
    story.run("generate --accept meaning-changed --reason meant").exits(0);
    story.commit().quiet("check");
    story
        .config("columns.seen = { type = 'TIMESTAMP', unit = 's' }")
        .refuses("meaning-changed", "encode");
    story.config("columns.seen.unit = 'ms'").run("check").exits(2).says("`unit` does nothing");
    story.config("columns.seen.unit = 'millis'").run("check").exits(2).says(r#""s" or "ms""#);
}

#[test]
fn times_ranges_and_zones_are_converted() {
    let may = r#""year": 2024, "month": 5, "day": 6, "hours": 7, "nanos": 1000"#;
    let date_time = |more: &str| format!("{{{may}{more}}}");
    let interval = r#"{"startTime": "2024-01-01T00:00:00Z", "endTime": "2024-01-02T00:00:00Z"}"#;
    for (field, ty, json, expected) in [
        ("string", "TIMESTAMP", r#""2024-05-06 07:00:00+00""#, "2024-05-06T07:00:00Z"),
        ("string", "TIMESTAMP", r#""2024-05-06 07:00:00.5-8""#, "2024-05-06T15:00:00.500Z"),
        ("string", "TIMESTAMP", r#""2024-05-06T07:00:00+0530""#, "2024-05-06T01:30:00Z"),
        ("string", "TIMESTAMP", r#""2024-05-06 07:00:00 UTC""#, "2024-05-06T07:00:00Z"),
        ("string", "TIMESTAMP", r#""2024-05-06""#, "2024-05-06T00:00:00Z"),
        ("string", "TIMESTAMP", r#""2024-05-06 07:00:00+24""#, "wrong form"),
        (
            "google.protobuf.Timestamp",
            "TIMESTAMP(12)",
            r#""2024-05-06T07:00:00.123456789Z""#,
            "00.123456789Z",
        ),
        ("google.type.DateTime", "DATETIME", &date_time(""), "2024-05-06 07:00:00.000001"),
        (
            "google.type.DateTime",
            "DATETIME",
            &date_time(r#", "utcOffset": "3600s""#),
            "cannot hold",
        ),
        ("google.type.DateTime", "DATETIME", r#"{"month": 5, "day": 6}"#, "out of range"),
        (
            "google.type.DateTime",
            "TIMESTAMP",
            &date_time(r#", "utcOffset": "-3600s""#),
            "T08:00:00.000001Z",
        ),
        (
            "google.type.DateTime",
            "TIMESTAMP",
            &date_time(r#", "timeZone": {"id": "UTC"}"#),
            "T07:00:00.000001Z",
        ),
        (
            "google.type.DateTime",
            "TIMESTAMP",
            &date_time(r#", "timeZone": {"id": "Asia/Tokyo"}"#),
            "no `utc_offset`",
        ),
        ("google.type.DateTime", "TIMESTAMP", &date_time(""), "no `utc_offset`"),
        ("Days", "RANGE<DATE>", r#"{"start": 1, "end": 5}"#, "{start:1970-01-02,end:1970-01-06}"),
        ("Days", "RANGE<DATE>", r#"{"end": 5}"#, "{end:1970-01-06}"),
        ("Days", "RANGE<DATE>", r#"{"start": 5, "end": 5}"#, "start must be before its end"),
        ("Texts", "RANGE<DATETIME>", r#"{"start": "2024-05-06"}"#, "{start:2024-05-06 00:00:00}"),
        (
            "Millis",
            "RANGE<TIMESTAMP>', unit = 'ms",
            r#"{"end": 1000}"#,
            "{start:1970-01-01T00:00:00Z,end:1970-01-01T00:00:01Z}",
        ),
        (
            "google.type.Interval",
            "RANGE<TIMESTAMP>",
            interval,
            "{start:2024-01-01T00:00:00Z,end:2024-01-02T00:00:00Z}",
        ),
    ] {
        let found = value(field, &format!("type = '{ty}'"), json);
        assert!(found.contains(expected), "{field} as {ty}, {json}: {found}");
    }
}

#[test]
fn storage_write_takes_a_range_as_a_message_and_twelve_digits_as_text() {
    let file = proto(&format!(
        "{IMPORTS} message M {{ Days stay = 1; google.protobuf.Timestamp at = 2; }}
        message Days {{ optional int32 start = 1; optional int32 end = 2; }}"
    ));
    let encoder =
        encoder_of(&file, "columns.stay.type = 'RANGE<DATE>'\ncolumns.at.type = 'TIMESTAMP(12)'");
    let descriptor = DescriptorProto::decode(&*encoder.descriptor()).unwrap();
    let fields = descriptor.field.iter().chain(&descriptor.nested_type[0].field);
    let fields: Vec<_> = fields.map(|field| (field.name(), field.r#type())).collect();
    assert_eq!(
        fields,
        [
            ("stay", Type::Message),
            ("at", Type::String),
            ("start", Type::Int32),
            ("end", Type::Int32)
        ]
    );
    let mut out = Vec::new();
    encoder.encode(&hex("0a02 0801 1202 1001"), StorageWrite, &mut out).unwrap();
    assert_eq!(out, [&hex("0a02 0801 121e")[..], b"1970-01-01T00:00:00.000000001Z"].concat());
}

#[test]
fn only_a_load_job_cannot_fill_a_required_column_with_its_default() {
    let file = proto("message M { optional string id = 1; }");
    let encoder =
        encoder_of(&file, "columns.id = { mode = 'REQUIRED', default = 'GENERATE_UUID()' }");
    assert!(json_row(&encoder, "{}", Load).contains("REQUIRED, and has no value"));
    assert_eq!(
        [InsertAll, StorageWrite].map(|format| json_row(&encoder, "{}", format)),
        ["{}", ""]
    );
}

#[test]
fn the_schema_of_a_load_job_leaves_out_the_columns_that_rows_never_fill() {
    let sandbox = Sandbox::new();
    let config = "[tables.t]\nmessage = 't.M'
        extra_columns = [{ name = 'loaded_at', type = 'TIMESTAMP', default = 'CURRENT_TIMESTAMP()' }]";
    sandbox.write("m.proto", proto("message M { string id = 1; }")).write("bqschema.toml", config);
    let columns = sandbox.run("schema --format load").exits(0).json();
    assert_eq!(
        columns,
        serde_json::json!([{ "name": "id", "type": "STRING", "mode": "NULLABLE" }])
    );
}
