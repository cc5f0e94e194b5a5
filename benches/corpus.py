"""Google's public protos, and the programs that the benchmark and the survey run on them."""

import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
WORK = REPOSITORY / "target/bench"
PACKAGE = "google-proto-files@5.0.3"


@cache
def binary() -> str:
    subprocess.run(["cargo", "build", "--release", "--locked", "--quiet"], cwd=REPOSITORY, check=True)
    return str(REPOSITORY / "target/release/bqschemaupdater")


@cache
def peer(name: str) -> str:
    """protoc or buf: the one on the PATH, or else conda-forge's."""
    if found := shutil.which(name):
        return found
    tools = subprocess.check_output([REPOSITORY / "scripts/install-tools", "--bench"], text=True)
    return f"{tools.strip()}/protobuf/bin/{name}"


def git(folder: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


@cache
def tree() -> Path:
    """The package as it unpacks, in a git repository of its own."""
    folder = WORK / "package"
    if not (folder / ".git").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["npm", "pack", "--silent", PACKAGE], cwd=WORK, text=True)
        subprocess.run(["tar", "xzf", archive.strip()], cwd=WORK, check=True)
        git(folder, "init", "--quiet")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "-m", "protos")
        git(folder, "tag", "protos")
        git(folder, "gc", "--quiet")
    git(folder, "reset", "--quiet", "--hard", "protos")
    git(folder, "clean", "--quiet", "-fd")
    return folder


def top_level_messages() -> list[tuple[str, str]]:
    """Each message's full name and file. These files are formatted alike, so a pattern finds them."""
    found = []
    for path in sorted(tree().rglob("*.proto")):
        text = path.read_text(encoding="utf-8", errors="replace")
        package = re.search(r"^package ([\w.]+);", text, re.MULTILINE)
        prefix = f"{package[1]}." if package else ""
        names = re.findall(r"^(?:export |local )?message (\w+)", text, re.MULTILINE)
        found += [(prefix + name, str(path.relative_to(tree()))) for name in names]
    return found


def schema(message: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [binary(), "schema", "-m", message, *arguments]
    return subprocess.run(command, cwd=tree(), capture_output=True, text=True, timeout=20, check=False)


def count_columns(text: str) -> int:
    def count(fields: list[dict[str, Any]]) -> int:
        return sum(1 + count(field.get("fields", [])) for field in fields)

    return count(json.loads(text))


CORES = os.cpu_count() or 1
