"""The keys of one command: those in the key file, and those that Vault has unwrapped for it."""

import base64
import codecs
import json
import threading
import tomllib
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from duckseal.base.binding import Binding, UnusableFile
from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.processes import in_memory
from duckseal.base.toml_files import TomlTable
from duckseal.keys import key_file
from duckseal.keys.vault import SETTINGS, Vault, VaultRefusal
from duckseal.storage.backends import storage_at
from duckseal.storage.gateway import shared as gateway
from duckseal.storage.locations import Location


def _is_wrapped(key_metadata: str) -> bool:
    return key_metadata.startswith("{") and '"PKMT1"' in key_metadata


def master_id(key_metadata: str) -> str:
    return str(json.loads(key_metadata)["masterKeyID"]) if _is_wrapped(key_metadata) else key_metadata


class KeyRing:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.binding = Binding()
        self.keys: list[key_file.KeyInfo] = []
        self.vault: Vault | None = None
        self._encoded: dict[str, str] = {}
        self._remote: dict[str, dict[tuple[str, str], bytes]] = {"unwrapped": {}, "wrapping": {}}
        self._refusals: dict[str, VaultRefusal] = {}
        self._lock = threading.Lock()
        if path is not None:
            self._load(path)

    def _load(self, path: Path) -> None:
        stored = key_file.read_key_file(path)
        self.keys = key_file.load_into(self.binding, stored, path)
        try:
            text = stored.removeprefix(codecs.BOM_UTF8).decode(errors="replace")
            values = tomllib.loads("\n".join(text.splitlines()))
        except tomllib.TOMLDecodeError:
            raise DucksealError(f"The key file {path} is not valid TOML. Check its quotes and table names.") from None
        self._encoded = values.get("keys", {})
        if "vault" in values:
            self.vault = Vault(TomlTable(values["vault"], f"{path} [vault]", SETTINGS), path.parent)

    def local_secrets(self) -> list[bytes]:
        """The key file's keys themselves, for DuckDB's own format, which knows no key ring."""
        decode = {"hex": bytes.fromhex, "base64": base64.b64decode}
        return [decode[kind](text) for kind, _, text in (self._encoded[key.id].partition(":") for key in self.keys)]

    def require_local(self, key_ids: Iterable[str]) -> list[key_file.KeyInfo]:
        by_id = {key.id: key for key in self.keys}
        for key_id in key_ids:
            if key_id not in by_id:
                in_vault = " A key in Vault is deleted there." if self.vault else ""
                raise DucksealError(f'{self.path} has no key "{key_id}". {suggest(key_id, by_id)}{in_vault}')
        return [by_id[key_id] for key_id in dict.fromkeys(key_ids)]

    def available_ids(self) -> set[str]:
        return {key.id for key in self.keys} | {key_id for table in self._remote.values() for key_id, _ in table}

    # Vault

    def _remember(self, table: str, key_id: str, wrapped: str, key: bytes) -> None:
        self._remote[table][key_id, wrapped] = key
        text = f"[{table}]\n" + key_file.key_line(f"{key_id.encode().hex()}/{wrapped}", key)
        self.binding.call("load_keys", text.encode(), f'Vault gave an unusable key for "{key_id}"')

    def _fetch(self, key_id: str, wrapped: str, *, required: bool) -> bool:
        """Has Vault unwrap a key unless it already has. Returns whether the ring gained one."""
        with self._lock:
            known = any((key_id, wrapped) in table for table in self._remote.values())
            if self.vault is None or known or not wrapped.startswith("vault:"):
                return False
            if key_id not in self._refusals:
                try:
                    self._remember("unwrapped", key_id, wrapped, self.vault.unwrap(key_id, wrapped))
                    return True
                except VaultRefusal as refusal:
                    self._refusals[key_id] = refusal
                    if not required:
                        warn(f"{refusal} What it protects stays locked.")
            if required:
                raise self._refusals[key_id]
            return False

    @property
    def has_been_refused(self) -> bool:
        return bool(self._refusals)

    def forget_refusals(self) -> None:
        """So that Vault is asked again."""
        with self._lock:
            self._refusals.clear()

    def fetch_material(self, key_metadata: str, *, required: bool) -> None:
        """For key metadata from a catalog."""
        if self.vault is not None and _is_wrapped(key_metadata):
            material = json.loads(key_metadata)
            self._fetch(
                material["masterKeyID"], material.get("wrappedKEK") or material["wrappedDEK"], required=required
            )

    def prepare_for_writing(self, key_ids: Iterable[str]) -> None:
        """Checks the ids. For each that is not in the key file, Vault wraps one fresh key-encryption key."""
        local = [key.id for key in self.keys]
        for key_id in sorted(set(key_ids) - set(local) - {key_id for key_id, _ in self._remote["wrapping"]}):
            if self.vault is None:
                raise DucksealError(
                    f'{self.path} has no key "{key_id}". {suggest(key_id, local)} '
                    f"To make it, run: duckseal keys new {key_id} --keys {self.path}"
                )
            key = key_file.random_key()
            self._remember("wrapping", key_id, self.vault.wrap(key_id, key), key)

    def draft_key(self) -> bytes:
        """A key that only this process has, for files that it reads again itself."""
        key = key_file.random_key()
        self.binding.call(
            "load_keys", ("[keys]\n" + key_file.key_line("duckseal draft", key)).encode(), "Cannot make a key"
        )
        return key

    # Files and catalogs

    def describe(self, path: Location, *, required: bool = False, **request: Any) -> dict[str, Any]:
        """How a file is encrypted, after fetching from Vault what it needs. See duckdb-ext/binding/describe.cpp."""
        while True:
            found: dict[str, Any] = self.binding.call("describe", {"path": path, **request}, f"Cannot read {path}")
            keys = [found.get("footer_key"), *(column["key"] for column in found.get("columns", []))]
            if not sum(self._fetch(key["id"], key["wrapped"], required=required) for key in keys if key):
                return found

    def fetch_for_folders(self, folders: Iterable[Location]) -> None:
        for folder in folders:
            if not storage_at(folder).is_folder():
                raise DucksealError(f"The data folder {folder} does not exist. Check the path.")
            if self.vault is None:
                continue
            gateway.reach(folder)
            for path in storage_at(folder).files():
                # A damaged file gets its error from the query that reads it.
                with suppress(UnusableFile):
                    self.describe(path)

    def unseal(self, stored_catalog: bytes, failure: str) -> Any:
        key = self.binding.call("catalog_key", stored_catalog, failure)
        self._fetch(key["id"], key["wrapped"], required=True)
        return self.binding.call("unseal_catalog", stored_catalog, failure)

    # Handing keys to the extension

    def export(self, only: Collection[str] | None = None) -> bytes:
        """The ring as one key file, or the part of it under the given ids."""
        lines = ["[keys]\n"]
        for key, secret in zip(self.keys, self.local_secrets(), strict=True):
            lines += [key_file.key_line(key.id, secret)] if only is None or key.id in only else []
        for table, keys in self._remote.items():
            lines.append(f"[{table}]\n")
            for (key_id, wrapped), secret in keys.items():
                if only is None or key_id in only:
                    lines.append(key_file.key_line(f"{key_id.encode().hex()}/{wrapped}", secret))
        return "".join(lines).encode()

    def as_file(self) -> AbstractContextManager[Path]:
        return in_memory("duckseal-keys", self.export())
