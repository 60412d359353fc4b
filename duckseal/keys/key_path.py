"""Which file holds the keys: the one that the user gives, or else the one that DUCKSEAL_KEYS names."""

import os
import re
from pathlib import Path

from duckseal.base.errors import DucksealError
from duckseal.storage import locations

VARIABLE = "DUCKSEAL_KEYS"

# A key file's value, line or whole text; a bare key in hex, perhaps after its id; or one of Vault's tokens.
_SPELLED_KEY = r"""(?is).*(\b(hex|base64):\S{8}|\[keys\]).*|(.*[=:\s])?["']?(0x)?[0-9a-f]{32,}["']?|hv[sbr]\.\S{20,}"""
# 128, 192 or 256 bits.
_BASE64_KEY = r"[\w+/-]{22}(==)?|[\w+/-]{32}|[\w+/-]{43}=?"


def is_spelled_key(text: str) -> bool:
    return re.fullmatch(_SPELLED_KEY, text) is not None


def _looks_like_key(text: str) -> bool:
    if os.path.lexists(text):
        return False
    if is_spelled_key(text):
        return True
    # Many a path has the length and the letters of base64 too. But its folder exists, or it is not so mixed.
    folder = Path(text).parent
    is_in_folder = bool(folder.name) and os.path.lexists(folder)
    is_mixed = text.endswith("=") or len(re.findall(r"[A-Z]", text)) >= len(text) // 8
    return re.fullmatch(_BASE64_KEY, text, re.ASCII) is not None and is_mixed and not is_in_folder


def parse(given: str | os.PathLike[str], origin: str) -> Path:
    """`origin` is the option or variable. Other messages print the path, so a key is stopped here."""
    text = os.fspath(given)
    if locations.is_url(text.strip()):
        raise DucksealError(f"{origin} takes a path on this machine. Only data can be in a bucket.")
    if _looks_like_key(text.strip()):
        raise DucksealError(
            f"{origin} takes the path of a key file, and its value looks like a key. Keep keys in a file, as "
            "`duckseal keys new` writes it. If that is a new file's name, end it in .toml."
        )
    return Path(text)


def _variable() -> str:
    """A file of variables, as systemd and Docker read it, expands no ~ and may leave a line's end."""
    return os.path.expanduser(os.environ.get(VARIABLE, "").strip())  # noqa: PTH111 - pathlib's raises for ~nobody


def is_in_environment() -> bool:
    return bool(_variable())


def from_environment() -> Path | None:
    return parse(_variable(), VARIABLE) if is_in_environment() else None


def describe(path: Path) -> str:
    """For a message about a file that the user may not have typed."""
    return f"{path} (from {VARIABLE})" if is_in_environment() and path == Path(_variable()) else str(path)
