"""The manual's links, and its recipes for the hook and for CI, as they are pasted."""

import os
import re
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

from conftest import BINARY, REPOSITORY, TOOLS

PAGE = (REPOSITORY / "docs/hook-and-ci.md").read_text()
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]


def block(language, text):
    (found,) = (one for one in re.findall(f"```{language}\n(.*?)```", PAGE, re.DOTALL) if text in one)
    return found


def test_the_workflows_pass_actionlint(folder):
    comment = textwrap.indent(block("yaml", "gh pr comment"), " " * 6)
    folder.write("deploy.yml", block("yaml", "deploy:").replace("\n  deploy:", f"{comment}\n  deploy:"))
    folder.call(TOOLS / "actionlint/bin/actionlint", "deploy.yml", REPOSITORY / ".github/workflows/release.yml")


def test_the_hook_lets_a_branch_rename_its_own_field_also_in_a_shallow_clone(folder):
    origin = folder.path / "origin"
    shutil.copytree(REPOSITORY / "examples/shop", origin)
    folder.write("origin/bqschema.toml", block("toml", "against") + (origin / "bqschema.toml").read_text())
    folder.write("origin/.pre-commit-config.yaml", block("yaml", "repo: local"))
    for step in ("init -b main", "add .", "commit -m one", "branch work", "commit --allow-empty -m two"):
        folder.call(*GIT, "-C", "origin", *step.split())
    folder.call("git", "clone", "--depth", "1", "--branch", "work", origin.as_uri(), "clone")
    folder.env |= {"PATH": f"{BINARY.parent}{os.pathsep}{folder.env['PATH']}", "PRE_COMMIT_HOME": str(folder.path / "home")}
    folder.path /= "clone"
    install = re.search(r"`pre-commit (install[^`]*)`", PAGE)[1]
    folder.call(Path(sys.executable).parent / "pre-commit", *install.split())

    def commit(old, new, code):
        folder.edit("proto/shop/customer.proto", old, new)
        folder.run("generate", code=None)
        return folder.call(*GIT, "commit", "-am", "step", code=code).stderr

    refusal = commit("email = 2;", "email = 2; string tier = 3;", 1)
    folder.call(*shlex.split(re.search(r"git fetch .*", refusal)[0]))
    commit("tier", "tier", 0)
    commit("tier", "level", 0)
    assert "column-renamed" in commit("email", "mail", 1)


def test_every_link_leads_somewhere():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}, (page.name, anchor)
