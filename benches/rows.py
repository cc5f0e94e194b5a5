"""Times the encoder beside other converters, on the same messages, and prints input MB a second."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ptars
from corpus import (
    REPOSITORY,
    WORK,
    binary,
    count_columns,
    peer,
    schema,
    top_level_messages,
    tree,
)
from google.protobuf import json_format
from google.protobuf.message import Message
from messages import Filler, delimited, message_class

# Small, wide, deep, and one that is mostly a cut recursion.
MESSAGES = [
    "google.cloud.networkmanagement.v1.Endpoint",
    "google.cloud.sql.v1.DatabaseInstance",
    "google.cloud.dataproc.v1.Cluster",
    "google.cloud.retail.v2.Product",
]
SAMPLE_BYTES = 2_000_000
COPIES = 50
ROUNDS = 7


def median_seconds(tasks: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The tasks take turns, so that a slow spell of the machine falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(ROUNDS):
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def sample(kind: type[Message]) -> list[Message]:
    filler, messages, size = Filler(seed=1), [], 0
    while size < SAMPLE_BYTES:
        messages.append(kind())
        filler.fill(messages[-1])
        size += messages[-1].ByteSize()
    return messages


def library_speeds(descriptors: Path, name: str, stream: Path) -> dict[str, float]:
    # The release profile leaves most crates unoptimised, which would be unfair to the peer.
    levels = [f"--config=profile.release.package.{crate}.opt-level=3" for crate in ('"*"', "prost-reflect")]
    bench = ["cargo", "bench", "--quiet", "--no-default-features", "--bench", "encoder", *levels]
    command = [*bench, "--target-dir", str(WORK / "target"), "--", str(descriptors), name, str(stream)]
    speeds: dict[str, float] = json.loads(subprocess.check_output(command, cwd=REPOSITORY))
    return speeds


def compare(name: str, file: str) -> None:
    descriptors, once, stream, lines = (WORK / f"rows.{end}" for end in ("binpb", "once", "stream", "jsonl"))
    subprocess.run([peer("protoc"), "--include_imports", "-o", descriptors, file], cwd=tree(), check=True)
    kind = message_class(descriptors, name)
    messages = sample(kind)
    wires = [message.SerializeToString() for message in messages]
    texts = [json_format.MessageToJson(message, indent=None) for message in messages]
    once.write_bytes(b"".join(map(delimited, wires)))
    stream.write_bytes(once.read_bytes() * COPIES)
    lines.write_text("".join(f"{text}\n" for text in texts) * 10)

    def encode(path: Path, *options: str) -> None:
        command = [binary(), "encode", "-m", name, "--descriptor-set", str(descriptors), "--input", str(path)]
        subprocess.run([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    descriptor: Any = kind.DESCRIPTOR
    handler = ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)
    seconds = median_seconds(
        {
            "load": lambda: encode(stream),
            "storage-write": lambda: encode(stream, "--to", "storage-write"),
            "ptars": lambda: [handler.list_to_record_batch(wires).num_rows for _ in range(10)],
            "json": lambda: encode(lines, "--from", "json"),
            "Parse": lambda: [json_format.Parse(text, kind()) for text in texts[::4]],
        }
    )
    copies = {"load": COPIES, "storage-write": COPIES, "ptars": 10, "json": 10, "Parse": 1 / 4}
    speed = {task: once.stat().st_size * copies[task] / seconds[task] / 1e6 for task in seconds}
    speed |= library_speeds(descriptors, name, once)

    def cell(ours: str, theirs: str) -> str:
        return f"{speed[ours]:.0f} / {speed[theirs]:.1f}: {speed[ours] / speed[theirs]:.1f}x"

    size = f"{once.stat().st_size // len(wires):,} B, {count_columns(schema(name).stdout)} columns"
    pairs = [("encoder", "DynamicMessage"), ("load", "ptars"), ("storage-write", "load"), ("json", "Parse")]
    print(f"| `{name}` ({size}) | {' | '.join(cell(*pair) for pair in pairs)} |", flush=True)


def print_table(about: str | None, columns: list[str], print_row: Callable[[str, str], None]) -> None:
    """`print_row` is given each message that the command line names, with its file."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("messages", nargs="*", default=MESSAGES, help="full names, from Google's protos")
    names, files = parser.parse_args().messages, dict(top_level_messages())
    print(f"| Message | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for name in names:
        print_row(name, files[name])


if __name__ == "__main__":
    print_table(__doc__, ["Library / `DynamicMessage`", "`encode` / ptars", "Storage Write / load", "From JSON / `Parse`"], compare)
