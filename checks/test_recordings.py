"""Replies that other projects recorded from real BigQuery, served to the program from a loopback server."""

import http.server
import json
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif("BIGQUERY_RECORDINGS" not in os.environ, reason="needs the recordings")


@pytest.fixture(scope="module")
def recordings():
    # Two projects have put placeholders in the place of its names.
    text = re.sub(r"\$\{(\w+)\}", lambda name: name[1].lower(), Path(os.environ["BIGQUERY_RECORDINGS"]).read_text(encoding="utf-8"))
    return [json.loads(line) for line in text.replace("<*>", "masked").splitlines()]


def first(recordings, method, status, text):
    """The first such reply whose URL has the text."""
    found = (one for one in recordings if (one["method"], one["status"]) == (method, status) and text in (one["url"] or ""))
    return status, next(found)["reply"]


def tables(recordings, method=None):
    replies = [one["reply"] for one in recordings if one["status"] == 200 and method in (None, one["method"])]
    found = {json.dumps(reply): reply for reply in replies if reply.get("kind") == "bigquery#table"}
    return list(found.values())


def has_columns(table):
    return table["type"] == "TABLE" and table.get("schema", {}).get("fields")


def id_of(table):
    return "{projectId}.{datasetId}.{tableId}".format(**table["tableReference"])


@pytest.fixture
def server(folder):
    """Answers from `replies`, by the method and the last kind of resource in the path. Of a list, the last reply stays."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            parts = self.path.split("?")[0].split("/")
            kind = parts[-1] if parts[-1] in ("tables", "datasets") else parts[-2].removesuffix("s")
            own.writes += [json.loads(body)] if body else []
            waiting = own.replies[self.command, kind]
            status, reply = waiting.pop(0) if len(waiting) > 1 else waiting[0]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_PATCH = answer

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.replies, own.writes = {}, []
        folder.env["BIGQUERY_EMULATOR_HOST"] = f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever).start()
        yield own
        own.shutdown()


def declare(folder, server, table):
    """Starts again with the project that `import` makes of the table."""
    shutil.rmtree(folder.path)
    server.replies["GET", "table"] = [(200, table)]
    folder.write("m.proto", "")
    imported = folder.run("import", id_of(table), "-m", "t.M")
    folder.write("m.proto", imported.stdout)
    folder.write("bqschema.toml", imported.stderr[imported.stderr.index("[tables.") :])


def test_each_table_is_imported_and_adopted_with_an_empty_plan(folder, server, recordings):
    server.replies["GET", "dataset"] = [first(recordings, "GET", 200, "/datasets/dataset_")]
    found = [table for table in tables(recordings) if has_columns(table)]
    assert len(found) > 30
    for table in found:
        declare(folder, server, table)
        folder.run("plan", "--exit-code")
        (folder.path / "bqschema.toml").unlink()
        folder.run("adopt", id_of(table), "-m", "t.M")
        folder.run("plan", "--exit-code")
    assert not server.writes


def test_a_view_or_an_external_table_is_never_written(folder, server, recordings):
    declare(folder, server, next(filter(has_columns, tables(recordings))))
    others = [table for table in tables(recordings) if table["type"] != "TABLE"]
    for table in others:
        server.replies["GET", "table"] = [(200, table)]
        assert table["type"] in folder.run("apply", "--yes", code=2).stderr
    assert others and not server.writes


def test_bigquerys_reply_to_a_creation_leaves_nothing_to_do(folder, server, recordings):
    created = [table for table in tables(recordings, "POST") if has_columns(table)]
    for table in created:
        declare(folder, server, table)
        server.replies = {
            ("GET", "table"): [first(recordings, "GET", 404, "/tables/")],
            ("GET", "dataset"): [first(recordings, "GET", 404, "/datasets/")],
            ("POST", "datasets"): [first(recordings, "POST", 409, "/datasets")],
            ("POST", "tables"): [(200, table)],
        }
        assert "created" in folder.run("apply", "--yes", "--create-dataset", "--location", "US").stdout
        assert server.writes[-1]["tableReference"] == table["tableReference"]
    assert len(created) > 10


def schema_patches(recordings):
    """Each patch of a table's columns, with the table as it was last seen."""
    seen = {}
    for one in recordings:
        url = (one["url"] or "").split("?")[0]
        if one["method"] == "PATCH" and (one["request"] or {}).get("schema") and has_columns(seen.get(url, {"type": None})):
            yield seen[url], one
        if one["status"] == 200 and one["reply"].get("kind") == "bigquery#table":
            seen[url + (f"/{one['reply']['tableReference']['tableId']}" if one["method"] == "POST" else "")] = one["reply"]


def test_we_refuse_the_patches_that_bigquery_refused_and_make_the_others(folder, server, recordings):
    statuses = []
    for before, patch in schema_patches(recordings):
        folder.write("old.json", json.dumps(before))
        folder.write("new.json", json.dumps(patch["request"]["schema"]["fields"]))
        assert (folder.run("diff", "old.json", "new.json", code=None).returncode == 0) == (patch["status"] == 200), patch
        statuses.append(patch["status"])
        if patch["status"] == 200 and patch["reply"]["schema"] != before["schema"]:
            declare(folder, server, patch["reply"])
            # The first attempt loses a race.
            server.replies = {("GET", "table"): [(200, before)], ("PATCH", "table"): [first(recordings, "PATCH", 412, "/tables/"), (200, patch["reply"])]}
            assert "updated" in folder.run("apply", "--yes").stdout
    assert statuses.count(400) == 5 and len(server.writes) >= 2
