"""The keys of one command: those in the key file, and those that Vault has unwrapped for it."""

import json
import threading
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from duckseal.base.binding import Binding, UnusableFile
from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.processes import in_memory
from duckseal.base.secret import Secret
from duckseal.keys import key_file, key_path
from duckseal.keys.packed_keys import KeyKind, RingKey, pack
from duckseal.keys.vault import Vault, VaultRefusal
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
        self._local: list[RingKey] = []
        # By the master key's id and Vault's ciphertext.
        self._remote: dict[tuple[str, str], RingKey] = {}
        self._refusals: dict[str, VaultRefusal] = {}
        self._lock = threading.Lock()
        if path is not None:
            self._load(path)

    def _load(self, path: Path) -> None:
        found = key_file.read(path)
        self.keys = found.keys
        self._local = [RingKey(KeyKind.LOCAL, key_id, secret) for key_id, secret in found.secrets.items()]
        self.binding.call("add_keys", pack(self._local), f"Cannot load the key file {path}")
        if found.vault is not None:
            self.vault = Vault(found.vault, path.parent)

    def local_secrets(self) -> list[Secret]:
        """The key file's keys themselves, for DuckDB's own format, which knows no key ring."""
        return [key.secret for key in self._local]

    def require_local(self, key_ids: Iterable[str]) -> list[key_file.KeyInfo]:
        by_id = {key.id: key for key in self.keys}
        for key_id in key_ids:
            if key_id not in by_id and key_path.is_spelled_key(key_id):
                raise DucksealError("That looks like a key. Give its id, which `duckseal keys list` shows.")
            if key_id not in by_id:
                in_vault = " A key in Vault is deleted there." if self.vault else ""
                raise DucksealError(f'{self.path} has no key "{key_id}". {suggest(key_id, by_id)}{in_vault}')
        return [by_id[key_id] for key_id in dict.fromkeys(key_ids)]

    def available_ids(self) -> set[str]:
        return {key.id for key in self.keys} | {key_id for key_id, _ in self._remote}

    # Vault

    def _remember(self, key: RingKey) -> None:
        self.binding.call("add_keys", pack([key]), f'Vault gave an unusable key for "{key.id}"')
        self._remote[key.id, key.ciphertext] = key

    def _fetch(self, key_id: str, wrapped: str, *, required: bool) -> bool:
        """Has Vault unwrap a key unless it already has. Returns whether the ring gained one."""
        with self._lock:
            if self.vault is None or (key_id, wrapped) in self._remote or not wrapped.startswith("vault:"):
                return False
            if key_id not in self._refusals:
                try:
                    self._remember(RingKey(KeyKind.UNWRAPPED, key_id, self.vault.unwrap(key_id, wrapped), wrapped))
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
        prepared = {key.id for key in list(self._remote.values()) if key.kind == KeyKind.WRAPPING}
        for key_id in sorted(set(key_ids) - set(local) - prepared):
            if self.vault is None:
                raise DucksealError(
                    f'{self.path} has no key "{key_id}". {suggest(key_id, local)} '
                    f"To make it, run: duckseal keys new {key_id} --keys {self.path}"
                )
            secret = Secret(key_file.random_key())
            self._remember(RingKey(KeyKind.WRAPPING, key_id, secret, self.vault.wrap(key_id, secret)))

    def draft_key(self) -> Secret:
        """A key that only this process has, for files that it reads again itself."""
        key = RingKey(KeyKind.LOCAL, "duckseal draft", Secret(key_file.random_key()))
        self.binding.call("add_keys", pack([key]), "Cannot make a key")
        return key.secret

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

    def packed(self, only: Collection[str] | None = None) -> Secret:
        """All of the ring, or the part of it under the given ids."""
        return pack(key for key in (*self._local, *self._remote.values()) if only is None or key.id in only)

    def as_file(self) -> AbstractContextManager[Path]:
        """For `duckseal_load_keys`."""
        return in_memory("duckseal-keys", self.packed().reveal())
