"""Seeded random messages of any type, which look somewhat like real events."""

import random
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

WORDS = ["builder", "main", "linux", "release", "example.com", "v2", "us-central1", "timeout", "a1b2c3d4", "users"]
# One string in twenty ends with something that JSON escapes, or that is not ASCII.
ENDINGS = ['"quoted"', "\n", "é", "日本語"]
SHARE_OF_FIELDS_SET = 0.6
MAX_DEPTH = 6


def message_class(descriptor_set: Path, name: str) -> type[Message]:
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptor_set.read_bytes()).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def delimited(wire: bytes) -> bytes:
    prefix, length = bytearray(), len(wire)
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes(prefix) + bytes([length]) + wire


class Filler:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def text(self) -> str:
        words = "-".join(self.random.choices(WORDS, k=self.random.randint(1, 4)))
        return words + (self.random.choice(ENDINGS) if self.random.random() < 0.05 else "")

    def scalar(self, field: Any) -> object:
        if field.type == FieldDescriptor.TYPE_STRING:
            return self.text()
        if field.type == FieldDescriptor.TYPE_BYTES:
            return self.random.randbytes(self.random.randint(4, 32))
        if field.type == FieldDescriptor.TYPE_BOOL:
            return self.random.random() < 0.5
        if field.type == FieldDescriptor.TYPE_ENUM:
            return self.random.choice(field.enum_type.values).number
        if field.type in (FieldDescriptor.TYPE_FLOAT, FieldDescriptor.TYPE_DOUBLE):
            return round(self.random.uniform(0, 90), 3)
        is_wide = field.cpp_type in (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)
        return self.random.getrandbits(self.random.choice([4, 12, 30, 62] if is_wide else [4, 12, 30]))

    def fill(self, message: Any, depth: int = 0) -> None:
        message.SetInParent()
        name = message.DESCRIPTOR.full_name
        if name == "google.protobuf.Timestamp":
            message.FromMicroseconds(1_750_000_000_000_000 + self.random.getrandbits(44))
        elif name == "google.protobuf.Duration":
            message.FromMilliseconds(self.random.getrandbits(20))
        elif name == "google.protobuf.Struct":
            message.update({"name": self.text(), "count": self.random.getrandbits(8), "tags": [self.text(), True]})
        elif name == "google.protobuf.Value":
            message.string_value = self.text()
        elif name != "google.protobuf.FieldMask":
            for field in message.DESCRIPTOR.fields:
                if field.message_type is not None and field.message_type.full_name == "google.protobuf.Any":
                    continue
                if self.random.random() < SHARE_OF_FIELDS_SET and (field.message_type is None or depth < MAX_DEPTH):
                    self.fill_field(message, field, depth + 1)

    def fill_field(self, message: Any, field: Any, depth: int) -> None:
        value = getattr(message, field.name)
        if not field.is_repeated:
            if field.message_type is None:
                setattr(message, field.name, self.scalar(field))
            else:
                self.fill(value, depth)
            return
        for _ in range(self.random.randint(1, 3)):
            if field.message_type is None:
                value.append(self.scalar(field))
            elif not field.message_type.GetOptions().map_entry:
                self.fill(value.add(), depth)
            else:
                key_field, value_field = field.message_type.fields
                if value_field.message_type is None:
                    value[self.scalar(key_field)] = self.scalar(value_field)
                else:
                    self.fill(value[self.scalar(key_field)], depth)
