"""Collects all the mistakes in a TOML file, and finds the line of each."""

import bisect
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from duckseal.base.errors import DucksealError
from duckseal.base.toml_files import SettingError, read_text


def _whole_part(lines: list[str], count: int) -> tuple[int, Any]:
    """How many of the first lines parse, and their values. It is fewer if the last is inside a value."""
    for length in range(count, 0, -1):
        with suppress(tomllib.TOMLDecodeError):
            return length, tomllib.loads("\n".join(lines[:length]) + "\n")
    return 0, {}


def _depth(values: Any, path: tuple[str, ...]) -> int:
    """How many of the keys lead somewhere."""
    for depth, key in enumerate(path):
        if not isinstance(values, dict) or key not in values:
            return depth
        values = values[key]
    return len(path)


def line_of(text: str, mistake: SettingError) -> int | None:
    """For a setting that is missing, that of its table. tomllib keeps no places, so this bisects the file."""
    lines = text.split("\n")

    def depth_within(count: int) -> int:
        return _depth(_whole_part(lines, count)[1], mistake.path)

    if (depth := depth_within(len(lines))) == 0:
        return None
    last = bisect.bisect_left(range(len(lines) + 1), depth, key=depth_within)
    first = _whole_part(lines, last - 1)[0] + 1
    if mistake.offset is None:
        return first
    starts_below = lines[first - 1].rstrip().endswith(('"""', "'''"))
    return min(first + starts_below + mistake.offset, last)


class Mistakes:
    def __init__(self, file: Path, found: Iterable[SettingError] = ()) -> None:
        self._file = file
        self.found = list(found)

    def add(self, mistake: SettingError) -> None:
        self.found.append(mistake)

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except SettingError as mistake:
            self.add(mistake)

    def touch(self, *path: str) -> bool:
        """Whether one of them is in that table."""
        return any(mistake.path[: len(path)] == path for mistake in self.found)

    def raise_any(self) -> None:
        if self.found:
            raise DucksealError("\n".join(self.messages()))

    def messages(self) -> list[str]:
        """In the order of their lines."""
        if not self.found:
            return []
        text, name = "", str(self._file)
        with suppress(OSError, UnicodeDecodeError):  # The service goes on with a policy whose file has been spoilt.
            text = read_text(self._file)
        placed = sorted({(line_of(text, mistake) or 0, str(mistake)) for mistake in self.found})
        return [message.replace(name, f"{name}, line {line}", 1) if line else message for line, message in placed]
