"""The live check itself, against the emulator."""

import sys

from conftest import REPOSITORY
from google.cloud import bigquery

# local-bigquery fails these. Google's evaluator checks the two that are SQL.
BEYOND_THE_EMULATOR = {
    "add a nested column",
    "add a column with a default",
    "rename drop and widen",
    "erase a nested column",
    "load INTERVAL",
    "load RANGE<DATE>",
}


def test_it_needs_tables_that_expire_and_reports_each_check(folder, emulator_port, client, dataset):
    folder.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{emulator_port}"
    command = [sys.executable, REPOSITORY / "checks/live.py"]
    assert "PROJECT.DATASET" in folder.call(*command, code=2).stderr
    client.create_dataset(f"{dataset}_kept")
    assert "do not expire" in folder.call(*command, f"test-project.{dataset}_kept", code=2).stderr
    assert not list(client.list_tables(f"{dataset}_kept"))

    scratch = bigquery.Dataset(f"test-project.{dataset}")
    scratch.default_table_expiration_ms = 3_600_000
    client.create_dataset(scratch)
    report = folder.call(*command, f"test-project.{dataset}", code=1).stdout
    results = dict(line.strip("| ").split(" | ") for line in report.splitlines()[2:])
    assert len(results) == 22
    assert {name for name, result in results.items() if result != "passed"} == BEYOND_THE_EMULATOR, report
