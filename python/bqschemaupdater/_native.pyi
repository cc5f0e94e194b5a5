from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, Protocol, TypeAlias, final

__all__ = ["Encoder", "Error", "Project", "RefusedError", "RowError", "__version__", "restore_encoder"]
__version__: str

class _Message(Protocol):
    def SerializePartialToString(self) -> bytes: ...

_Input: TypeAlias = _Message | bytes | bytearray | memoryview
_To: TypeAlias = Literal["load", "insert-all", "storage-write"]

class Error(Exception):
    """A failure, with its cause and a remedy."""

class RefusedError(Error):
    """The protos have a change that is unsafe."""

class RowError(Error):
    """A message cannot be made a row."""

    index: int
    """Its place among the messages of the call, from 0."""
    column: str | None
    """The dotted path of the column at fault, if one is."""
    data: bytes
    """The message."""

@final
class Project:
    """The tables of a config."""

    @staticmethod
    def load(config: str | PathLike[str] = ..., env: str | None = None) -> Project:
        """Reads a config, by default `bqschema.toml`, and compiles its protos."""
    @property
    def tables(self) -> list[str]:
        """The keys of its tables."""
    def schema(self, table: str) -> list[dict[str, Any]]:
        """The table's columns, as Google's client takes them."""
    def load_schema(self, table: str) -> list[dict[str, Any]]:
        """The columns to give a load job, which then fills the others with their defaults."""
    def encoder(self, table: str, *, ignore_unknown: bool = False) -> Encoder:
        """With `ignore_unknown`, what no column holds is skipped and counted. Otherwise it is a `RowError`."""

@final
class Encoder:
    """Turns messages into rows of one table. Threads may share it, and it can be pickled."""

    def encode(self, message: _Input, to: _To = "load") -> bytes:
        """One row, with no line break or length around it."""
    def encode_many(self, messages: Iterable[_Input], to: _To = "load", *, rejects: list[RowError] | None = None) -> list[bytes]:
        """The rows in order, encoded on all cores.

        The first bad row is raised. If `rejects` is given, each is appended to it and left out of the result.
        """
    def descriptor(self) -> bytes:
        """The serialized `DescriptorProto` of `storage-write` rows."""
    @property
    def rows_with_unknown_fields(self) -> int:
        """How many rows this object has written that lack a part of their message."""

def restore_encoder(saved: str) -> Encoder:
    """Only for `pickle`."""
