#!/usr/bin/env python3
"""Times bqschemaupdater beside protoc and buf, as whole processes, and prints ratios and peak memory."""

import argparse
import http.client
import json
import os
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from corpus import (
    REPOSITORY,
    WORK,
    binary,
    count_columns,
    git,
    peer,
    schema,
    top_level_messages,
    tree,
)
from slow_server import SlowServer

PROTOC_FLAGS = ["--include_imports", "--include_source_info", "-o", os.devnull]


@dataclass
class Cost:
    seconds: float
    megabytes: float = 0

    def __str__(self) -> str:
        duration = f"{self.seconds:.2f} s" if self.seconds >= 1 else f"{self.seconds * 1000:.1f} ms"
        return duration + (f", {self.megabytes:.0f} MB" if self.megabytes else "")


def measure(command: Sequence[str], folder: Path, runs: int, before: Callable[[], object] = lambda: None) -> Cost:
    """The median time. Memory is given only where it is above this script's own, which a child inherits."""

    def once(command: Sequence[str]) -> Cost:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"{' '.join(command[:6])} failed in {folder}")
        return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)

    costs = []
    for _ in range(runs):
        before()
        costs.append(once(command))
    peak = max(cost.megabytes for cost in costs)
    return Cost(statistics.median(cost.seconds for cost in costs), peak if peak > once(["true"]).megabytes + 2 else 0)


def row(work: str, ours: Cost, peer_name: str = "", theirs: Cost | None = None) -> None:
    comparison = f"{peer_name}: {theirs} | {theirs.seconds / ours.seconds:.1f}x" if theirs else " | "
    print(f"| {work} | {ours} | {comparison} |", flush=True)


def protoc(files: Sequence[str], folder: Path, runs: int) -> Cost:
    return measure([peer("protoc"), *PROTOC_FLAGS, *files], folder, runs)


def fresh(name: str) -> Path:
    shutil.rmtree(WORK / name, ignore_errors=True)
    (WORK / name).mkdir(parents=True)
    git(WORK / name, "init", "--quiet")
    return WORK / name


def commit(folder: Path) -> None:
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "-m", "step")


def write_config(folder: Path, messages: Sequence[str], schema_dir: bool = True) -> None:
    head = 'project = "p"\ndataset = "d"\n' + ('schema_dir = "schemas"\n' if schema_dir else "")
    tables = (f'[tables.t{index}]\nmessage = "{message}"\n' for index, message in enumerate(messages))
    (folder / "bqschema.toml").write_text(head + "".join(tables))


def forget_project(folder: Path) -> None:
    (folder / "bqschema.toml").unlink()
    shutil.rmtree(folder / "schemas", ignore_errors=True)


def one_table() -> None:
    for message, file in [
        ("google.cloud.bigquery.v2.Table", "google/cloud/bigquery/v2/table.proto"),
        ("google.devtools.cloudbuild.v1.Build", "google/devtools/cloudbuild/v1/cloudbuild.proto"),
        ("google.cloud.retail.v2.UserEvent", "google/cloud/retail/v2/user_event.proto"),
    ]:
        work = f"`schema -m {message}` ({count_columns(schema(message).stdout)} columns)"
        row(work, measure([binary(), "schema", "-m", message], tree(), 41), "protoc", protoc([file], tree(), 41))


def library() -> None:
    message, file = "google.cloud.bigquery.v2.Table", "google/cloud/bigquery/v2/table.proto"
    descriptors = WORK / "library.binpb"
    subprocess.run([peer("protoc"), *PROTOC_FLAGS[:-1], descriptors, file], cwd=tree(), check=True)
    bench = ["cargo", "bench", "--quiet", "--no-default-features", "--bench", "library", "--", str(descriptors), message]
    seconds = float(subprocess.check_output(bench, cwd=REPOSITORY))
    row("Library: `compile` and `evolve` of that `Table`, in process", Cost(seconds), "protoc", protoc([file], tree(), 41))


def thousand_tables() -> list[tuple[str, str, int]]:
    """A seeded sample of the messages with 20 to 1,500 columns: name, file and size."""
    chosen = WORK / "tables.json"
    if not chosen.exists():
        messages = [entry for entry in top_level_messages() if not entry[1].startswith("google/protobuf/")]
        random.Random(1).shuffle(messages)
        tables = []
        for message, file in messages:
            done = schema(message)
            if done.returncode == 0 and 20 <= (columns := count_columns(done.stdout)) <= 1500:
                tables.append((message, file, columns))
            if len(tables) == 1000:
                break
        chosen.write_text(json.dumps(tables))
    return [(message, file, columns) for message, file, columns in json.loads(chosen.read_text())]


def many_tables() -> None:
    folder, tables = tree(), thousand_tables()
    messages, files = [table[0] for table in tables], sorted({table[1] for table in tables})
    parsing = protoc(files, folder, 3)
    write_config(folder, messages)
    work = f"`generate`, 1,000 tables ({sum(table[2] for table in tables):,} columns, {len(files)} files)"
    cost = measure([binary(), "generate"], folder, 7, lambda: shutil.rmtree(folder / "schemas", ignore_errors=True))
    row(work, cost, "protoc", parsing)
    commit(folder)
    row("`check` of them with no edit, as the hook runs it", measure([binary(), "check"], folder, 7), "protoc", parsing)

    edited = folder / tables[0][1]
    opening = f"message {messages[0].rsplit('.', 1)[1]} {{\n"
    edited.write_text(edited.read_text().replace(opening, opening + "  string added = 9999;\n"))
    paths = [argument for file in files for argument in ("--path", file)]
    breaking = measure([peer("buf"), "breaking", "--against", ".git#ref=HEAD", *paths], folder, 1)
    measure([binary(), "generate"], folder, 1)
    row("`check` after a one-line edit, with schema files", measure([binary(), "check"], folder, 7), "buf", breaking)
    git(folder, "rm", "--quiet", "-rf", "schemas")
    write_config(folder, messages, schema_dir=False)
    git(folder, "commit", "--quiet", "-m", "no schema files", "schemas", "bqschema.toml")
    row("The same without schema files", measure([binary(), "check"], folder, 7), "buf", breaking)
    git(folder, "checkout", "--quiet", ".")
    build_script(folder, parsing)


def build_script(large_project: Path, parsing: Cost) -> None:
    """The example crate's script also runs prost-build, so this makes a crate whose script does not."""
    crate, shop = fresh("crate"), REPOSITORY / "examples/shop"
    manifest = '[package]\nname = "timed"\nedition = "2024"\n[lib]\npath = "lib.rs"\n[workspace]\n[build-dependencies]\n'
    dependency = f"bqschemaupdater = {{ path = {json.dumps(str(REPOSITORY))}, default-features = false }}\n"
    shutil.copytree(shop, crate, dirs_exist_ok=True)
    shutil.copy(REPOSITORY / "Cargo.lock", crate)
    (crate / "Cargo.toml").write_text(manifest + dependency)
    (crate / "build.rs").write_text("fn main() -> bqschemaupdater::Result<()> { bqschemaupdater::build::compile() }")
    (crate / "lib.rs").touch()
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=crate, check=True)
    small = protoc(["-Iproto", "shop/order.proto"], crate, 21)
    for name, level in [("unoptimised", 0), ("at `opt-level = 2`", 2)]:
        build = ["cargo", "build", "--target-dir", "target", "--config", f"profile.dev.build-override.opt-level={level}"]
        shutil.rmtree(crate / "target", ignore_errors=True)
        row(f"Clean build of a crate with a build script, {name}", measure(build, crate, 1))
        (script,) = crate.glob("target/debug/build/timed-*/build-script-build")
        run = ["env", f"OUT_DIR={WORK / 'out'}", str(script)]
        row("That script on one table", measure(run, crate, 21), "protoc", small)
        row("That script on the 1,000 tables", measure(run, large_project, 3), "protoc", parsing)


def apply() -> None:
    folder, server = fresh("apply"), SlowServer()
    (folder / "m.proto").write_text('syntax = "proto3"; message M { string id = 1; string added = 2; }')
    write_config(folder, ["M"] * 200, schema_dir=False)
    ours = measure([binary(), "apply", "--yes", "--endpoint", server.url], folder, 1)
    work = f"`apply` of a column to 200 tables, 100 ms a request (peak {server.peak_rate()} a second)"
    connection, start = http.client.HTTPConnection("127.0.0.1", server.server_port), time.perf_counter()
    for method, body in [("GET", None), ("PATCH", b"{}")] * 200:
        connection.request(method, "/", body)
        connection.getresponse().read()
    row(work, ours, "one at a time", Cost(time.perf_counter() - start))
    server.shutdown()


def message_text(name: str, fields: int, first: str = "string") -> str:
    lines = (f"  // Field {n} of {name}.\n  {first if n == 1 else 'int64'} f{n} = {n};\n" for n in range(1, fields + 1))
    return f"message {name} {{\n{''.join(lines)}}}\n"


def wide_table() -> None:
    folder = fresh("wide")
    (folder / "m.proto").write_text('syntax = "proto3";\n' + message_text("M", 10_000))
    write_config(folder, ["M"])
    measure([binary(), "generate"], folder, 1)
    measure([binary(), "apply", "--yes", "--local", "tables"], folder, 1)
    parsing = protoc(["m.proto"], folder, 15)
    commit(folder)

    def time_command(command: str, before: Callable[[], object] = lambda: None) -> None:
        row(f"10,000 columns: `{command}`", measure([binary(), *command.split()], folder, 15, before), "protoc", parsing)

    for name in ("json", "descriptor", "ddl", "terraform", "markdown"):
        time_command(f"schema --format {name}")
    time_command("check")
    time_command("diff schemas/t0.json schemas/t0.json")
    time_command("import schemas/t0.json -m M")
    time_command("plan --local tables")

    # The table moves, and one of its fields is renamed on the way.
    config, proto = folder / "bqschema.toml", folder / "m.proto"
    config.write_text(config.read_text() + 'table = "t1"\n')
    proto.write_text(proto.read_text().replace(" f2 ", " renamed "))
    measure([binary(), "apply", "--yes", "--local", "tables"], folder, 1)
    time_command("migrate t0 --from p.d.t0 --local tables")
    time_command("init -m M", lambda: forget_project(folder))
    time_command("adopt p.d.t1 --local tables", lambda: forget_project(folder))


def scale() -> None:
    for count in (1000, 10_000):
        folder = fresh("scale")
        (folder / "common.proto").write_text('syntax = "proto3";\n' + message_text("Common", 20))
        files = [f"p{index // 50}/m{index}.proto" for index in range(count)]
        for index, file in enumerate(files):
            (folder / file).parent.mkdir(exist_ok=True)
            head = f'syntax = "proto3";\npackage p{index // 50};\nimport "common.proto";\n'
            (folder / file).write_text(head + message_text(f"M{index}", 30, "Common"))
        write_config(folder, [f"p{index // 50}.M{index}" for index in range(count)])
        measure([binary(), "generate"], folder, 1)
        commit(folder)
        row(f"`check`, {count:,} generated tables", measure([binary(), "check"], folder, 5), "protoc", protoc(files, folder, 1))


def adopt() -> None:
    """500 tables among Google's messages. Those that have a twin in another API version are left out."""
    folder, live = tree(), fresh("live")
    tables = thousand_tables()[:500]
    write_config(folder, [table[0] for table in tables], schema_dir=False)
    measure([binary(), "apply", "--yes", "--local", str(live)], folder, 1)
    cost = measure([binary(), "adopt", "p.d", "--local", str(live)], folder, 3, lambda: forget_project(folder))
    adopted = len(list(folder.glob("schemas/*.lock")))
    row(f"`adopt` of 500 tables among 41,132 messages ({adopted} have one clear match)", cost)


def main() -> None:
    suites = {suite.__name__: suite for suite in (one_table, library, many_tables, apply, wide_table, scale, adopt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(suites)} (default: all)")
    names = parser.parse_args().suites or suites
    print("| Work | bqschemaupdater | Peer | Ratio |\n|---|---|---|---|")
    for name in names:
        suites[name]()


if __name__ == "__main__":
    main()
