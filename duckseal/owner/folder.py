"""The owner's folder, and what the owner does to a server."""

import dataclasses
import datetime
import hashlib
import hmac
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from duckseal import durable
from duckseal.client import endpoint
from duckseal.client.endpoint import Attested
from duckseal.client.trust import Trust, load_trust, save_trust
from duckseal.data.catalog import load as load_catalog
from duckseal.deploy import build, lock, manifest
from duckseal.errors import DucksealError, suggest, warn
from duckseal.keys.key_file import random_key
from duckseal.keys.ring import KeyRing, master_id
from duckseal.owner import identities, policy, protocol
from duckseal.owner.policy import Policy

Json = dict[str, Any]
STATE = "state.json"


def _warn_of(answer: protocol.Answer) -> None:
    for warning in answer.warnings:
        warn(f"the server has done it, but {warning}.")
    if answer.version == 1:
        warn(
            "the server is of an earlier release, whose lock leaves decrypted data in its memory. Have the operator "
            "stop it after a lock, and upgrade it."
        )


def _could_hold_code(folder: Path) -> bool:
    """Whether the loader, a library or DuckDB looks for files there, or below."""
    return re.fullmatch(r"|\..*|etc|usr|lib.*|s?bin|dev|proc|sys", "".join(folder.parts[1:2])) is not None


class Owner:
    def __init__(self, folder: Path) -> None:
        if not (folder / "owner.key").is_file():
            raise DucksealError(f"{folder} is not an owner's folder. Run `duckseal owner init`, or give --folder.")
        self.folder = folder

    @staticmethod
    def create(folder: Path, dataset: Path, keys: Path) -> None:
        """The policy comes last. Without it the folder is unfinished, and only what it lacks is written."""
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with durable.locked(folder):
            names = {path.name for path in folder.iterdir() if not path.match(durable.STAGING_PATTERN)}
            has_certificate_alone = "owner.crt" in names and "owner.key" not in names
            if has_certificate_alone or not names <= {"owner.key", "owner.crt", "audit.key"}:
                raise DucksealError(
                    f"{folder} is not empty, and an owner's identity is never overwritten. Choose another --folder."
                )
            identities.complete_owner(folder)
            if "audit.key" not in names:
                durable.write_file(folder / "audit.key", random_key(), 0o600)
            paths = (os.path.relpath(path, folder) for path in (dataset, keys))
            durable.write_file(folder / policy.NAME, policy.template(*paths))

    def state(self) -> Json:
        """How far the policy and the dataset have gone, and each instance that was ever sent keys."""
        path = self.folder / STATE
        state: Json = {"version": 1, "policy_revision": 0, "policy_hash": "", "datasets": {}, "instances": {}}
        state = json.loads(path.read_text()) if path.exists() else state
        if state["version"] != 1:
            raise DucksealError(f"{path} has a format version that this duckseal does not know. Upgrade duckseal.")
        return state

    def _save(self, state: Json) -> None:
        durable.write_file(self.folder / STATE, json.dumps(state, indent=1) + "\n")

    @contextmanager
    def _changing(self) -> Iterator[Json]:
        with durable.locked(self.folder):
            state = self.state()
            yield state
            self._save(state)

    def audit_key(self, instance: str) -> bytes:
        """Each instance gets its own, so that none can read or write another's log."""
        return hmac.digest((self.folder / "audit.key").read_bytes(), instance.encode(), "sha256")

    def measure(self, lock_file: Path, binaries: Path | None) -> lock.Lock:
        """Repeats the operator's build with this machine's binaries."""
        expected = lock.Lock.load(lock_file)
        settings = expected.plan.settings
        if settings.server is None or settings.debug:
            raise DucksealError("That deployment is a shell or a debug enclave, and hides nothing from its host.")
        if settings.server.owner.split() != (self.folder / "owner.crt").read_text().split():
            raise DucksealError("That deployment was built for another owner. Give the operator your owner.crt.")
        if not expected.plan.is_hardened_server and _could_hold_code(settings.data[0]):
            raise DucksealError(
                f"That deployment mounts the host's files at {settings.data[0]}, from where they could be loaded as "
                "code. Do not trust it; ask the operator to build it again with this release."
            )
        with tempfile.TemporaryDirectory(prefix="duckseal-") as scratch:
            return build.build(expected.plan, Path(scratch), manifest.default_signing_key(), expected, binaries)

    def expect(self, trust: Trust) -> None:
        for folder in (self.folder, *(self.folder / "users").glob("*/")):
            save_trust(folder, trust)

    def add_user(self, name: str, role: str) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}", name):
            raise DucksealError(f'"{name}" cannot name a user. Use letters, digits, and any of _ . @ -')
        with durable.locked(self.folder):
            current = Policy.load(self.folder)
            if role not in current.roles:
                raise DucksealError(f'{self.folder / policy.NAME} has no role "{role}". {suggest(role, current.roles)}')
            if name in current.users:
                raise DucksealError(
                    f'"{name}" is already a user. To issue a new certificate, remove them from the policy first.'
                )
            folder = self.folder / "users" / name
            folder.mkdir(0o700, parents=True, exist_ok=True)
            fingerprint = identities.make_user(self.folder, name, folder)
            save_trust(folder, load_trust(self.folder, Trust()))
            path = self.folder / policy.NAME
            durable.write_file(path, policy.with_user(path, name, role, fingerprint))
        return folder

    def unlock(self, address: str, trust: Trust) -> tuple[Attested, int, int]:
        """Returns the server, and the revisions of the dataset and the policy that it now has."""
        current = Policy.load(self.folder)
        ring = KeyRing(current.keys)
        catalog, digest = load_catalog(current.dataset, ring)
        resolved = current.resolve(catalog)

        # Only what some role needs is unwrapped and sent, and all of it comes from the owner's own catalog.
        needed = {
            material
            for role in resolved["roles"].values()
            for table in role["tables"]
            for file in catalog.tables[table].files
            for material in file.materials
            if material == file.footer_key or master_id(material) in role["keys"]
        }
        for material in sorted(needed):
            ring.fetch_material(material, required=True)
        key_ids = {catalog.key, *map(master_id, needed)}
        if missing := key_ids - ring.available_ids():
            raise DucksealError(f"{current.keys} lacks keys that the policy needs: {', '.join(sorted(missing))}.")

        server = endpoint.attest(address, load_trust(self.folder, trust))
        with self._changing() as state:
            if catalog.revision < (latest := state["datasets"].get(catalog.id, 0)):
                raise DucksealError(
                    f"{current.dataset} is revision {catalog.revision}, and you have already released revision "
                    f"{latest}. Use your latest copy."
                )
            policy_hash = hashlib.sha256(json.dumps(resolved, sort_keys=True).encode()).hexdigest()
            state["policy_revision"] += policy_hash != state["policy_hash"]
            state["policy_hash"] = policy_hash
            # Noted before the keys leave, since the host could swallow the answer.
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            instance = state["instances"].setdefault(server.instance, {"confirmed": None, "since": now})
            instance |= {"address": address, "has_keys": True}
            revisions = {"policy": state["policy_revision"], "dataset": catalog.revision}

        # The folder is free meanwhile, so that a removal need not wait for this unlock.
        text = json.dumps(resolved | {"revision": revisions["policy"], "catalog_digest": digest})
        answer = protocol.unlock(server, self.folder, text, self.audit_key(server.instance), ring.export(key_ids))
        with self._changing() as state:
            state["datasets"][catalog.id] = max(catalog.revision, state["datasets"].get(catalog.id, 0))
            instance = state["instances"][server.instance]
            instance |= {"has_keys": True, "loads_tables": bool(resolved["resident"]) and answer.version > 1}
            if all(number >= (instance["confirmed"] or revisions)[name] for name, number in revisions.items()):
                instance["confirmed"] = state["latest"] = revisions
        _warn_of(answer)
        return server, revisions["dataset"], revisions["policy"]

    def lock(self, address: str, trust: Trust) -> Attested:
        server = endpoint.attest(address, dataclasses.replace(load_trust(self.folder, trust), only_locks=True))
        _warn_of(protocol.lock(server, self.folder))
        with self._changing() as state:
            state["instances"].get(server.instance, {})["has_keys"] = False
        return server

    def resident_tables(self, instance: str) -> list[protocol.ResidentTable]:
        server = endpoint.find_again(self.state()["instances"][instance]["address"], instance)
        return protocol.status(server, self.folder).resident

    def unconfirmed(self, *, after_lock: bool) -> dict[str, Json]:
        """The instances that may still hold keys: all of them, or those without the latest policy and dataset."""
        state = self.state()
        latest = {**state.get("latest", {}), "policy": state["policy_revision"]}
        return {
            name: instance
            for name, instance in state["instances"].items()
            if instance["has_keys"] and (after_lock or instance["confirmed"] != latest)
        }

    def forget(self, prefix: str) -> None:
        with self._changing() as state:
            matches = [name for name in state["instances"] if name.startswith(prefix)]
            if len(matches) != 1:
                raise DucksealError(f'"{prefix}" does not name one instance. `duckseal owner status` lists them.')
            state["instances"][matches[0]]["has_keys"] = False
