"""BigQuery schemas and rows from protobuf messages."""

from bqschemaupdater._native import (
    Encoder,
    Error,
    Project,
    RefusedError,
    RowError,
    __version__,
)

__all__ = ["Encoder", "Error", "Project", "RefusedError", "RowError", "__version__"]
