"""pseudonym.key, from which a server derives each role's key for `pseudonym()`."""

import shlex
from pathlib import Path

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.keys.key_file import random_key

KEY, MARKER = "pseudonym.key", "pseudonym.made"
_SIZE = 32


def key_of(folder: Path) -> bytes:
    """It is made when it is first needed. A second file says so, lest a lost key be replaced unnoticed."""
    path, marker = folder / KEY, folder / MARKER
    with durable.locked(folder):
        if not marker.exists():
            if not path.exists():
                durable.write_file(path, random_key(), 0o600)
                warn(f"made {path}. Back it up: without it, all pseudonyms change.")
            durable.write_file(marker, "")
    if not path.exists() or len(key := path.read_bytes()) != _SIZE:
        raise DucksealError(
            f"{path} is missing or damaged. Restore it from a backup. To let all pseudonyms change instead, run: "
            f"rm -f {shlex.join([str(path), str(marker)])}"
        )
    return key
