"""Our declarations of `google/type` and `google/rpc` agree with Google's package of them."""

import importlib
import subprocess
from pathlib import Path

from conftest import REPOSITORY, TOOLS
from google.protobuf import descriptor_pb2
from google.type import date_pb2

OURS = REPOSITORY / "src/proto/built_in"
GOOGLES = Path(date_pb2.__file__).parent.parent


def facts(message):
    def oneof(field):
        return message.oneof_decl[field.oneof_index].name if field.HasField("oneof_index") else None

    fields = [(f.name, f.number, f.label, f.type, f.type_name, oneof(f)) for f in message.field]
    return fields, declarations(message.nested_type, message.enum_type)


def declarations(messages, enums):
    values = {enum.name: [(value.name, value.number) for value in enum.value] for enum in enums}
    return {message.name: facts(message) for message in messages}, values


def test_every_file_has_the_same_names_numbers_and_types(folder):
    paths = sorted(str(path.relative_to(GOOGLES)) for package in ("type", "rpc") for path in (GOOGLES / package).rglob("*.proto"))
    assert paths == sorted(str(path.relative_to(OURS)) for path in OURS.rglob("*.proto"))
    imports = [f"google/{path}" for path in paths]
    output = folder.path / "set.binpb"
    subprocess.run([TOOLS / "protobuf/bin/protoc", f"-Igoogle={OURS}", "-o", output, *imports], check=True)

    types = []
    for ours in descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file:
        module = importlib.import_module(ours.name.removesuffix(".proto").replace("/", ".") + "_pb2")
        theirs = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        assert ours.package == theirs.package
        assert declarations(ours.message_type, ours.enum_type) == declarations(theirs.message_type, theirs.enum_type)
        types += [f"{ours.package}.{declared.name}" for declared in [*ours.message_type, *ours.enum_type]]

    # The program knows each of these files.
    fields = "".join(f"{name} f{number} = {number};" for number, name in enumerate(types, 1))
    folder.write("m.proto", 'syntax = "proto3";' + "".join(f'import "{path}";' for path in imports) + f"message M {{ {fields} }}")
    assert f"f{len(types)} " in folder.run("schema", "-m", "M", "--format", "tree").stdout
