"""The lowest TCB evaluation number that a folder's user accepts. It rises with verified collateral, and never falls.

It is kept twice. trust.toml takes it to other machines. A copy in the user's state folder outlasts a trust.toml that is
replaced by an older one, and serves a folder that cannot be written.
"""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from duckseal.base import durable, toml_files
from duckseal.base.errors import warn

SETTING = "min_evaluation"


def _copy_of(trust_file: Path) -> Path:
    """Raises RuntimeError for a user without a home folder."""
    name = hashlib.sha256(os.fsencode(trust_file.parent.resolve())).hexdigest()
    return durable.state_folder() / "evaluations" / f"{name}.toml"


def _number_in(path: Path) -> int:
    """A damaged file counts for nothing, so that it can be written anew. The other of the two still holds."""
    try:
        number = toml_files.parse(toml_files.read_text(path)).get(SETTING)
    except (OSError, ValueError):
        return 0
    return number if type(number) is int else 0


def load(trust_file: Path) -> int:
    remembered = 0
    with suppress(RuntimeError):
        remembered = _number_in(_copy_of(trust_file))
    return max(_number_in(trust_file), remembered, 0)


def _with_number(text: str, number: int) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    document[SETTING] = number
    return tomlkit.dumps(document)


def _raise_copy(trust_file: Path, number: int) -> bool:
    try:
        path = _copy_of(trust_file)
        if _number_in(path) < number:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with durable.locked(path.parent):
                if _number_in(path) < number:
                    durable.write_file(path, _with_number("", number))
    except (OSError, RuntimeError):
        return False
    return True


def _raise_setting(trust_file: Path, number: int) -> bool:
    """Changes that one line, since the file may have comments, and may be a link to one that others keep current."""
    if _number_in(trust_file) >= number:
        return True
    if not os.access(trust_file, os.W_OK):
        return False
    try:
        with durable.locked(trust_file.parent):
            if _number_in(trust_file) >= number:
                return True
            before = toml_files.read_text(trust_file)
            values = toml_files.parse(before)
            text = _with_number(before, number)
            if toml_files.parse(text) != values | {SETTING: number}:
                return False
            durable.write_file(trust_file.resolve(), text, stat.S_IMODE(trust_file.stat().st_mode))
    except (OSError, ValueError):
        return False
    return True


def raise_to(trust_file: Path, number: int) -> None:
    """`number` must come from collateral whose signatures were verified. This takes the file lock of its folder."""
    is_remembered = _raise_copy(trust_file, number)
    if not _raise_setting(trust_file, number) and not is_remembered:
        warn(
            f"TCB evaluation {number} could not be saved in {trust_file}, so older collateral would pass next time. "
            "Set XDG_STATE_HOME to a folder that you can write."
        )
