"""Awkward text comes back unchanged from SQL parsers, OpenTofu, a Markdown renderer and dbt."""

import html
import json
import re

import pytest
import sqlglot
from conftest import TAG, TOOLS
from googlesql import analyze
from markdown_it import MarkdownIt
from sqlglot import exp

TEXT = "# 1. \"a\" 'b' `c` \\n \\ | *d* _e_ [f](g) <h> &amp; ${i} $${j} $$${k} %{l} %%{m} $ é 😀 ); --\nJSON\n- end\\"


@pytest.fixture
def project(folder):
    folder.write("m.proto", 'syntax = "proto3"; message M { int64 from = 1; repeated N n = 2; } message N { string s = 1; }')
    text = json.dumps(TEXT, ensure_ascii=False)
    folder.write(
        "bqschema.toml",
        f"""project = "example.com:p"
dataset = "d"
[tables."my table"]
message = "M"
description = {text}
friendly_name = {text}
partition = {{ field = "from", range = {{ start = -5, end = 5, interval = 1 }} }}
cluster = ["from"]
labels = {{ a = "b", long-key = "" }}
enable_change_history = true
columns.from = {{ description = {text}, mode = "REQUIRED", default = "1" }}
columns."n.s" = {{ description = {text}, name = "a | b" }}
""",
    )
    return folder


def test_ddl(project):
    ddl = project.run("schema", "--format", "ddl").stdout
    # The analyzer lacks the function that partitions by a range.
    analyze(re.sub(r"PARTITION BY .*\n", "", ddl))
    (statement,) = sqlglot.parse(ddl, dialect="bigquery")
    assert isinstance(statement, exp.Create)
    assert sorted(column.name for column in statement.find_all(exp.ColumnDef)) == ["a | b", "from", "n"]
    assert [literal.name for literal in statement.find_all(exp.Literal)].count(TEXT) == 4


def test_terraform(project):
    tofu = TOOLS / "tofu/bin/tofu"
    project.edit("bqschema.toml", 'dataset = "d"', 'dataset = "d"\nschema_dir = "schemas"')
    project.run("generate")
    hcl = project.run("schema", "--format", "terraform").stdout
    project.write("main.tf", hcl)
    project.call(tofu, "fmt", "-check", "-diff")
    # Evaluating a resource needs its provider, so the same expressions are evaluated as locals.
    description, schema = re.search(r"  description .*\n", hcl)[0], re.search(r"  schema = .*\n  JSON\n", hcl, re.DOTALL)[0]
    project.write("main.tf", f"locals {{\n{description}{schema}}}\noutput \"o\" {{ value = [local.description, local.schema] }}\n")
    project.call(tofu, "apply", "-auto-approve")
    description, schema = json.loads(project.call(tofu, "output", "-json", "o").stdout)
    assert (description, json.loads(schema)) == (TEXT, json.loads(project.run("schema").stdout))


def test_markdown(project):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(project.run("schema", "--format", "markdown").stdout)
    assert set(re.findall(r"<(\w+)", page)) == {"h1", "p", "br", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    blocks = [html.unescape(block.replace("<br>", "\n")) for block in re.findall(r"<(?:p|td)>(.*?)</", page)]
    assert blocks[0] == TEXT
    assert blocks[-4:] == ["n.a | b", "STRING", "NULLABLE", TEXT]


def test_dbt(project):
    jinja = '{{ env_var("HOME") }} {% endraw %} {# a #} }} \\" \x85\u2028'
    project.edit("m.proto", "string s = 1;", f"string s = 1;\n// {jinja[:-3]}\nbool old = 2 [deprecated = true]; bool gone = 3;")
    project.edit("bqschema.toml", 'dataset = "d"', 'dataset = "d"\nschema_dir = "schemas"')
    project.edit("bqschema.toml", "cluster =", f"columns.n.description = {json.dumps(jinja)}\ncolumns.'n.old'.policy_tag = '{TAG}'\ncluster =")
    project.run("generate")
    project.edit("m.proto", "bool gone = 3;", "reserved 3;")
    project.write("models/sources.yml", project.run("schema", "--format", "dbt").stdout)
    project.write("dbt_project.yml", "{name: check, profile: local, flags: {send_anonymous_usage_stats: false}}")
    project.write("profiles.yml", "local: {target: t, outputs: {t: {type: duckdb}}}")
    project.env |= {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    project.call(TOOLS / "dbt/bin/dbt", "--warn-error", "--no-version-check", "parse", "--profiles-dir", ".")

    (source,) = json.loads((project.path / "target/manifest.json").read_text())["sources"].values()
    assert (source["database"], source["schema"], source["identifier"], source["description"]) == ("example.com:p", "d", "my table", TEXT)
    found = {name: (column["data_type"], column["description"], column["config"]["tags"]) for name, column in source["columns"].items()}
    assert found == {
        "from": ("INT64", TEXT, []),
        "n": ("ARRAY<STRUCT>", jinja, []),
        "n.a | b": ("STRING", TEXT, []),
        "n.old": ("BOOL", jinja[:-3], ["deprecated"]),
        "n.gone": ("BOOL", "", ["retired"]),
    }
    assert source["columns"]["n.old"]["policy_tags"] == [TAG]
