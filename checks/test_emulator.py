"""Tables on local-bigquery, written by us and read back by Google's clients."""

import json
import os

import pytest
from conftest import TAG, TOOLS

PROTO = """syntax = "proto2";
import "google/protobuf/timestamp.proto";
// Orders.
message Order {
  // The key.
  required string id = 1;
  optional google.protobuf.Timestamp at = 2;
  optional Customer customer = 3;
  optional string mail = 4;
}
message Customer { optional string name = 1; }
"""


@pytest.fixture
def project(folder, emulator_port, dataset):
    folder.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{emulator_port}"
    folder.write("order.proto", PROTO)
    folder.write(
        "bqschema.toml",
        f"""project = "test-project"
dataset = "{dataset}"
location = "US"
[tables.orders]
message = "Order"
partition = {{ field = "at", expiration = "36500d" }}
cluster = ["id"]
labels = {{ team = "shop" }}
columns.mail.policy_tag = "{TAG}"
""",
    )
    folder.run("apply", "--yes", "--create-dataset")
    return folder


def test_rows_survive_evolution(project, client, dataset):
    table = client.get_table(f"{dataset}.orders")
    assert (table.description, table.clustering_fields, table.labels) == ("Orders.", ["id"], {"team": "shop"})
    assert (table.time_partitioning.field, table.time_partitioning.expiration_ms) == ("at", 36500 * 86400000)
    assert client.insert_rows_json(table, [{"id": "a", "customer": {"name": "Ada"}, "mail": "m"}]) == []
    project.run("plan", "--exit-code")

    project.edit("order.proto", "required string id", "optional string id")
    project.edit("order.proto", "optional string mail = 4;", "optional int64 total = 5; reserved 'mail';")
    project.edit("bqschema.toml", f'columns.mail.policy_tag = "{TAG}"', 'columns.total.default = "0"')
    project.run("plan", "--exit-code", code=3)
    project.run("apply", "--yes")
    project.run("plan", "--exit-code")

    table = client.get_table(f"{dataset}.orders")
    columns = {column.name: column for column in table.schema}
    assert list(columns) == ["id", "at", "customer", "mail", "total"]
    assert (columns["id"].mode, columns["id"].description) == ("NULLABLE", "The key.")
    assert (columns["mail"].policy_tags.names, columns["total"].default_value_expression) == ((TAG,), "0")
    rows = [(row["id"], row["customer"], row["mail"], row["total"]) for row in client.list_rows(table)]
    assert rows == [("a", {"name": "Ada"}, "m", None)]


def test_an_ignored_change_is_noticed(project):
    # The emulator accepts a new nested column and does not add it.
    project.edit("order.proto", "name = 1;", "name = 1; optional string tier = 2;")
    assert "does not show it: customer.tier" in project.run("apply", "--yes", code=2).stderr


def test_the_ddl_makes_the_same_columns(project, client, dataset):
    project.edit("bqschema.toml", "[tables.orders]", "[tables.from_ddl]")
    client.query(project.run("schema", "--format", "ddl", "--allow-open-columns").stdout).result()

    def shape(columns):
        return [(column.name, column.field_type, column.mode, shape(column.fields)) for column in columns]

    assert shape(client.get_table(f"{dataset}.from_ddl").schema) == shape(client.get_table(f"{dataset}.orders").schema)


@pytest.mark.skipif("BQ_LOCAL" not in os.environ, reason="needs a wrapper that keeps `bq` on loopback")
def test_bq_takes_our_json_and_gives_it_back(project, emulator_port, dataset):
    project.env["GCLOUD_PREFIX"] = str(TOOLS / "gcloud")
    bq = [os.environ["BQ_LOCAL"], str(emulator_port)]
    project.write("ours.json", project.run("schema").stdout)
    project.call(*bq, "mk", "--table", f"{dataset}.made", "ours.json")
    project.write("theirs.json", project.call(*bq, "show", "--format=prettyjson", f"{dataset}.made").stdout)
    assert json.loads(project.run("diff", "ours.json", "theirs.json", "--format", "json").stdout)["tables"][0]["changes"] == []


def test_an_altered_table_needs_nothing_more(folder, emulator_port, client, dataset):
    folder.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{emulator_port}"
    client.create_dataset(dataset)
    config = f'project = "test-project"\ndataset = "{dataset}"\nschema_dir = "schemas"\n[tables.t]\nmessage = "M"\n'
    folder.write("bqschema.toml", config)
    folder.write("m.proto", 'syntax = "proto3"; message M { string email = 1; string ssn = 2; int64 total = 3; }')
    folder.run("generate")
    folder.run("apply", "--yes")
    client.query(f"INSERT INTO {dataset}.t VALUES ('e', 's', 5)").result()
    folder.edit("m.proto", "email = 1; string ssn = 2;", "mail = 1;")
    folder.write("bqschema.toml", config + 'dropped = ["ssn"]\ncolumns.total.type = "NUMERIC"')
    sql, command = folder.run("migrate").stdout.split("-- bqschemaupdater ")
    client.query(sql).result()
    assert [dict(row) for row in client.list_rows(f"{dataset}.t")] == [{"mail": "e", "total": 5}]
    folder.run(*command.split())
    folder.run("plan", "--exit-code", "--deny-warnings")
