"""Seeded random projects get the same schema, descriptions and refusals from source as through protoc."""

import os
import random
import subprocess

from conftest import BINARY, TOOLS

PACKAGES = ["", "a", "a.b", "a.b.c", "b", "a.c"]
NAMES = ["A", "B", "C"]
GAPS = ["\n", "\n", "\n\n", " ", " // {}\n", "\n// {}\n", "\n// {}\n\n", " /* {} */ ", " /* {} */\n", "\n/* {} */ ", "\n/* {}\n * more */\n"]


class Project:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.declared = []

    def fresh(self):
        self.count += 1
        return self.count

    def gap(self):
        return "".join(self.random.choice(GAPS).format(f"c{self.fresh()}") for _ in range(self.random.randint(1, 3)))

    def declare(self, scope, name, is_2024, depth=0):
        """A message or an enum. Its one member has a name of its own, which shows in the schema."""
        full = [*scope, name]
        self.declared.append(full)
        visibility = self.random.choice(["", "", "", "export ", "local "]) if is_2024 else ""
        if self.random.random() < 0.2:
            return f"{visibility}enum {name} {{ V{self.fresh()} = 0; }}\n"
        inner = [self.declare(full, other, is_2024, depth + 1) for other in NAMES if depth < 1 and self.random.random() < 0.4]
        return f"{visibility}message {name} {{ bool f{self.fresh()} = 1; {''.join(inner)} }}\n"

    def head(self, package):
        syntax = self.random.choice(['syntax = "proto3";', 'edition = "2023";', 'edition = "2024";'])
        text = syntax + (f" package {package};" if package else "")
        padding = " " * self.random.choice([0, 10_000])
        return padding + text + "\n", "2024" in syntax

    def reference(self):
        full = self.random.choice(self.declared)
        return ("." + ".".join(full)) if self.random.random() < 0.1 else ".".join(full[self.random.randrange(len(full)) :])

    def files(self):
        packages = self.random.sample(PACKAGES, 4)
        files = {}
        for index, package in enumerate(packages[:3]):
            text, is_2024 = self.head(package)
            if index and self.random.random() < 0.4:
                text += f'import {self.random.choice(["", "public"])} "f{index - 1}.proto";\n'
            if is_2024 and self.random.random() < 0.3:
                text += f"option features.default_symbol_visibility = {self.random.choice(['EXPORT_ALL', 'LOCAL_ALL'])};\n"
            scope = package.split(".") if package else []
            files[f"f{index}.proto"] = text + "".join(self.declare(scope, name, is_2024) for name in self.random.sample(NAMES, 2))

        text, is_2024 = self.head(packages[3])
        kinds = {name: self.random.choice(["", "", "", "", None, "option" if is_2024 else ""]) for name in files}
        # protoc wants the imports of options last.
        text += "".join(f'import {kind} "{name}";\n' for wanted in ("", "option") for name, kind in kinds.items() if kind == wanted)
        scope = [*filter(None, packages[3].split(".")), "M"]
        nested = self.declare(scope, self.random.choice(NAMES), is_2024) if self.random.random() < 0.3 else ""
        types = [self.reference(), "string", "int32", "string"]
        self.random.shuffle(types)
        fields = "".join(f"{self.gap()}{name} x{number} = {number};" for number, name in enumerate(types, 1))
        # Beside other types in a large file, M is parsed on its own, and must still get only its own comments.
        before, after = (self.random.choice(["", f"{self.gap()}message N{self.fresh()} {{}}"]) for _ in range(2))
        files["m.proto"] = f"{text}{before}{self.gap()}message M {{{fields}{self.gap()}{nested}}}{after}\n"
        return files, ".".join(scope)


def test_we_agree_with_protoc(folder):
    def run(*command):
        return subprocess.run(command, cwd=folder.path, env=folder.env, capture_output=True, encoding="utf-8", check=False)

    accepted = 0
    seeds = int(os.environ.get("PROJECTS", "400"))
    for seed in range(seeds):
        files, message = Project(seed).files()
        for name, text in files.items():
            folder.write(name, text)
        protoc = run(TOOLS / "protobuf/bin/protoc", "--include_imports", "--include_source_info", "-o", "set", "m.proto")
        context = f"seed {seed}\n{protoc.stderr}\n" + "\n".join(f"-- {name}\n{text}" for name, text in files.items())
        # Markdown has the table's description too.
        for options in (["--format", "json"], ["--format", "markdown"], ["--profile", "protoc-gen-bq-schema"]):
            schema = [BINARY, "schema", "-m", message, *options]
            ours = run(*schema)
            assert ours.returncode == (0 if protoc.returncode == 0 else 2), context + ours.stderr
            if protoc.returncode == 0:
                assert ours.stdout == run(*schema, "--descriptor-set", "set").stdout, context
        accepted += protoc.returncode == 0
    assert seeds * 0.2 < accepted < seeds * 0.8
