"""Encodes files of messages into files of rows for a load job, on as many workers as the runner has.

    python backfill.py --table orders --input 'orders/*.tfrecord' --output out/orders \\
        --runner FnApiRunner --direct_running_mode multi_processing --direct_num_workers 4

Workers need the bqschemaupdater package, in the launcher's version. They need no protos and no config.
"""

import argparse
import base64
import json
from collections.abc import Iterator
from typing import IO

import apache_beam as beam
import bqschemaupdater
from apache_beam.io import fileio
from apache_beam.options.pipeline_options import PipelineOptions

BAD_ROWS = "bad"
# The encoder's own limit. A larger length means that the file is in another form.
MAX_MESSAGE_BYTES = 128 << 20


def read_length(stream: IO[bytes]) -> int | None:
    """Reads a varint, or gives None at the end of the file."""
    length = 0
    for shift in range(0, 35, 7):
        byte = stream.read(1)
        if not byte and shift == 0:
            return None
        if not byte:
            break
        length |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80 and length <= MAX_MESSAGE_BYTES:
            return length
    raise ValueError("a length is broken, so the file is cut short or is not length-delimited")


def read_delimited(file: fileio.ReadableFile) -> Iterator[bytes]:
    with file.open() as stream:
        while (length := read_length(stream)) is not None:
            message = stream.read(length) if length else b""
            if len(message) < length:
                raise ValueError(f"{file.metadata.path} ends inside a message")
            yield message


def encode(messages: list[bytes], encoder: bqschemaupdater.Encoder) -> Iterator[object]:
    rejects: list[bqschemaupdater.RowError] = []
    yield from encoder.encode_many(messages, rejects=rejects)
    for error in rejects:
        bad = {"error": str(error), "column": error.column, "message": base64.b64encode(error.data).decode()}
        yield beam.pvalue.TaggedOutput(BAD_ROWS, json.dumps(bad))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False)
    parser.add_argument("--config", default="bqschema.toml")
    parser.add_argument("--env")
    parser.add_argument("--table", required=True, help="a table of the config")
    parser.add_argument("--input", required=True, help="a pattern of files")
    parser.add_argument("--from", dest="form", choices=["tfrecord", "binary"], default="tfrecord")
    parser.add_argument("--output", required=True, help="writes OUTPUT-rows-*.jsonl and OUTPUT-bad-*.jsonl")
    args, beam_args = parser.parse_known_args()

    # An unsafe change to the protos stops the job here, before any worker starts.
    encoder = bqschemaupdater.Project.load(args.config, env=args.env).encoder(args.table)
    with beam.Pipeline(options=PipelineOptions(beam_args)) as pipeline:
        if args.form == "tfrecord":
            messages = pipeline | beam.io.ReadFromTFRecord(args.input)
        else:
            files = pipeline | fileio.MatchFiles(args.input, fileio.EmptyMatchTreatment.DISALLOW)
            messages = files | fileio.ReadMatches() | beam.Reshuffle() | beam.FlatMap(read_delimited)
        batches = messages | beam.BatchElements(min_batch_size=100, max_batch_size=1000)
        results = batches | beam.FlatMap(encode, encoder).with_outputs(BAD_ROWS, main="rows")
        results.rows | "Rows" >> beam.io.WriteToText(f"{args.output}-rows", ".jsonl")
        results[BAD_ROWS] | "Bad rows" >> beam.io.WriteToText(f"{args.output}-bad", ".jsonl")


if __name__ == "__main__":
    main()
