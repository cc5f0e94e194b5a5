"""We agree with protoc and buf."""

import json
import os
import tomllib

import pytest
from conftest import REPOSITORY, TOOLS

PROTOC, BUF = TOOLS / "protobuf/bin/protoc", TOOLS / "protobuf/bin/buf"
INPUTS = tomllib.loads((REPOSITORY / "testdata/inputs.toml").read_text(encoding="utf-8"))
SELF_CONTAINED = [name for name, case in INPUTS.items() if "columns" in case and "proto" in case and "absent" not in name]


def protoc(folder, *flags):
    folder.run("options", ".")
    folder.call(PROTOC, *flags, "-o", "set.binpb", "m.proto")


@pytest.mark.parametrize("name", SELF_CONTAINED)
def test_a_descriptor_set_gives_the_schema_of_its_source(folder, name):
    for path, text in {"m.proto": INPUTS[name]["proto"], **INPUTS[name].get("files", {})}.items():
        folder.write(path, text)
    from_source = folder.run("schema", "-m", "t.M").stdout
    protoc(folder, "--include_imports", "--include_source_info")
    assert folder.run("schema", "-m", "t.M", "--descriptor-set", "set.binpb").stdout == from_source
    plugin = ["schema", "-m", "t.M", "--profile", "protoc-gen-bq-schema"]
    assert folder.run(*plugin, "--descriptor-set", "set.binpb").stdout == folder.run(*plugin).stdout
    # buf is stricter than protoc, and does not know edition 2024.
    if "similar-names" not in name and "protoc-only" not in name and '"2024"' not in INPUTS[name]["proto"]:
        folder.call(BUF, "build", "--path", "m.proto", "-o", "set.binpb")
        assert folder.run("schema", "-m", "t.M", "--descriptor-set", "set.binpb").stdout == from_source


def test_a_set_without_comments_or_imports_keeps_its_options(folder):
    folder.write("m.proto", INPUTS["plugin-options"]["proto"])
    protoc(folder)
    done = folder.run("schema", "-m", "t.M", "--descriptor-set", "set.binpb")
    assert [column["name"] for column in json.loads(done.stdout)] == ["orderId", "amount", "loaded"]
    assert "has no comments" in done.stderr


def round_trip(folder, fields):
    folder.write("in.json", json.dumps(fields))
    folder.write("m.proto", folder.run("import", "in.json", "-m", "t.M").stdout)
    protoc(folder, "--include_imports", "--include_source_info")
    for source in ([], ["--descriptor-set", "set.binpb"]):
        assert json.loads(folder.run("schema", "-m", "t.M", *source).stdout) == fields


def test_protoc_accepts_an_import_of_awkward_names(folder):
    names = ["a_b", "ab", "aB_", "a__b", "_", "message", "option", "reserved", "group", "map", "local", "export", "1", "名前", "a b", "Part"]
    leaves = [{"name": name, "type": "DATE", "mode": "REQUIRED", "description": " */ \\ \r"} for name in names]
    round_trip(folder, [{"name": name, "type": "RECORD", "mode": "REPEATED", "fields": leaves} for name in names])


@pytest.mark.skipif("LUCI_TABLES" not in os.environ, reason="needs the schemas of LUCI's tables")
def test_luci_tables_survive_an_import(folder):
    def canonical(field):
        ours = {**field, "type": {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}.get(field["type"], field["type"])}
        ours["fields"] = [canonical(inner) for inner in field.get("fields", [])]
        return {key: value for key, value in ours.items() if value}

    with open(os.environ["LUCI_TABLES"], encoding="utf-8") as lines:
        tables = [json.loads(line) for line in lines]
    assert tables
    for table in tables:
        round_trip(folder, [canonical(field) for field in table["fields"]])


def test_a_latin_1_comment_and_deprecation_read_the_same_from_a_set(folder):
    (folder.path / "m.proto").write_bytes(b'syntax = "proto3"; message M {\n// Caf\xe9.\nbool a = 1 [deprecated = true]; }')
    folder.call(TOOLS / "protobuf/bin/protoc", "--include_source_info", "-o", "set", "m.proto")
    from_source, from_set = (folder.run("schema", "-m", "M", "--format", "markdown", *more).stdout for more in ([], ["--descriptor-set", "set"]))
    assert from_set == from_source and "(deprecated)<br>Caf" in from_set
