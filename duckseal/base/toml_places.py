"""Finds the line of each mistake in a TOML file."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import tomlkit
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AoT, Table

from duckseal.base.toml_files import PlacedMistake, SettingError


class TomlPlaces:
    """tomlkit keeps no places, but it keeps every character, so this counts the line ends before each setting."""

    def __init__(self, text: str) -> None:
        # By the keys that lead to it: the first line of a setting or a table, and the text of a setting's value.
        self._places: dict[tuple[str, ...], tuple[int, str]] = {}
        self._line = 1
        with suppress(TOMLKitError, RecursionError, ValueError):
            document = tomlkit.parse(text)
            if document.as_string() == text:  # It gathers the parts of an array of tables, which moves lines.
                self._count(document, ())

    def _count(self, container: Container, path: tuple[str, ...]) -> None:
        for key, item in container.body:
            if key is None:
                self._line += item.as_string().count("\n")
            elif isinstance(item, Table):
                self._count_table(item, (*path, key.key))
            elif isinstance(item, AoT):
                self._places.setdefault((*path, key.key), (self._line, ""))
                for index, table in enumerate(item.body):
                    self._count_table(table, (*path, key.key, str(index)))
            else:
                self._places[*path, key.key] = (self._line, item.as_string())
                self._line += (item.as_string() + item.trivia.trail).count("\n")

    def _count_table(self, table: Table, path: tuple[str, ...]) -> None:
        self._places.setdefault(path, (self._line, ""))
        if not table.is_super_table():  # Which has no header of its own.
            self._line += 1
        self._count(table.value, path)

    def line_of(self, mistake: SettingError) -> int | None:
        """For a setting that is missing, that of its table."""
        path = mistake.path
        while path and path not in self._places:
            path = path[:-1]
        if not path:
            return None
        first, value = self._places[path]
        if mistake.offset is None:
            return first
        starts_below = value.partition("\n")[0].rstrip().endswith(('"""', "'''"))
        return first + min(starts_below + mistake.offset, value.count("\n"))


def placed(file: Path, text: str, mistakes: Iterable[SettingError]) -> list[PlacedMistake]:
    """In the order of their lines. Each message begins with the file's name, and gets its line after that."""
    places, name = TomlPlaces(text), str(file)
    return [
        PlacedMistake(line or None, message.replace(name, f"{name}, line {line}", 1) if line else message)
        for line, message in sorted({(places.line_of(mistake) or 0, str(mistake)) for mistake in mistakes})
    ]


def with_lines(file: Path, text: str, mistakes: Iterable[SettingError]) -> list[str]:
    return [mistake.message for mistake in placed(file, text, mistakes)]
