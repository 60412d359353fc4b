"""Reading a key file's bytes, and adding keys to it. The format is parsed in one place: duckdb-ext/keys/."""

import codecs
import re
import ssl
import stat
from pathlib import Path
from typing import NamedTuple

from duckseal.base import durable
from duckseal.base.binding import Binding
from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import toml_key
from duckseal.keys import key_path

NEW_FILE = "# duckseal keys. Keep this file private, and keep a backup: without it the data are lost.\nversion = 1\n"


class KeyInfo(NamedTuple):
    id: str
    bits: int
    fingerprint: str


def random_key() -> bytes:
    return ssl.RAND_bytes(32)


def key_line(name: str, key: bytes) -> str:
    return f'{toml_key(name)} = "hex:{key.hex()}"\n'


def read_key_file(path: Path) -> bytes:
    try:
        text, mode = path.read_bytes(), path.stat().st_mode
    except FileNotFoundError:
        raise DucksealError(
            f"The key file {key_path.describe(path)} does not exist. Check the path, or make one with "
            "`duckseal keys new ID --keys FILE`."
        ) from None
    if stat.S_ISREG(mode) and mode & 0o044:
        warn(f"other users can read the key file {path}. Run: chmod 600 {path}")
    return text


def load_into(binding: Binding, text: bytes, path: Path) -> list[KeyInfo]:
    return [KeyInfo(**key) for key in binding.call("load_keys", text, f"Cannot load the key file {path}")]


def add_keys(path: Path, ids: list[str]) -> list[KeyInfo]:
    """Adds a random 256-bit key for each id, or none at all. Comments and other tables stay as they are."""
    import tomlkit

    path = path.resolve()
    for key_id in ids:
        if not re.fullmatch(r"\w[\w.@:/+-]{0,2047}", key_id):
            raise DucksealError(f'"{key_id}" cannot be a key id. Use letters, digits, and any of _ . @ : / + -')
    path.parent.mkdir(parents=True, exist_ok=True)
    with durable.locked(path.parent):
        old = path.read_bytes() if path.exists() else b""
        has_settings = re.search(rb"(?m)^\s*[^#\s]", old.removeprefix(codecs.BOM_UTF8))
        taken = [key.id for key in load_into(Binding(), old, path)] if has_settings else []
        for key_id in ids:
            if key_id in taken:
                raise DucksealError(f'The id "{key_id}" is taken, and a key is never overwritten. Choose another id.')
            taken.append(key_id)

        text = old.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape") or NEW_FILE
        try:
            document = tomlkit.parse("\n".join(text.splitlines()) + "\n")
        except tomlkit.exceptions.TOMLKitError:  # Its message could quote a key.
            raise DucksealError(f"The key file {path} is not valid TOML. Check its quotes and table names.") from None
        document.setdefault("keys", tomlkit.table()).update({key_id: f"hex:{random_key().hex()}" for key_id in ids})
        new = tomlkit.dumps(document).encode(errors="surrogateescape")
        keys = load_into(Binding(), new, path)
        durable.write_file(path, new, 0o600)
    return [key for key in keys if key.id in ids]
