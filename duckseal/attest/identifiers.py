"""The ids of platforms and advisories, as people write them."""

import re
from collections.abc import Iterable

from duckseal.base.errors import DucksealError

# A pin that matches no advisory, for a platform that has none yet.
NO_ADVISORY = "none"
# In place of a list of platforms, for a fleet whose machines change.
ANY_PLATFORM = "any"


def check_ppid(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{32}", text.strip()):
        raise DucksealError(
            f"{text!r} is not a platform's PPID, which is 32 hex digits, as `duckseal attest` prints it."
        )
    return text.strip().lower()


def check_advisories(texts: Iterable[str]) -> tuple[str, ...]:
    """Each text is an id, or several with commas. An empty one is refused, as it would silently pin nothing."""
    pins = []
    for text in [texts] if isinstance(texts, str) else texts:
        for word in map(str.strip, text.split(",")):
            if word.lower() == NO_ADVISORY:
                pins.append(NO_ADVISORY)
            elif re.fullmatch(r"[A-Za-z0-9]+(-[A-Za-z0-9]+)+", word):
                pins.append(word.upper())
            else:
                raise DucksealError(f"{word!r} is not an advisory's id. Write it as Intel does: INTEL-SA-00615.")
    return tuple(dict.fromkeys(pins))
