"""The parser of every command's arguments."""

import argparse
from typing import Any

_GIVEN = "_given_options"


class _StoreOnce(argparse.Action):
    """argparse's own action keeps the last of two values, and says nothing."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: object, option: str | None = None
    ) -> None:
        given = vars(namespace).setdefault(_GIVEN, set())
        if self.dest in given and getattr(namespace, self.dest) != values:
            # Neither is quoted, since either may be a secret.
            raise argparse.ArgumentError(self, "it is given twice, with different values. Give it once")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


class CommandParser(argparse.ArgumentParser):
    """The parsers of its subcommands are of this class too."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)
