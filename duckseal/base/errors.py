"""How duckseal tells its user that something is wrong."""

import difflib
import sys
from collections.abc import Iterable


class DucksealError(Exception):
    """A fault that the user can mend. The message names the cause and the next step, and never holds a key."""


class UnknownVersion(DucksealError):
    """A later release may have written the file, so it must not be written over."""

    def __init__(self, path: object) -> None:
        super().__init__(f"{path} has a format version that this duckseal does not know. Upgrade duckseal.")


def warn(message: str) -> None:
    print(f"duckseal: warning: {message}", file=sys.stderr)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the nearest choice, or else lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    return f"The choices are: {', '.join(by_folded.values())}." if by_folded else "There are none."
