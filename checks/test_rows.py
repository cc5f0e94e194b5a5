"""Our rows, read by Google's client, the emulator's SQL and Google's protobuf runtime."""

import base64
import datetime
import decimal
import io
import json
import subprocess

import pytest
from conftest import BINARY, TOOLS
from google.cloud import bigquery
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    json_format,
    message_factory,
    proto,
)

PROTO = """syntax = "proto3";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
message Event {
  string event_id = 1;
  google.protobuf.Timestamp at = 2;
  google.protobuf.Duration wait = 3;
  map<string, int64> counts = 4;
  repeated Part parts = 5;
  uint64 big = 6;
  State state = 7;
  optional bool flag = 8;
  google.protobuf.Struct extra = 9;
  int32 day = 10;
  string mail = 11;
  bytes data = 12;
  message Part { string name = 1; float share = 2; }
  enum State { UNKNOWN = 0; DONE = 1; }
}
"""
CONFIG = """project = "test-project"
dataset = "{dataset}"
location = "US"
[tables.events]
message = "Event"
types.uint64 = "NUMERIC"
columns.extra.type = "JSON"
columns.day.type = "DATE"
columns.mail.name = "e-mail"
"""
FULL = {
    "eventId": 'é "1"\n',
    "at": "2026-01-02T03:04:05.123456789Z",
    "wait": "1.5s",
    "counts": {"b": "-9223372036854775808", "a": "0"},
    "parts": [{"name": "p", "share": 0.1}, {}],
    "data": "AP8=",
    "big": "18446744073709551615",
    "state": "DONE",
    "flag": False,
    "extra": {"tags": ["x", 2]},
    "day": 365,
    "mail": "m",
}
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def message_class(files, name):
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def output(folder, *arguments):
    return subprocess.check_output([BINARY, *arguments], cwd=folder.path, env=folder.env)


@pytest.fixture
def events(folder, dataset):
    """A project, and a stream of two messages that Google's runtime wrote."""
    folder.write("event.proto", PROTO)
    folder.write("bqschema.toml", CONFIG.format(dataset=dataset))
    folder.call(TOOLS / "protobuf/bin/protoc", "--include_imports", "-o", "set", "event.proto")
    event = message_class(descriptor_pb2.FileDescriptorSet.FromString((folder.path / "set").read_bytes()).file, "Event")
    with open(folder.path / "events", "wb") as stream:
        for message in (json_format.ParseDict(FULL, event()), event()):
            proto.serialize_length_prefixed(message, stream)
    return folder


def test_loaded_rows_are_read_back_by_sql(events, emulator_port, client, dataset):
    events.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{emulator_port}"
    events.run("apply", "--yes", "--create-dataset")
    rows = io.BytesIO(output(events, "encode", "--input", "events"))
    job = bigquery.LoadJobConfig(source_format="NEWLINE_DELIMITED_JSON")
    client.load_table_from_file(rows, f"{dataset}.events", job_config=job).result()

    # The emulator's load job does not decode base64, which BigQuery's documentation says that BYTES are in.
    query = f"SELECT * EXCEPT (data) FROM {dataset}.events ORDER BY event_id"
    empty, full = (dict(row) for row in client.query(query).result())
    assert full == {
        "event_id": 'é "1"\n',
        "at": datetime.datetime(2026, 1, 2, 3, 4, 5, 123456, datetime.UTC),
        "wait": 1.5,
        "counts": [{"key": "a", "value": 0}, {"key": "b", "value": -(2**63)}],
        "parts": [{"name": "p", "share": 0.1}, {"name": "", "share": 0.0}],
        "big": decimal.Decimal(2**64 - 1),
        "state": "DONE",
        "flag": False,
        "extra": {"tags": ["x", 2]},
        "day": datetime.date(1971, 1, 1),
        "e-mail": "m",
    }
    zeros = {"event_id": "", "counts": [], "parts": [], "big": 0, "state": "UNKNOWN", "day": EPOCH.date()}
    assert empty == dict.fromkeys(full) | zeros | {"e-mail": ""}


def column_name(field):
    """The option `google.cloud.bigquery.storage.v1.column_name`, which is the field's only one, or else its name."""
    options = field.GetOptions().SerializeToString()
    tag = bytes.fromhex("aa9bbcc70d")
    return options[len(tag) + 1 :].decode() if options.startswith(tag) else field.name


def as_json_row(message, columns):
    """What the Storage Write API makes of each value, written as insertAll takes it."""

    def convert(value, column):
        match column["type"]:
            case "RECORD":
                return as_json_row(value, column["fields"])
            case "TIMESTAMP":
                return (EPOCH + datetime.timedelta(microseconds=value)).isoformat().replace("+00:00", "Z")
            case "DATE":
                return (EPOCH.date() + datetime.timedelta(days=value)).isoformat()
            case "BYTES":
                return base64.b64encode(value).decode()
            case "INT64" if abs(value) > 2**53:
                return str(value)
        return value

    row = {}
    for field, value in message.ListFields():
        (column,) = (column for column in columns if column["name"] == column_name(field))
        row[column["name"]] = [convert(item, column) for item in value] if field.is_repeated else convert(value, column)
    return row


def test_storage_write_rows_hold_the_same_values(events):
    descriptor = descriptor_pb2.DescriptorProto.FromString(output(events, "schema", "--format", "descriptor"))
    row = message_class([descriptor_pb2.FileDescriptorProto(name="row.proto", message_type=[descriptor])], "Event")
    stream = io.BytesIO(output(events, "encode", "--input", "events", "--to", "storage-write"))
    columns = json.loads(output(events, "schema"))
    decoded = [as_json_row(message, columns) for message in iter(lambda: proto.parse_length_prefixed(row, stream), None)]
    lines = output(events, "encode", "--input", "events", "--to", "insert-all").splitlines()
    assert len(decoded) == 2 and decoded == [json.loads(line) for line in lines]
