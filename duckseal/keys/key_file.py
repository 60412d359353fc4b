"""Reading a key file's bytes, and adding keys to it. The format is parsed in one place: duckdb-ext/core/keys/."""

import codecs
import re
import ssl
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from duckseal.base import durable
from duckseal.base.binding import Binding
from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import toml_key
from duckseal.keys import key_path

if TYPE_CHECKING:
    from tomlkit import TOMLDocument
    from tomlkit.items import Table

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


def _for_editing(stored: bytes, path: Path) -> "TOMLDocument":
    import tomlkit

    lines = stored.removeprefix(codecs.BOM_UTF8).splitlines()
    with suppress(tomlkit.exceptions.TOMLKitError):  # Its message could quote a key.
        return tomlkit.parse((b"\n".join(lines) + b"\n").decode(errors="surrogateescape"))
    raise DucksealError(f"The key file {path} is not valid TOML. Check its quotes and table names.")


def _save(document: "TOMLDocument", path: Path, kept: Collection[KeyInfo], added: Collection[str]) -> list[KeyInfo]:
    """Reads the new text before it takes the file's place, so that no edit can lose a key. Returns the added ones."""
    text = document.as_string().encode(errors="surrogateescape")
    keys = load_into(Binding(), text, path)
    if {key for key in keys if key.id not in added} != set(kept):
        raise DucksealError(f"The key file {path} cannot be changed without harm to its other keys. Edit it yourself.")
    durable.write_file(path, text, 0o600)
    return [key for key in keys if key.id in added]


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
        present = load_into(Binding(), old, path) if has_settings else []
        taken = [key.id for key in present]
        for key_id in ids:
            if key_id in taken:
                raise DucksealError(f'The id "{key_id}" is taken, and a key is never overwritten. Choose another id.')
            taken.append(key_id)
        document = _for_editing(old.removeprefix(codecs.BOM_UTF8) or NEW_FILE.encode(), path)
        document.setdefault("keys", tomlkit.table()).update({key_id: f"hex:{random_key().hex()}" for key_id in ids})
        return _save(document, path, present, ids)


def _drop_line(table: "Table", key_id: str) -> None:
    """A comment at the line's end stays, and says what it was about."""
    import tomlkit

    body = table.value.body
    place, value = next((place, value) for place, (name, value) in enumerate(body) if name and name.key == key_id)
    remark = value.trivia.comment.removeprefix("#").strip()
    body[place] = (None, tomlkit.comment(f"{toml_key(key_id)} (removed): {remark}") if remark else tomlkit.ws(""))


def remove_keys(path: Path, leaving: Collection[KeyInfo]) -> None:
    """Removes these very keys, or none at all. Comments, and keys that were added meanwhile, stay."""
    path = path.resolve()
    if not path.is_file():
        raise DucksealError(
            f"No key was removed, since {path} is not a file that can be changed. Name the file itself."
        )
    with durable.locked(path.parent):
        old = path.read_bytes()
        present, document = load_into(Binding(), old, path), _for_editing(old, path)
        kept = [key for key in present if key not in leaving]
        if not set(leaving) <= set(present):
            raise DucksealError(f"No key was removed, since {path} has changed meanwhile. Run the command again.")
        if not kept and "vault" not in document:
            raise DucksealError(f"No key was removed, since {path} would have none left. If you mean that, delete it.")
        for key in leaving:
            _drop_line(cast("Table", document["keys"]), key.id)
        has_other_names = path.stat().st_nlink > 1
        _save(document, path, kept, added=())
    if has_other_names:
        warn(f"{path} had other hard links, which still have the keys.")
