"""The docs name only pages, files, commands and options that exist."""

import argparse
import re
import shlex

import pytest

from duckseal import cli
from duckseal.cli import sql
from tests.harness.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands_of(parser, words=()):
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    if not groups:
        yield " ".join(words), parser
    for group in groups:
        for name, command in group.choices.items():
            yield from commands_of(command, (*words, name))


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


@each_page
def test_named_files_of_the_project_exist(page):
    named = re.findall(r"(?<![\w/.~-])(?:duckdb-ext|duckseal|scripts|tests|docs)/[\w/.-]*\w", page.read_text())
    assert [name for name in named if not (ROOT / name).exists()] == []


@each_page
def test_shown_commands_parse(page, monkeypatch):
    monkeypatch.setenv("DUCKSEAL_KEYS", "keys.toml")
    for block in re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text()):
        for line in re.findall(r"(?m)^duckseal (.*)", block.replace("\\\n", " ")):
            words = shlex.split(re.split(r" [|>&]", line)[0], comments=True)
            cli._parser().parse_args(sql.split_arguments(words)[0])


def test_every_command_and_option_is_in_the_docs():
    commands = dict(commands_of(cli._parser()))
    overview = (ROOT / "docs/reference/commands.md").read_text()
    assert [name for name in commands if f"`{name}" not in overview] == []
    text = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
    options = {name for parser in commands.values() for name in parser._option_string_actions if name.startswith("--")}
    assert sorted(options - set(re.findall(r"--[a-z-]+", text))) == []


def test_pages_that_the_code_names_exist():
    folders = ("duckseal", "duckdb-ext", "allocators", "manifests", "scripts", "tests", "tpch")
    kinds = (".py", ".cpp", ".hpp", ".c", ".toml", ".template", ".sh")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in kinds]
    named = {name for path in files for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert named
    assert sorted(name for name in named if not (ROOT / name).exists()) == []
