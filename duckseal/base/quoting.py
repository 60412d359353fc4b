"""Users' text as text, in messages and in each language that duckseal writes."""

import json
import re
import shlex
from collections.abc import Iterable


def sql_string(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def sql_name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def as_option_list(names: Iterable[str]) -> str:
    """For a message that suggests an option with a list of columns: as a shell and then the option read it."""
    return shlex.quote(",".join(sql_name(name) if re.search(r'[,"\r\n]', name) else name for name in names))


def glob_literal(path: object) -> str:
    """A pattern for DuckDB that matches this one path."""
    return re.sub(r"[\[*?]", r"[\g<0>]", str(path))


def dot_argument(text: object) -> str:
    """An argument of a dot command in DuckDB's shell."""
    return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def shown_value(value: object) -> str:
    """For a message: safe to print, whoever wrote the value. Files are written with tomlkit."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def shown_name(name: str) -> str:
    """For a message: in quotes unless it is a plain word."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else shown_value(name)
