"""The Python module, as the wheel installs it, and the manual's recipes for it."""

import base64
import concurrent.futures
import json
import multiprocessing
import os
import pickle
import re
import shutil
import struct
import sys
import threading
from pathlib import Path

import google_crc32c
import grpc
import pytest
from bqschemaupdater import Error, Project, RefusedError, RowError
from conftest import REPOSITORY, TOOLS
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import (
    BigQueryWriteGrpcTransport,
)
from google.protobuf import descriptor_pb2, duration_pb2
from google.protobuf.internal.encoder import _VarintBytes
from test_rows import message_class, output

UNKNOWN_FIELD = b"\xf8\x07\x01"
BAD_EMAIL = b"\x1a\x03\x12\x01\xff"


@pytest.fixture
def shop(folder, monkeypatch):
    shutil.copytree(REPOSITORY / "examples/shop", folder.path, dirs_exist_ok=True)
    monkeypatch.chdir(folder.path)
    return folder


@pytest.fixture
def encoder(shop):
    return Project.load().encoder("orders")


@pytest.fixture
def orders(shop):
    shop.call(TOOLS / "protobuf/bin/protoc", "-Iproto", "--include_imports", "-o", "set", "shop/order.proto")
    order = message_class(descriptor_pb2.FileDescriptorSet.FromString(Path("set").read_bytes()).file, "shop.Order")
    return [order(id=f"A{n}", total=n, items=[{"sku": "é" * (n % 50)}], created_at={"seconds": n}) for n in range(5000)]


def delimited(messages):
    return b"".join(_VarintBytes(len(message)) + message for message in messages)


def assert_rows_equal_the_commands(folder, encoder, wires):
    (folder.path / "in").write_bytes(delimited(wires))
    for to in ("load", "insert-all", "storage-write"):
        rows = encoder.encode_many(wires, to=to)
        joined = delimited(rows) if to == "storage-write" else b"".join(row + b"\n" for row in rows)
        assert joined == output(folder, "encode", "--from", "binary", "--input", "in", "--to", to)
        assert rows == [encoder.encode(wire, to) for wire in wires]
    assert encoder.descriptor() == output(folder, "schema", "--format", "descriptor")


def test_rows_equal_the_commands(shop, encoder, orders):
    wires = [order.SerializeToString() for order in orders]
    assert_rows_equal_the_commands(shop, encoder, wires)
    for messages in (orders, iter(orders), map(bytearray, wires), map(memoryview, wires)):
        assert encoder.encode_many(messages) == encoder.encode_many(wires)
    assert encoder.encode_many([]) == []


@pytest.mark.skipif("LUCI_TABLES" not in os.environ, reason="needs the messages of LUCI's tables")
def test_rows_of_lucis_tables_equal_the_commands(folder):
    corpus = Path(os.environ["LUCI_TABLES"]).parent
    luci = corpus / "luci/go.chromium.org/luci"
    tables = [json.loads(line) for line in (corpus / "luci-rows.jsonl").read_bytes().splitlines()]
    assert tables
    for table in tables:
        roots = ["-I", luci.parents[1], "-I", luci / "common/proto/googleapis"]
        folder.call(TOOLS / "protobuf/bin/protoc", *roots, "--include_imports", "-o", "set", *(luci / table["dir"]).glob("*.proto"))
        folder.write("bqschema.toml", f"descriptor_set = 'set'\n[tables.t]\nmessage = '{table['message']}'")
        encoder = Project.load(folder.path / "bqschema.toml").encoder("t")
        assert_rows_equal_the_commands(folder, encoder, [base64.b64decode(case["wire"]) for case in table["rows"]])


def test_schemas_equal_the_commands(shop):
    shop.edit("proto/shop/order.proto", "int64 total = 4;", "reserved 4;")
    shop.edit("bqschema.toml", "cluster =", "extra_columns = [{ name = 'day', type = 'DATE' }]\ncluster =")
    shop.run("generate")
    project = Project.load(env="dev")
    assert project.tables == ["orders"]
    assert project.schema("orders") == json.loads(output(shop, "schema", "--env", "dev"))
    assert project.load_schema("orders") == json.loads(output(shop, "schema", "--format", "load"))
    assert len(project.schema("orders")) == len(project.load_schema("orders")) + 2


def test_bad_rows_are_raised_or_collected(encoder, orders):
    messages = [*orders, BAD_EMAIL, *orders, UNKNOWN_FIELD]
    with pytest.raises(RowError, match="index 5000: column `customer.email`: the text is not UTF-8") as caught:
        encoder.encode_many(messages)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.index, copy.column, copy.data) == (5000, "customer.email", BAD_EMAIL)
    rejects = []
    assert encoder.encode_many(messages, rejects=rejects) == encoder.encode_many(orders * 2)
    assert [(error.index, error.column) for error in rejects] == [(5000, "customer.email"), (10001, None)]
    with pytest.raises(RowError, match="has no field 127"):
        encoder.encode(UNKNOWN_FIELD)


def test_unknown_fields_are_skipped_and_counted_on_request(shop):
    encoder = pickle.loads(pickle.dumps(Project.load().encoder("orders", ignore_unknown=True)))
    assert encoder.encode_many([UNKNOWN_FIELD, b""]) == [encoder.encode(UNKNOWN_FIELD)] * 2
    assert encoder.rows_with_unknown_fields == 2


def test_every_failure_is_an_exception(shop, encoder, orders, monkeypatch):
    encoder.encode(orders[0])
    for wrong in (duration_pb2.Duration(), "text", None, type(orders[0])):
        with pytest.raises(TypeError, match="shop.Order"):
            encoder.encode_many([orders[0], wrong], rejects=[])
    with pytest.raises(ValueError, match="storage-write"):
        encoder.encode(b"", to="json")
    with pytest.raises(Error, match="did you mean `orders`"):
        Project.load().encoder("order")
    with pytest.raises(Error, match="absent.toml"):
        Project.load("absent.toml")
    shop.edit("proto/shop/order.proto", "int64 total", "string total")
    project = Project.load()
    monkeypatch.chdir("/")
    for call in (project.encoder, project.schema, project.load_schema):
        with pytest.raises(RefusedError, match="type-changed"):
            call("orders")


def test_a_pickle_needs_no_files_and_names_its_version(shop, encoder, orders):
    pickled = pickle.dumps(encoder)
    shutil.rmtree("proto")
    assert pickle.loads(pickled).encode_many(orders) == encoder.encode_many(orders)
    restore, (saved,) = encoder.__reduce__()
    with pytest.raises(Error, match=r"saved by bqschemaupdater 9\.9\.9, and this is"):
        restore("9.9.9" + saved[saved.index("\n") :])
    with pytest.raises(Error, match="damaged"):
        restore(saved[:-9])
    # A plan that points at no message makes the library panic.
    with pytest.raises(Error, match="has a bug"):
        restore(saved.replace('"message":0', '"message":999')).encode(b"")


def encode_in_child(wires):
    return Project.load().encoder("orders").encode_many(wires)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_works_after_fork_and_on_several_threads(encoder, orders):
    wires = [order.SerializeToString() for order in orders]
    rows = encode_in_child(wires)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(encode_in_child, [wires] * 2).get(timeout=60) == [rows] * 2
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(encoder.encode_many, [wires] * 8)) == [rows] * 8


def test_other_threads_run_while_it_encodes(encoder, orders):
    wires, gate, has_run = [order.SerializeToString() for order in orders], threading.Lock(), []
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL from this thread, so only the encoder can give it up.
    sys.setswitchinterval(1000)
    try:
        with gate:
            threading.Thread(target=lambda: has_run.append(gate.acquire())).start()
        assert any(encoder.encode_many(wires) and has_run for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)


def recipes(page, orders):
    names = {"orders": orders}
    for block in re.findall(r"```python\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL):
        exec(block, names)  # noqa: S102
    return names


def test_the_readme_shows_it(shop, orders):
    assert len(recipes("README.md", orders)["rows"]) == len(orders)


@pytest.mark.parametrize("recipe", ["load", "append"])
def test_the_manuals_recipes_fill_a_table(shop, orders, emulator_port, grpc_port, client, dataset, recipe):
    shop.edit("bqschema.toml", 'project = "acme-dev"', f'project = "test-project"\ndataset = "{dataset}"')
    shop.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{emulator_port}"
    shutil.rmtree("schemas")
    shop.run("generate")
    shop.run("apply", "--env", "dev", "--yes", "--create-dataset", "--location", "US")
    # A transport that is given a channel looks for no credentials.
    writer = BigQueryWriteClient(transport=BigQueryWriteGrpcTransport(channel=grpc.insecure_channel(f"127.0.0.1:{grpc_port}")))
    write = recipes("docs/python.md", orders[:3])[recipe]
    write(client if recipe == "load" else writer, f"test-project.{dataset}.orders", orders[:3])
    query = f"SELECT id, UNIX_SECONDS(created_at), customer, total, items FROM {dataset}.orders ORDER BY id"
    wanted = [(f"A{n}", n, None, n, [{"sku": "é" * n, "quantity": 0}]) for n in range(3)]
    assert [row.values() for row in client.query(query).result()] == wanted


def tfrecord(messages):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    return b"".join(checked(struct.pack("<Q", len(message))) + checked(message) for message in messages)


@pytest.mark.parametrize(("form", "frame"), [("tfrecord", tfrecord), ("binary", delimited)])
def test_the_beam_pipeline_encodes_on_several_processes(shop, encoder, orders, form, frame):
    wires = [b"", *(order.SerializeToString() for order in orders)]
    for part in range(3):
        Path(f"in-{part}").write_bytes(frame([*wires[part::3], BAD_EMAIL]))
    # The default runner would download another.
    runner = ["--runner", "FnApiRunner", "--direct_running_mode", "multi_processing", "--direct_num_workers", "2"]
    options = ["--table", "orders", "--input", "in-*", "--from", form, "--output", "out"]
    shop.call(TOOLS / "beam/bin/python", REPOSITORY / "examples/beam/backfill.py", *options, *runner)

    def lines(pattern):
        return [line for path in shop.path.glob(pattern) for line in path.read_bytes().splitlines()]

    assert sorted(lines("out-rows-*")) == sorted(encoder.encode_many(wires))
    bad = [json.loads(line) for line in lines("out-bad-*")]
    assert [(row["column"], base64.b64decode(row["message"])) for row in bad] == [("customer.email", BAD_EMAIL)] * 3


def test_the_stubs_match_the_module(folder):
    folder.call(sys.executable, "-m", "mypy.stubtest", "bqschemaupdater")
