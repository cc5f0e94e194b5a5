"""Times the Python module beside other converters, on the same messages. Run `scripts/install-wheel` first."""

import json
import subprocess
from typing import Any

import bqschemaupdater
import ptars
from corpus import WORK, peer, tree
from google.protobuf import json_format
from messages import message_class

from rows import median_seconds, print_table, sample

COPIES = 10


def compare(name: str, file: str) -> None:
    descriptors, config = WORK / "python.binpb", WORK / "python.toml"
    subprocess.run([peer("protoc"), "--include_imports", "-o", descriptors, file], cwd=tree(), check=True)
    config.write_text(f'descriptor_set = "{descriptors.name}"\n[tables.t]\nmessage = "{name}"\n')
    encoder = bqschemaupdater.Project.load(config).encoder("t")
    kind = message_class(descriptors, name)
    messages = sample(kind)
    wires = [message.SerializeToString() for _ in range(COPIES) for message in messages]
    descriptor: Any = kind.DESCRIPTOR
    handler = ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)
    seconds = median_seconds(
        {
            "encode_many": lambda: encoder.encode_many(wires),
            "storage-write": lambda: encoder.encode_many(wires, to="storage-write"),
            "ptars": lambda: handler.list_to_record_batch(wires),
            "encode": lambda: [encoder.encode(message) for message in messages],
            "MessageToDict": lambda: [json.dumps(json_format.MessageToDict(message)) for message in messages],
        }
    )

    def cell(ours: str, theirs: str, count: int) -> str:
        own, other = (seconds[task] / count * 1e6 for task in (ours, theirs))
        return f"{own:.2f} / {other:.2f}: {other / own:.1f}x"

    cells = [
        cell("encode_many", "ptars", len(wires)),
        cell("storage-write", "ptars", len(wires)),
        cell("encode", "MessageToDict", len(messages)),
    ]
    print(f"| `{name}` ({sum(map(len, wires)) // len(wires):,} B) | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_table(__doc__, ["`encode_many` / ptars", "The same for Storage Write", "`encode` / `MessageToDict`"], compare)
