"""The emulator runs what `migrate` prints, and the copied rows are those that `encode` now gives."""

import io
import json
import subprocess

import pytest
import sqlglot
from conftest import BINARY, TOOLS
from google.api_core.exceptions import GoogleAPICallError
from google.cloud import bigquery
from google.protobuf import descriptor_pb2, json_format, proto
from test_rows import message_class

HEAD = 'syntax = "proto3"; import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";'
OLD = """message M {
  int64 id = 1; string first = 2; string second = 3; State state = 4; Owner owner = 5; repeated Item items = 6;
  google.protobuf.Struct extra = 7; int64 micros = 8; string day = 9; google.protobuf.Int32Value count = 10;
  map<string, int64> totals = 11; string gone = 12; google.protobuf.Timestamp at = 13; State code = 14;
}
message Owner { string name = 1; Address address = 2; string gone = 3; }
message Address { int32 zip = 1; }
message Item { int64 sku = 1; repeated Part parts = 2; repeated State states = 3; Address from = 4; }
message Part { repeated int64 sizes = 1; string note = 2; }
enum State { UNKNOWN = 0; CANCELED = 1; DONE = 2; }
"""
NEW = """message M {
  int64 id = 1; string second = 2; string first = 3; State state = 4; Owner person = 5; repeated Item lines = 6;
  google.protobuf.Struct extra = 7; int64 micros = 8; string day = 9; google.protobuf.Int32Value count = 10;
  map<string, int64> totals = 11; google.protobuf.Timestamp at = 13; State code = 14;
}
message Owner { Address address = 2; string full_name = 1; optional bool added = 4; repeated string nicknames = 5; }
message Address { int32 postcode = 1; }
message Item { repeated Part parts = 2; int64 code = 1; repeated State states = 3; Address from = 4; }
message Part { string note = 2; repeated int64 widths = 1; }
enum State { UNKNOWN = 0; CANCELLED = 1; DONE = 2; }
"""
OVERRIDES = """[tables.t.columns]
extra.type = "JSON"
micros.type = "TIMESTAMP"
day.type = "DATE"
count.type = "INT64"
code.type = "INT64"
"totals.value".type = "NUMERIC"
"person.address.postcode".type = "STRING"
"lines.code".type = "STRING"
"lines.parts.widths".type = "NUMERIC"
"person.full_name".name = "it's a name"
"""
MESSAGES = [
    {"id": 1},
    {"id": 2, "owner": {}, "items": [{}], "count": 0, "state": 7, "code": 9},
    {
        "id": 3, "first": "1st", "second": "2nd", "state": "CANCELED", "code": "DONE", "gone": "x",
        "owner": {"name": "n", "address": {"zip": 5}, "gone": "x"},
        "items": [
            {"sku": 9, "parts": [{"sizes": [3, 1, 2], "note": "z"}, {}, {"sizes": [5], "note": "a"}], "states": ["DONE", "CANCELED"]},
            {"sku": 1, "from": {"zip": 8}},
            {"sku": 5, "parts": [{}]},
        ],
        "extra": {"k": [1.5, "v"]}, "micros": 1_700_000_000_123_456, "day": "2026-02-03", "count": 4,
        "totals": {"b": 2, "a": 1}, "at": "2026-01-01T00:00:00Z",
    },
]


@pytest.fixture
def warehouse(folder, emulator_port, client, dataset):
    class Warehouse:
        def declare(self, messages, entry):
            folder.write("m.proto", HEAD + messages)
            top = f'project = "test-project"\ndataset = "{dataset}"\nlocation = "US"\nschema_dir = "schemas"\n'
            folder.write("bqschema.toml", f'{top}[tables.t]\nmessage = "M"\n{entry}')

        def apply(self):
            folder.run("generate")
            folder.run("apply", "--yes", "--create-dataset")

        def start(self, messages, entry, rows):
            self.declare(messages, entry)
            self.apply()
            git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
            for arguments in (["init"], ["add", "."], ["commit", "-m", "start"]):
                folder.call(*git, *arguments)
            folder.call(TOOLS / "protobuf/bin/protoc", "--include_imports", "-o", "set", "m.proto")
            message = message_class(descriptor_pb2.FileDescriptorSet.FromString((folder.path / "set").read_bytes()).file, "M")
            with open(folder.path / "messages", "wb") as stream:
                for row in rows:
                    proto.serialize_length_prefixed(json_format.ParseDict(row, message()), stream)
            self.load("t")

        def load(self, table):
            rows = subprocess.check_output([BINARY, "encode", "--input", "messages"], cwd=folder.path, env=folder.env)
            job = bigquery.LoadJobConfig(source_format="NEWLINE_DELIMITED_JSON")
            client.load_table_from_file(io.BytesIO(rows), f"{dataset}.{table}", job_config=job).result()

        def migrate(self, *arguments):
            sql = folder.run("migrate", "t", *arguments).stdout
            assert "SAFE_CAST" not in sql and sqlglot.parse(sql, dialect="bigquery")
            client.query(sql).result()

        def copy(self):
            self.migrate("--from", f"test-project.{dataset}.t")

        def rows(self, table):
            rows = [dict(row) for row in client.list_rows(f"{dataset}.{table}")]
            return sorted(rows, key=lambda row: row["id"])

    folder.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{emulator_port}"
    return Warehouse()


def test_copied_rows_are_what_encode_gives(warehouse):
    warehouse.start(OLD, 'partition = { field = "at" }\nrequire_partition_filter = true', MESSAGES)
    warehouse.declare(NEW, 'table = "expected"\n' + OVERRIDES)
    warehouse.apply()
    warehouse.load("expected")
    warehouse.declare(NEW, 'table = "copied"\n' + OVERRIDES)
    warehouse.apply()
    warehouse.copy()
    empty, blank, full = copied = warehouse.rows("copied")
    assert copied == warehouse.rows("expected")
    assert (empty["person"], empty["lines"], blank["person"]["address"], blank["state"]) == (None, [], None, "7")
    assert (full["first"], full["state"], full["lines"][0]["parts"][0]["widths"]) == ("2nd", "CANCELLED", [3, 1, 2])


@pytest.mark.parametrize("case", ["string", "double"])
def test_a_value_that_does_not_fit_stops_the_copy(warehouse, case):
    message = f"message M {{ int64 id = 1; {case} n = 2; }}"
    warehouse.start(message, "", [{"id": 1, "n": "2"}, {"id": 2, "n": "many" if case == "string" else 2.5}])
    warehouse.declare(message, 'table = "copied"\ncolumns.n.type = "INT64"')
    warehouse.apply()
    with pytest.raises(GoogleAPICallError, match="many|more decimals"):
        warehouse.copy()
    assert warehouse.rows("copied") == []


def test_altered_tables_need_nothing_more(warehouse, folder):
    old = "message M { int64 id = 1; string email = 2; string ssn = 3; int64 total = 4; }"
    warehouse.start(old, "", [{"id": 1, "email": "e", "ssn": "s", "total": 5}])
    warehouse.declare("message M { int64 id = 1; string mail = 2; int64 total = 4; }", 'dropped = ["ssn"]\ncolumns.total.type = "NUMERIC"\n')
    command = folder.run("migrate", "t").stdout.split("-- bqschemaupdater ")[1].split()
    warehouse.migrate()
    assert warehouse.rows("t") == [{"id": 1, "mail": "e", "total": 5}]
    folder.run(*command)
    folder.run("plan", "--exit-code", "--deny-warnings")
    assert {column["name"]: column["type"] for column in json.loads(folder.run("schema").stdout)}["total"] == "NUMERIC"
