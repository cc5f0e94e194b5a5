"""Each way to install the program gives one that does its job. These use the last commit."""

import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from conftest import REPOSITORY

SCRIPTS = Path(sys.executable).parent
TARGET = REPOSITORY / "target/install"
PROTO = "proto/shop/customer.proto"


@pytest.fixture
def shop(folder):
    shutil.copytree(REPOSITORY / "examples/shop", folder.path, dirs_exist_ok=True)
    # One target folder for all, so that the dependencies are built once.
    folder.env["CARGO_TARGET_DIR"] = str(TARGET)
    return folder


def assert_works(shop, program):
    shop.call(program, "check")
    assert "orders: created" in shop.call(program, "apply", "--local", "tables", "--yes").stdout


def test_pre_commit_installs_from_git_and_guards_commits(shop, tmp_path_factory):
    revision = shop.call("git", "-C", REPOSITORY, "rev-parse", "HEAD").stdout.strip()
    hooks = "[{id: bqschemaupdater-generate}, {id: bqschemaupdater-check}]"
    shop.write(".pre-commit-config.yaml", f"repos: [{{repo: '{REPOSITORY.as_uri()}', rev: '{revision}', hooks: {hooks}}}]")
    shop.env["PRE_COMMIT_HOME"] = str(tmp_path_factory.mktemp("pre-commit"))
    shop.call("git", "init")
    shop.call(SCRIPTS / "pre-commit", "install")

    def commit(code):
        shop.call("git", "add", "-A")
        return shop.call("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "step", code=code).stderr

    commit(0)
    shop.edit(PROTO, "email = 2;", "email = 2;\n  string tier = 3;")
    assert "Wrote schemas/orders.json" in commit(1)
    commit(0)
    shop.edit(PROTO, "string tier", "int32 tier")
    assert "error[type-changed]" in commit(1)
    shop.call("git", "reset", "--hard")
    (shop.path / PROTO).unlink()
    assert '"shop/customer.proto" was not found' in commit(1)


def test_the_package_is_small_and_installs(shop, tmp_path_factory):
    packed = shop.call("cargo", "package", "--locked", "--no-verify", "--manifest-path", REPOSITORY / "Cargo.toml")
    (crate,) = (TARGET / "package").glob("*.crate")
    assert "warning" not in packed.stderr and crate.stat().st_size < 800_000, packed.stderr
    unpacked = tmp_path_factory.mktemp("package")
    with tarfile.open(crate) as archive:
        archive.extractall(unpacked, filter="data")
    shop.call("cargo", "install", "--locked", "--path", next(unpacked.iterdir()), "--root", "installed")
    assert_works(shop, shop.path / "installed/bin/bqschemaupdater")


def test_the_wheel_carries_the_program_and_needs_no_other_package(shop):
    (wheel,) = (REPOSITORY / "target/wheel").glob("*.whl")
    assert "-cp311-abi3-" in wheel.name
    shop.call(sys.executable, "-m", "venv", "fresh")
    shop.call("fresh/bin/pip", "install", "--no-index", wheel)
    program = shop.path / "fresh/bin/bqschemaupdater"
    assert not program.read_bytes().startswith(b"#!")
    assert_works(shop, program)
    script = "import bqschemaupdater as b; print(b.__version__, b.Project.load().encoder('orders').encode(b''))"
    version = shop.call(program, "--version").stdout.split()[1]
    assert shop.call("fresh/bin/python", "-c", script).stdout == version + """ b'{"id":"","total":0}'\n"""
