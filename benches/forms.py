"""Times `encode` on each form of input, and prints each one's speed as a share of the binary form's."""

import base64
import gzip
import struct
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import google_crc32c
from corpus import WORK, binary, peer, tree
from google.protobuf import json_format, text_format
from google.protobuf.message import Message
from messages import delimited, message_class

from rows import median_seconds, print_table, sample

COPIES = 20
FILES = 2000


def checksum(data: bytes) -> bytes:
    crc: int = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def record(message: Message) -> bytes:
    data = message.SerializeToString()
    length = struct.pack("<Q", len(data))
    return length + checksum(length) + data + checksum(data)


STREAMS: dict[str, Callable[[Message], bytes]] = {
    "binary": lambda message: delimited(message.SerializeToString()),
    "length32": lambda message: struct.pack(">I", message.ByteSize()) + message.SerializeToString(),
    "tfrecord": record,
    "base64": lambda message: base64.b64encode(message.SerializeToString()) + b"\n",
    "json": lambda message: json_format.MessageToJson(message, indent=None).encode() + b"\n",
}
WHOLE_FILES: dict[str, Callable[[Message], bytes]] = {
    "message": lambda message: message.SerializeToString(),
    "text": lambda message: text_format.MessageToString(message).encode(),
}


def compare(name: str, file: str) -> None:
    folder = WORK / "forms"
    folder.mkdir(exist_ok=True)
    subprocess.run([peer("protoc"), "--include_imports", "-o", folder / "set", file], cwd=tree(), check=True)
    messages = sample(message_class(folder / "set", name))

    def encode(form: str, files: list[Path]) -> None:
        command = [binary(), "encode", "-m", name, "--descriptor-set", "set", "--from", form]
        inputs = [f"--input={path.name}" for path in files]
        subprocess.run([*command, *inputs], cwd=folder, stdout=subprocess.DEVNULL, check=True)

    tasks: dict[str, Callable[[], object]] = {}
    counts = dict.fromkeys([*STREAMS, "gzip"], len(messages) * COPIES) | dict.fromkeys(WHOLE_FILES, FILES)
    for form, write in STREAMS.items():
        (folder / form).write_bytes(b"".join(map(write, messages)) * COPIES)
        tasks[form] = partial(encode, form, [folder / form])
    (folder / "binary.gz").write_bytes(gzip.compress(b"".join(map(STREAMS["binary"], messages))) * COPIES)
    tasks["gzip"] = partial(encode, "binary", [folder / "binary.gz"])
    for form, write in WHOLE_FILES.items():
        files = [folder / f"{index}.{form}" for index in range(FILES)]
        for index, path in enumerate(files):
            path.write_bytes(write(messages[index % len(messages)]))
        tasks[form] = partial(encode, form, files)

    speed = {task: counts[task] / seconds for task, seconds in median_seconds(tasks).items()}
    size = sum(message.ByteSize() for message in messages) // len(messages)
    shares = " | ".join(f"{speed[task] / speed['binary']:.2f}" for task in speed if task != "binary")
    print(f"| `{name.rsplit('.', 1)[1]}` ({size:,} B) | {shares} |", flush=True)


if __name__ == "__main__":
    print_table(__doc__, ["`length32`", "`tfrecord`", "`base64`", "`json`", "`binary` in gzip", "`message`", "`text`"], compare)
