"""policy.toml as text, for what has to work even while that is no valid policy."""

import codecs
import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from duckseal.base.toml_files import TomlFile, read_text

NAME = "policy.toml"
VERSION = 3
# The folder in which a restore or a migration keeps the files that it replaces.
REPLACED = "replaced"
# The setting that only version 1 has.
RETIRED = "compatibility"
DEFAULT_LEASE_SECONDS, DEFAULT_LEASE_STATEMENTS = 300, 100_000


@dataclass(frozen=True)
class PolicyFile:
    content: bytes
    # When it was last written, in milliseconds. Copying with `cp -a` or rsync keeps that.
    changed: int = field(default=0, compare=False)

    @classmethod
    def read(cls, folder: Path) -> "PolicyFile":
        """One that cannot be read is empty."""
        try:
            return cls((folder / NAME).read_bytes(), (folder / NAME).stat().st_mtime_ns // 1_000_000)
        except OSError:
            return cls(b"")

    @functools.cached_property
    def text(self) -> str:
        """A byte that is not text spoils only its own character."""
        is_utf16 = self.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return self.content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")

    @functools.cached_property
    def without_comment_lines(self) -> str:
        return re.sub(r"(?m)^[ \t]*#.*", "", self.text)

    @functools.cached_property
    def is_recognisable(self) -> bool:
        """An empty or foreign file is a slip, and does not mean that everybody is to go."""
        return re.search(r"(?m)^\s*(dataset\s*=|\[\s*(roles|users)\b)", self.text) is not None

    def mentions(self, holder: str) -> bool:
        """A certificate or an agreement's id, outside a comment."""
        return holder in self.without_comment_lines


def read_values(folder: Path) -> tuple[dict[str, Any], int]:
    """And the version. An earlier one counts as if it were migrated, so that taking access away never waits."""
    file = TomlFile.read(folder / NAME, VERSION)
    return {name: value for name, value in file.values.items() if file.version > 1 or name != RETIRED}, file.version


def template(dataset: str, keys: str, tables: Collection[str]) -> str:
    return f"""\
# `duckseal owner serve` applies a change at once. Without it, run `duckseal owner unlock HOST:PORT` again.
# Paths are relative to this file.
version = {VERSION}
dataset = {tomlkit.item(dataset).as_string()}  # your own copy; only its catalog is read
keys = {tomlkit.item(keys).as_string()}
# resident = []  # the tables, or "*", to keep in a form that is faster to query; without it, those that are queried
names = []  # for `duckseal owner serve`: other host names by which analysts connect, such as a load balancer's

# Under `duckseal owner serve`, a server that does not hear from you locks itself at the first of these limits.
[lease]
seconds = {DEFAULT_LEASE_SECONDS}  # by the host's clock, which the host can stop
statements = {DEFAULT_LEASE_STATEMENTS}

# A role reads the columns of its tables that are under the footer key, and those under the column keys listed.
[roles.analyst]
tables = {tomlkit.item(sorted(tables)).as_string()}
keys = []
hide_beneath_views = true  # it loses a listed table as soon as one of its views or queries reads that table

# It may also get views and approved queries, which can read any table. `duckseal owner check` shows what each grants.
# [roles.analyst.views]
# customers = "SELECT id, pseudonym(email) AS email FROM customers WHERE region = 'north'"
"""


def with_entry(path: Path, table: str, name: str, values: Mapping[str, object]) -> str:
    """The file's text with [TABLE.NAME], and all its comments."""
    document = tomlkit.parse(read_text(path))
    document.setdefault(table, tomlkit.table(is_super_table=True))[name] = values
    return tomlkit.dumps(document)


def without_entry(path: Path, table: str, name: str) -> str:
    document: Any = tomlkit.parse(read_text(path))
    del document[table][name]
    return tomlkit.dumps(document)
