"""Collects all the mistakes in a policy, so that one leaves the rest in force."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from duckseal.base.settings_models import Model, TablePlace, check
from duckseal.base.toml_files import FileMistakes, PlacedMistake, SettingError, read_text
from duckseal.base.toml_places import placed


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

    def checked(self, model: type[Model], values: object, place: TablePlace, context: object = None) -> Model | None:
        """None for a table that has any."""
        checked, found = check(model, values, place, context)
        self.found += found
        return checked

    def touch(self, *path: str) -> bool:
        """Whether one of them is in that table."""
        return any(mistake.path[: len(path)] == path for mistake in self.found)

    def raise_any(self) -> None:
        if self.found:
            raise FileMistakes(self.placed())

    def messages(self) -> list[str]:
        return [mistake.message for mistake in self.placed()]

    def placed(self) -> list[PlacedMistake]:
        """In the order of their lines."""
        if not self.found:
            return []
        text = ""
        with suppress(OSError, UnicodeDecodeError):  # The service goes on with a policy whose file has been spoilt.
            text = read_text(self._file)
        return placed(self._file, text, self.found)
