"""Reads a TOML file into plain values. `settings_models` checks them."""

import codecs
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckseal.base.errors import DucksealError, UnknownVersion
from duckseal.base.quoting import shown_value

AUTO = "auto"
_TOO_DEEP = "a value is too large or too deeply nested."
# A key with a hundred dots. tomllib's time and memory grow with the square of their number.
_ENDLESS_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")


class SettingError(DucksealError):
    """`path` has the keys that lead to the setting. `offset` counts its value's lines before the fault."""

    def __init__(self, message: str, path: tuple[str, ...], offset: int | None = None) -> None:
        super().__init__(message)
        self.path, self.offset = path, offset


@dataclass(frozen=True)
class PlacedMistake:
    line: int | None
    # It names the file and the line too.
    message: str


class FileMistakes(DucksealError):
    def __init__(self, mistakes: Sequence[PlacedMistake]) -> None:
        super().__init__("\n".join(mistake.message for mistake in mistakes))
        self.mistakes = mistakes


class InvalidTomlError(ValueError):
    """The message says where, and what to do. It can quote a name or one character, but no value."""

    @property
    def line(self) -> int | None:
        """Before Python 3.14, tomllib has it only in its message."""
        found = re.search(r"\(at line (\d+), column \d+\)", str(self))
        return int(found[1]) if found else None


def _decoded(raw: bytes) -> str:
    return raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")


def read_text(path: Path) -> str:
    return _decoded(path.read_bytes())


def _advice(problem: str, text: str) -> str:
    if re.search(r"\r(?!\n)", text):
        return "Save it with the line ends of Unix or Windows."
    if re.search(r"Unescaped|Invalid hex|Illegal character '\\n'", problem):
        return "Close the quotes, or put text with backslashes or several lines between ''' and '''."
    if re.search(r"Unclosed|Unterminated|Expected ['\"]", problem) and "after a key" not in problem:
        return "Close the quotes or the brackets that were opened there, or before."
    if re.search(r"Cannot overwrite|Cannot declare|Duplicate", problem):
        return "Give each setting and each table once."
    if place := re.search(r"at line (\d+), column (\d+)", problem):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if character not in "\t\r" and not character.isprintable():
            return f"There is an invisible character there, U+{ord(character):04X}. Type that part again."
    if problem.startswith("Invalid statement"):
        return "Each line is NAME = VALUE, a [table] or a # comment."
    return "Text needs plain double quotes."


def parse(text: str) -> dict[str, Any]:
    """All TOML is read here. tomlkit, which writes and edits it, is no judge of what is valid: it merges some tables
    that are given twice, such as two roles of one name, and it takes ten times as long."""
    if _ENDLESS_KEY.search(text):
        raise InvalidTomlError(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidTomlError(f"{error}. {_advice(str(error), text)}") from None
    except (RecursionError, ValueError):  # Nesting without end, or a number of thousands of digits.
        raise InvalidTomlError(_TOO_DEEP) from None


@dataclass(frozen=True)
class TomlFile:
    path: Path
    text: str
    # Without `version`.
    values: dict[str, Any]
    version: int

    @classmethod
    def read(cls, path: Path, newest: int = 1) -> "TomlFile":
        try:
            return cls.of(path, path.read_bytes(), newest)
        except FileNotFoundError:
            raise DucksealError(f"{path} does not exist. Check the path.") from None

    @classmethod
    def of(cls, path: Path, content: bytes, newest: int = 1) -> "TomlFile":
        """Every such file may say its `version`, which is 1 otherwise."""
        try:
            text = _decoded(content)
            values = parse(text)
        except UnicodeDecodeError:
            raise DucksealError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except InvalidTomlError as error:
            raise FileMistakes([PlacedMistake(error.line, f"{path} is not valid TOML: {error}")]) from None
        version = values.pop("version", 1)
        if type(version) is not int:
            raise DucksealError(f"{path}: version is {shown_value(version)}. It takes a number, without quotes.")
        if version not in range(1, newest + 1):
            raise UnknownVersion(path)
        return cls(path, text, values, version)

    def messages(self, mistakes: Iterable[SettingError]) -> list[str]:
        """Each with its line, and in their order."""
        from duckseal.base.toml_places import with_lines

        return with_lines(self.path, self.text, mistakes)
