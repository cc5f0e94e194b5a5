#!/usr/bin/env python3
"""Compiles every top-level message of Google's public protos, and compares a sample with protoc."""

import os
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from corpus import CORES, WORK, binary, peer, schema, top_level_messages, tree

SAMPLE = 1000
REFUSALS = {"has no columns": "no columns", "levels deep": "too deep", "limit of 10000": "too many columns"}


def outcome(entry: tuple[str, str]) -> str:
    message, file = entry
    done = schema(message, "--message-dir", os.path.dirname(file))
    if done.returncode == 0:
        return "schema"
    refusal = next((name for words, name in REFUSALS.items() if words in done.stderr), None)
    if done.returncode == 2 and refusal:
        return refusal
    print(f"{message}: {done.stderr.splitlines()[0]}")
    is_excused = done.returncode == 2 and file.startswith("google/protobuf/")
    return "refused in google/protobuf" if is_excused else "FAILED"


def comparison(entry: tuple[str, str]) -> str:
    message, file = entry
    descriptors = WORK / f"{message}.binpb"
    protoc = [peer("protoc"), "--include_imports", "--include_source_info", "-o", str(descriptors), file]
    if subprocess.run(protoc, cwd=tree(), capture_output=True, check=False).returncode != 0:
        return "protoc refuses"
    from_set = schema(message, "--descriptor-set", str(descriptors))
    descriptors.unlink()
    if from_set.stdout == schema(message, "--message-dir", os.path.dirname(file)).stdout:
        return "same"
    print(f"{message}: differs from protoc's descriptor set")
    return "FAILED"


def main() -> None:
    binary()
    peer("protoc")
    messages = top_level_messages()
    with ThreadPoolExecutor(CORES) as pool:
        outcomes = list(pool.map(outcome, messages))
        compiled = [entry for entry, result in zip(messages, outcomes) if result == "schema"]
        comparisons = list(pool.map(comparison, random.Random(1).sample(compiled, SAMPLE)))
    print(f"{len(messages)} messages: {dict(Counter(outcomes))}")
    print(f"{SAMPLE} against protoc: {dict(Counter(comparisons))}")
    sys.exit("FAILED" in outcomes + comparisons)


if __name__ == "__main__":
    main()
