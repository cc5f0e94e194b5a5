"""Tries the program on a dataset that exists, and prints a table of what passed.

    cargo build --release
    $(scripts/install-tools)/python/bin/python checks/live.py PROJECT.SCRATCH_DATASET

It uses your application default credentials, and runs a few small queries and load jobs. The dataset must give new
tables an expiry (`bq mk --default_table_expiration 3600`), since a table could otherwise outlive a run that is killed.
With BIGQUERY_EMULATOR_HOST set, it talks to that server with no credentials.
"""

import argparse
import datetime
import io
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

REPOSITORY = Path(__file__).resolve().parent.parent
BINARY = REPOSITORY / os.environ.get("BINARY", "target/release/bqschemaupdater")
EMULATOR = os.environ.get("BIGQUERY_EMULATOR_HOST")
HEAD = 'syntax = "proto3"; import "google/protobuf/duration.proto"; import "google/protobuf/timestamp.proto";'
TIME = datetime.datetime(2026, 3, 1, 23, 30, 0, 123456, datetime.UTC)

# Each column type with a field for it, a value in protobuf's JSON form, SQL that reads it, and what that must give.
VALUES: dict[str, tuple[str, object, str, object]] = {
    "STRING": ("string", 'é "x"\n', "v", 'é "x"\n'),
    "BYTES": ("bytes", "AP8=", "v", b"\x00\xff"),
    "INT64": ("int64", "-9223372036854775808", "v", -(2**63)),
    "FLOAT64": ("double", "-Infinity", "v", float("-inf")),
    "BOOL": ("bool", True, "v", True),
    "NUMERIC": ("uint64", "18446744073709551615", "v", Decimal(2**64 - 1)),
    "BIGNUMERIC": ("double", 19.99, "v", Decimal("19.99")),
    "TIMESTAMP": ("google.protobuf.Timestamp", "2026-03-01T23:30:00.123456789Z", "v", TIME),
    "DATE": ("string", "2026-03-01", "v", TIME.date()),
    "TIME": ("string", "23:30:00.123456", "v", TIME.time()),
    "DATETIME": ("string", "2026-03-01T23:30:00.123456", "v", TIME.replace(tzinfo=None)),
    "INTERVAL": ("google.protobuf.Duration", "90s", "EXTRACT(SECOND FROM v)", 30),
    "GEOGRAPHY": ("string", "POINT(1 2)", "ROUND(ST_Y(v), 6)", 2.0),
    "JSON": ("string", '{"lat": 67.174118}', "JSON_VALUE(v, '$.lat')", "67.174118"),
    "RANGE<DATE>": ("Span", {"start": "2026-03-01"}, "RANGE_START(v)", TIME.date()),
}


class Failed(Exception):
    pass


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"found {found!r}, and not {wanted!r}")


class Trial:
    """A project of one table, in a folder of its own."""

    def __init__(self, client: bigquery.Client, dataset: str, folder: Path) -> None:
        self.client, self.dataset, self.folder = client, dataset, folder
        self.table = f"bqschema_check_{uuid.uuid4().hex}"

    @property
    def table_id(self) -> str:
        return f"{self.client.project}.{self.dataset}.{self.table}"

    def run(self, *arguments: str, stdin: str = "") -> str:
        done = subprocess.run([BINARY, *arguments], cwd=self.folder, input=stdin, capture_output=True, encoding="utf-8", check=False)
        if done.returncode != 0:
            raise Failed(f"{arguments[0]}: {done.stderr or done.stdout}")
        return done.stdout

    def declare(self, fields: str, entry: str = "", types: str = "") -> None:
        (self.folder / "m.proto").write_text(f"{HEAD} message M {{ {fields} }} {types}", encoding="utf-8")
        place = f"project = {json.dumps(self.client.project)}\ndataset = {json.dumps(self.dataset)}\nschema_dir = 'schemas'"
        (self.folder / "bqschema.toml").write_text(f"{place}\n[tables.t]\nmessage = 'M'\ntable = '{self.table}'\n{entry}")

    def deploy(self, fields: str, entry: str = "", types: str = "") -> None:
        self.declare(fields, entry, types)
        self.run("generate")
        self.run("apply", "--yes")
        self.run("plan", "--exit-code")

    def load(self, *messages: object) -> None:
        rows = self.run("encode", "--from", "json", stdin=json.dumps(messages))
        columns = json.loads(self.run("schema", "--format", "load"))
        job = bigquery.LoadJobConfig(source_format="NEWLINE_DELIMITED_JSON", schema=columns)
        self.client.load_table_from_file(io.BytesIO(rows.encode()), self.table_id, job_config=job).result()

    def select(self, columns: str) -> list[tuple[object, ...]]:
        return [row.values() for row in self.client.query(f"SELECT {columns} FROM `{self.table_id}` ORDER BY id").result()]

    def migrate(self, *options: str) -> None:
        """Runs the SQL, and then the command that it ends with."""
        sql, _, command = self.run("migrate", *options).partition("-- bqschemaupdater ")
        # A table takes five updates in ten seconds, and making and filling it has used some.
        time.sleep(0 if EMULATOR else 10)
        self.client.query(sql).result()
        self.run(*(shlex.split(command) or ["generate"]))
        self.run("plan", "--exit-code")


def create(trial: Trial) -> None:
    trial.deploy("int64 id = 1; repeated N ns = 2;", "cluster = ['id']\nlabels = { a = 'b' }", "message N { string s = 1; }")
    trial.load({"id": 1, "ns": [{"s": "x"}]})
    expect(trial.select("id, ns"), [(1, [{"s": "x"}])])


def add_a_nested_column(trial: Trial) -> None:
    for number, inner in enumerate(["", "int64 added = 2;"]):
        trial.deploy("int64 id = 1; N n = 2;", types=f"message N {{ string s = 1; {inner} }}")
        trial.load({"id": number, "n": {"s": "x"}})
    expect(trial.select("n.s, n.added"), [("x", None), ("x", 0)])


def relax_a_column(trial: Trial) -> None:
    for entry in ["columns.s.mode = 'REQUIRED'", ""]:
        trial.deploy("int64 id = 1; optional string s = 2;", entry)
    trial.load({"id": 1})
    expect(trial.select("s"), [(None,)])


def add_a_column_with_a_default(trial: Trial) -> None:
    for entry in ["", "extra_columns = [{ name = 'n', type = 'INT64', default = '7' }]"]:
        trial.deploy("int64 id = 1;", entry)
    trial.load({"id": 1})
    expect(trial.select("n"), [(7,)])


def load_values_of(ty: str) -> Callable[[Trial], None]:
    def check(trial: Trial) -> None:
        field, value, reader, wanted = VALUES[ty]
        trial.deploy(f"int64 id = 1; {field} v = 2;", f"columns.v.type = '{ty}'", "message Span { string start = 1; string end = 2; }")
        trial.load({"v": value})
        expect(trial.select(reader), [(wanted,)])

    return check


def rename_drop_and_widen(trial: Trial) -> None:
    trial.deploy("int64 id = 1; string a = 2; string b = 3; bool x = 4; bool y = 5; int64 n = 6;")
    trial.load({"id": 1, "a": "first", "b": "second", "n": 5})
    trial.declare("int64 id = 1; string b = 2; string c = 3; double n = 6;", "dropped = ['x', 'y']\ncolumns.id.type = 'NUMERIC'")
    trial.migrate()
    expect(trial.select("*"), [(Decimal(1), "first", "second", 5.0)])


def erase_a_nested_column(trial: Trial) -> None:
    fields = "int64 id = 1; N n = 2; repeated N ns = 3;"
    trial.deploy(fields, types="message N { string s = 1; string ip = 2; }")
    trial.load({"id": 1, "ns": [{"s": "a", "ip": "x"}, {"s": "b"}]}, {"id": 2, "n": {"s": "c", "ip": "x"}})
    trial.deploy(fields, "dropped = ['n.ip', 'ns.ip']", "message N { string s = 1; }")
    trial.migrate()
    expect(trial.select("n, ns"), [(None, [{"s": "a", "ip": None}, {"s": "b", "ip": None}]), ({"s": "c", "ip": None}, [])])


def copy_into_a_new_table(trial: Trial) -> None:
    fields, inner = "int64 id = 1; google.protobuf.Timestamp at = 2; repeated N ns = 3;", "message N { int64 n = 1; }"
    trial.deploy(fields, types=inner)
    trial.load({"id": 1, "at": TIME.isoformat(), "ns": [{"n": 2}, {"n": 1}]})
    old, trial.table = trial.table_id, f"{trial.table}_v2"
    trial.deploy(fields, "columns.at.type = 'DATE'\ncolumns.'ns.n'.type = 'STRING'", inner)
    trial.migrate("--from", old)
    expect(trial.select("`at`, ns"), [(TIME.date(), [{"n": "2"}, {"n": "1"}])])


def checks() -> dict[str, Callable[[Trial], None]]:
    first = [create, add_a_nested_column, relax_a_column, add_a_column_with_a_default]
    by_sql = [rename_drop_and_widen, erase_a_nested_column, copy_into_a_new_table]
    named: dict[str, Callable[[Trial], None]] = {check.__name__.replace("_", " "): check for check in first + by_sql}
    return named | {f"load {ty}": load_values_of(ty) for ty in VALUES}


def connect(project: str) -> bigquery.Client:
    if EMULATOR:
        return bigquery.Client(project, credentials=AnonymousCredentials(), client_options={"api_endpoint": EMULATOR})  # type: ignore[no-untyped-call]
    return bigquery.Client(project)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", metavar="PROJECT.DATASET")
    project, _, dataset = parser.parse_args().dataset.rpartition(".")
    if not project:
        parser.error("name the dataset with its project")
    client = connect(project)
    if not client.get_dataset(f"{project}.{dataset}").default_table_expiration_ms:
        parser.error("the dataset's tables do not expire. Make one with `bq mk --default_table_expiration 3600`")

    print("| Check | Result |\n|---|---|")
    failures = 0
    for name, check in checks().items():
        result = "passed"
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(Trial(client, dataset, Path(folder)))
            except Exception as error:  # noqa: BLE001  Whatever went wrong, the other checks still tell something.
                result, failures = "FAILED: " + " ".join(str(error).replace("|", "/").split())[:300], failures + 1
        print(f"| {name} | {result} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
