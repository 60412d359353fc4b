"""The names of a clean room's parties. Each is a schema in an agreement's SQL, and a label in a host name."""

import re

from duckseal.base.quoting import shown_name

MOST_PARTIES = 8
_RESERVED = ("attestation", "duckseal", "main", "memory", "public", "store", "system", "temp")


def problem_with(name: str) -> str | None:
    if not re.fullmatch("[a-z][a-z0-9]{0,29}", name):
        return f"{shown_name(name)} cannot name a party. Use a small letter, and then up to 29 small letters or digits."
    return f"{name} cannot name a party, as the server uses that name. Choose another." if name in _RESERVED else None


def checked(name: str) -> str:
    """For a file's model."""
    from duckseal.base.settings_models import UnquotedValueError

    if problem := problem_with(name):
        raise UnquotedValueError(problem)
    return name
