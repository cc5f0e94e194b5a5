"""Google's evaluator runs each kind of statement that we print, and the rows are those that `encode` now gives."""

import json

import pytest
from conftest import BINARY
from googlesql import Table, analyze
from zetasql.core.exceptions import ServerError

ZONES = ["America/Los_Angeles", "Asia/Kolkata"]
HEAD = 'syntax = "proto3"; import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";'
TYPES = "enum E { U = 0; A = 1; } message N { string s = 1; double d = 2; }"
TIMESTAMP, STRUCT = "google.protobuf.Timestamp", "google.protobuf.Struct"
TIMES = ["2026-03-01T23:30:00.123456789Z", "2026-03-01T01:00:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"]


@pytest.fixture
def warehouse(folder):
    class Warehouse:
        def declare(self, messages, entry="", table="t", top=""):
            folder.write("m.proto", HEAD + messages + TYPES)
            place = 'project = "p"\ndataset = "d"\nschema_dir = "schemas"'
            folder.write("bqschema.toml", f'{place}\n{top}\n[tables.t]\nmessage = "M"\ntable = "{table}"\n{entry}')

        def deploy(self, *declaration, **named):
            self.declare(*declaration, **named)
            folder.run("generate")
            folder.run("apply", "--local", "live", "--yes")

        def table(self, name, messages=()):
            """With the rows that `encode` gives for the messages."""
            lines = "\n".join(json.dumps({"id": index, **message}) for index, message in enumerate(messages))
            rows = folder.call(BINARY, "encode", "--from", "json", "--to", "insert-all", input=lines).stdout.splitlines()
            times = [{"_PARTITIONTIME": f"2026-03-{index + 1:02} 00:00:00+00"} for index in range(len(rows))]
            resource = json.loads((folder.path / f"live/p.d.{name}.json").read_text())
            return Table(resource, [json.loads(row) | time for row, time in zip(rows, times, strict=True)])

        def statements(self, *options):
            return folder.run("migrate", "--local", "live", *options).stdout.split(";\n")[:-1]

        def assert_copies(self, old, new, messages, new_messages=None, options=()):
            self.deploy(*old)
            source = self.table("t", messages)
            self.deploy(*new, table="t2")
            wanted, statements = self.table("t2", new_messages or messages), self.statements("--from", "p.d.t", *options)
            for zone in ZONES:
                copy = self.table("t2")
                assert sum(copy.modify(sql, source, zone=zone) for sql in statements) == len(messages)
                assert copy.rows == wanted.rows, statements
            return statements

    return Warehouse()


def one(field):
    return f"message M {{ int64 id = 1; {field} v = 2; }}"


@pytest.mark.parametrize(
    ("field", "old", "new", "values"),
    [
        ("int64", "INT64", "STRING", [0, "-9223372036854775808"]),
        ("int64", "STRING", "NUMERIC", [5]),
        ("int64", "FLOAT64", "INT64", [-7]),
        ("int64", "INT64", "TIMESTAMP", [0, 1772357400000001]),
        ("int32", "DATE", "INT64", [-1, 20000]),
        ("double", "FLOAT64", "BIGNUMERIC", [19.99, 0.1 + 0.7, 0.1 + 0.2, 1e30, -5e-7]),
        ("double", "FLOAT64", "NUMERIC(10,2)", [1.005, 0.1249999999996]),
        ("string", "STRING", "NUMERIC(10,2)", ["0.1249999999996", "1e3"]),
        ("string", "STRING", "TIMESTAMP", [*TIMES, "2026-03-01", "2026-03-01 09:30:00", "2026-03-01 09:30:00.5-08"]),
        ("string", "STRING", "DATETIME", ["2026-03-01T09:30:00.123456789"]),
        ("string", "STRING", "TIME", ["09:30:00.9999999"]),
        ("string", "STRING", "JSON", ['{"lat":67.174118}', '"x"']),
        ("bytes", "BYTES", "STRING", ["/+8A", ""]),
        ("E", "STRING", "INT64", ["A", 7]),
        ("E", "INT64", "STRING", ["A", 7]),
        (TIMESTAMP, "TIMESTAMP", "DATE", TIMES),
        (TIMESTAMP, "TIMESTAMP", "DATETIME", TIMES),
        (TIMESTAMP, "DATETIME", "TIMESTAMP", TIMES),
        (TIMESTAMP, "STRING", "TIMESTAMP", TIMES),
        (STRUCT, "STRING", "JSON", [{}, {"lat": 67.174118}]),
        ("N", "JSON", "STRING", [{"s": "x"}]),
        ("google.protobuf.Int64Value", "RECORD", "INT64", [0, 5]),
    ],
)
def test_values_are_converted_at_every_depth(warehouse, field, old, new, values):
    messages = f"message M {{ int64 id = 1; optional {field} v = 2; R r = 3; repeated R rs = 4; }} message R {{ repeated {field} vs = 1; }}"
    old, new = ("\n".join(f'columns."{path}".type = "{ty}"' for path in ("v", "r.vs", "rs.vs")) for ty in (old, new))
    rows = [{}, {"r": {}, "rs": [{}]}, {"r": {"vs": values}, "rs": [{"vs": values[::-1]}, {}, {"vs": values}]}]
    warehouse.assert_copies((messages, old), (messages, new), rows + [{"v": value} for value in values])


@pytest.mark.parametrize(
    ("field", "ty", "zero", "other"),
    [
        ("string", "STRING", "", "x"),
        ("bytes", "BYTES", "", "AA=="),
        ("int64", "STRING", 0, 1),
        ("int64", "TIMESTAMP", 0, 1772357400000001),
        ("double", "STRING", 0, 1.5),
        ("bool", "BOOL", False, True),
        ("E", "STRING", "U", "A"),
    ],
)
@pytest.mark.parametrize("label", ["", "optional"])
def test_an_unset_value_becomes_an_empty_list(warehouse, label, field, ty, zero, other):
    entry = f'columns.v.type = "{ty}"'
    wanted = [{}, {"v": [zero] if label else []}, {"v": [other]}]
    warehouse.assert_copies((one(f"{label} {field}"), entry), (one(f"repeated {field}"), entry), [{}, {"v": zero}, {"v": other}], wanted)


def test_a_copy_follows_renames_and_fills_new_fields(warehouse):
    old = "message M { int64 id = 1; R r = 2; repeated R rs = 3; } message R { string a = 1; string b = 2; map<string, int64> c = 3; }"
    new = "message M { int64 id = 1; R from = 2; repeated R select = 3; } message R { N n = 4; repeated N ns = 5; string b = 1; string a = 2; map<string, int64> c = 3; }"
    rows = [{}, {"r": {"a": "1", "b": "2"}, "rs": [{}, {"a": "3", "c": {"k": 4}}]}]
    renamed = [{}, {"from": {"b": "1", "a": "2"}, "select": [{}, {"b": "3", "c": {"k": 4}}]}]
    warehouse.assert_copies((old,), (new, 'columns."from.a".name = "it\'s é"'), rows, renamed)


@pytest.mark.parametrize(
    ("field", "ty", "partition", "values"),
    [
        (TIMESTAMP, "TIMESTAMP", "field = 'v', unit = 'hour'", TIMES),
        (TIMESTAMP, "DATETIME", "field = 'v'", TIMES),
        (TIMESTAMP, "DATE", "field = 'v'", TIMES),
        (TIMESTAMP, "TIMESTAMP", "unit = 'day'", TIMES),
        ("optional int64", "INT64", "field = 'v', range = { start = -5, end = 9000, interval = 1 }", ["-9223372036854775808", 5]),
    ],
)
@pytest.mark.parametrize("options", [[], ["--in-parts"]])
def test_every_partition_is_copied_once(warehouse, field, ty, partition, values, options):
    table = one(field), f'columns.v.type = "{ty}"\npartition = {{ {partition} }}\nrequire_partition_filter = true'
    statements = warehouse.assert_copies(table, table, [{}] + [{"v": value} for value in values], options=options)
    assert len(statements) == (3 if options else 1)


def test_a_very_wide_table_is_copied_by_position(warehouse):
    fields = " ".join(f"int64 {'x' * 250}{n} = {n + 3};" for n in range(1100))
    old, new = (f"message M {{ int64 id = 1; int64 v = 2; {fields} {last} }}" for last in ("bool gone = 5000;", ""))
    (sql,) = warehouse.assert_copies((old,), (new, 'columns.v.type = "STRING"'), [{"v": 7}])
    assert "SELECT * EXCEPT (`gone`) REPLACE" in sql


@pytest.mark.parametrize(("field", "value"), [("string", "many"), ("double", 2.5)])
def test_a_value_that_does_not_fit_stops_the_copy(warehouse, field, value):
    warehouse.deploy(one(field))
    source = warehouse.table("t", [{"v": value}])
    warehouse.deploy(one(field), 'columns.v.type = "INT64"', table="t2")
    with pytest.raises(ServerError, match="many|more decimals"):
        warehouse.table("t2").modify(warehouse.statements("--from", "p.d.t")[0], source, zone="UTC")


@pytest.mark.parametrize("options", [[], ["--in-parts"]])
def test_the_update_erases_a_field_and_nothing_else(warehouse, options):
    outer = f"message M {{ int64 id = 1; {TIMESTAMP} at = 2; D d = 3; repeated R rs = 4; }} message R {{ D d = 1; repeated D ds = 2; }}"
    entry = 'partition = { field = "at" }\nrequire_partition_filter = true'

    def rows(secrets):
        full = {"os": "x", **secrets}
        inside = [{}, {"d": full}, {"ds": [{"os": "first"}, full, {}, secrets]}]
        return [{}, {"d": {}, "rs": [{}]}, {"rs": inside}] + [{"at": time, "d": full} for time in TIMES]

    warehouse.deploy(outer + "message D { optional string ip = 1; string os = 2; repeated N ns = 3; N n = 4; }", entry)
    tables = [warehouse.table("t", rows({"ip": "1.2.3.4", "ns": [{"s": "a"}], "n": {}})) for _ in ZONES]
    warehouse.deploy(outer + "message D { string os = 2; }", entry, top='dropped = ["D.ip", "D.ns", "D.n"]')
    statements = warehouse.statements(*options)
    for table, zone in zip(tables, ZONES, strict=True):
        assert sum(table.modify(sql, zone=zone) for sql in statements) == 1 + len(TIMES)
        assert table.rows == warehouse.table("t", rows({})).rows
        assert sum(table.modify(sql, zone=zone) for sql in statements) == 0


def test_alterations_are_valid(warehouse):
    old = "message M { int64 id = 1; bool a = 2; bool b = 3; bool c = 4; bool d = 5; R r = 6; } message R { int64 n = 1; repeated bool l = 2; }"
    warehouse.deploy(old)
    table = warehouse.table("t")
    new = old.replace("bool a = 2; bool b = 3; bool c = 4; bool d = 5;", "bool b = 2; bool from = 3;")
    warehouse.declare(new, 'dropped = ["c", "d"]\ncolumns.id.type = "NUMERIC"\ncolumns."r.n".type = "FLOAT64"')
    statements = warehouse.statements()
    assert [sql.count(" COLUMN ") for sql in statements] == [2, 2, 2]
    for sql in statements:
        analyze(sql, table)


DEFAULTS = {
    "DATE": ["'2026-1-2'", "'01/02/2026'", "'2026-02-30'", "'26-01-02'", "'2026-01-02 00:00:00'", "' 2026-01-02'", "DATE '0000-01-01'", "CURRENT_DATE('UTC')", "CURRENT_DATE(1)", "DATE b'2026-01-02'"],
    "TIME": ["'1:2:3.123456'", "'23:59:60'", "'24:00:00'", "'12:00'", "TIME '12:00:00.1234567'", "'12:00:00.'"],
    "DATETIME": ["'2026-01-02'", "'2026-01-02t03:04:05'", "'2026-01-02 03:04:05Z'", "'2026-01-02 03:04'", "'2026-01-02 03:04:05+02'"],
    "TIMESTAMP": [
        *(f"'2026-01-02 03:04:05{zone}'" for zone in ("", "Z", "z", "+2", "-08:00", " +02", "+0530", " UTC", " America/New_York", "+25", " pm", ".1234567")),
        *("'2026-01-02'", "'2026-01-02Z'", "'2026-01-02 UTC'", "'2026-01-02+02'", "'1700000000'", "CURRENT_TIMESTAMP('UTC')"),
    ],
    "NUMERIC": ["1.5", "1e29", "1e40", "NUMERIC '1e3'", "NUMERIC ' 1 '", "NUMERIC 'x'", "NUMERIC 'nan'", "NUMERIC ''", "NUMERIC '" + "9" * 29 + "'"],
    "FLOAT64": ["1e308", "1e999", "RAND(1)", "BIGNUMERIC '1e39'"],
    "STRING": ["'\\u00e9\\x41\\101\\?'", "'\\d'", "r'\\d'", "'\\x4'", "'\\ud800'", "rr'a'", "GENERATE_UUID(1)"],
    "BYTES": ["b'\\xff'", "b'\\u00e9'", "rb'\\u'", "bb'a'"],
    "JSON": ["JSON '{\"a\": [1]}'", "JSON '{a:1}'", "JSON ''", "JSON '\\\"x\\\"'"],
    "GEOGRAPHY": ["ST_GEOGPOINT(1, 2.5)", "ST_GEOGPOINT(1)", "ST_GEOGPOINT('1', '2')"],
    "INTERVAL": [
        *("INTERVAL -1 WEEK", "INTERVAL 1.5 DAY", "INTERVAL '1.5' SECOND", "INTERVAL 'x' DAY", "INTERVAL '1-2 -3 4:5:6.5' YEAR TO SECOND"),
        *("INTERVAL '1' HOUR TO MINUTE", "INTERVAL '1:2' MINUTE TO HOUR", "INTERVAL 1 DAY TO HOUR", "INTERVAL '1 2' MONTH TO DAY"),
    ],
    "RANGE<DATE>": [f"RANGE<DATE> '{text}'" for text in ("[2020-01-01, unbounded)", "[2021-01-01, 2020-01-01)", "(2020-01-01, NULL)", "[x, NULL)")]
    + ["RANGE<DATETIME> '[NULL, NULL)'"],
    "ARRAY<NUMERIC>": ["[]", "[1]", "[1.5]", "[NUMERIC '1', 2]", "ARRAY<NUMERIC>[1]", "ARRAY<INT64>[1]"],
    "ARRAY<DATE>": ["['2026-01-02']", "['x']", "[DATE '2026-01-02']", "ARRAY<DATE>['2026-01-02']"],
    "STRUCT<s STRING, d FLOAT64>": ["('a', 1)", "STRUCT<a STRING, b FLOAT64>('a', 1)", "STRUCT<INT64, INT64>('a', 1)", "STRUCT<a TEXT, b FLOAT64>('a', 1)"],
}


@pytest.mark.parametrize("ty", DEFAULTS)
def test_a_default_is_refused_if_the_analyzer_refuses_it(warehouse, folder, ty):
    item = ty.removeprefix("ARRAY<").removesuffix(">") if ty.startswith("ARRAY") else ty
    column = "type = 'RECORD', fields = [{ name = 's', type = 'STRING' }, { name = 'd', type = 'FLOAT64' }]" if "STRUCT" in ty else f"type = '{item}'"
    mode = "REPEATED" if item != ty else "NULLABLE"
    disagreements = []
    for default in DEFAULTS[ty]:
        warehouse.declare(one("bool"), f"extra_columns = [{{ name = 'c', {column}, mode = '{mode}', default = {json.dumps(default)} }}]")
        ours = folder.call(BINARY, "schema", "--format", "ddl", code=None)
        try:
            analyze(ours.stdout or f"CREATE TABLE t (c {ty} DEFAULT {default})")
            is_valid = True
        except ServerError:
            is_valid = False
        if is_valid != (ours.returncode == 0):
            disagreements.append((default, is_valid))
    assert not disagreements
