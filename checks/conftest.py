"""Checks with other people's tools. They need `cargo build --release` and `scripts/install-wheel`."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

REPOSITORY = Path(__file__).resolve().parent.parent
BINARY = REPOSITORY / os.environ.get("BINARY", "target/release/bqschemaupdater")
TOOLS = Path(subprocess.check_output([REPOSITORY / "scripts/install-tools"], text=True).strip())
TAG = "projects/p/locations/us/taxonomies/1/policyTags/2"


class Folder:
    def __init__(self, path):
        self.path = path
        # With an endpoint set, the program never looks for credentials.
        self.env = {**os.environ, "BIGQUERY_EMULATOR_HOST": "http://127.0.0.1:1"}

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def call(self, *command, code=0, input=""):
        done = subprocess.run(command, cwd=self.path, env=self.env, input=input, capture_output=True, encoding="utf-8", check=False)
        assert code in (None, done.returncode), done.stdout + done.stderr
        return done

    def run(self, *arguments, code=0):
        return self.call(BINARY, *arguments, code=code)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def grpc_port():
    return free_port()


@pytest.fixture(scope="session")
def emulator_port(grpc_port):
    port = free_port()
    process = subprocess.Popen([REPOSITORY / "scripts/emulator", str(port), str(grpc_port)])
    try:
        for _ in range(600):
            assert process.poll() is None, "the emulator stopped"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield port
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def dataset(request):
    return re.sub(r"\W", "_", request.node.name)


@pytest.fixture
def client(emulator_port):
    options = {"api_endpoint": f"http://127.0.0.1:{emulator_port}"}
    return bigquery.Client("test-project", credentials=AnonymousCredentials(), client_options=options)
