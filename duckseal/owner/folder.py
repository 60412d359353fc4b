"""The owner's folder, and what the owner does to a server."""

import dataclasses
import datetime
import hmac
import re
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

from duckseal import durable
from duckseal.client import endpoint
from duckseal.client.endpoint import Attested
from duckseal.client.trust import Trust, load_trust, save_trust
from duckseal.data.catalog import load as load_catalog
from duckseal.deploy import build, lock, manifest
from duckseal.errors import DucksealError, suggest, warn
from duckseal.keys.key_file import random_key
from duckseal.keys.ring import KeyRing
from duckseal.owner import identities, leases, platforms, policy, protocol, release
from duckseal.owner.json_files import Json
from duckseal.owner.ledger import Ledger
from duckseal.owner.policy import Policy
from duckseal.owner.release import Release
from duckseal.owner.servers_ca import ServersCa
from duckseal.storage import locations
from duckseal.storage.locations import Location

_POLL_SECONDS = 0.1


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
        self.ledger = Ledger(folder)

    @staticmethod
    def create(folder: Path, dataset: Location, keys: Path, tables: Collection[str] = ()) -> None:
        """`tables` are granted to the first role.

        The policy comes last. Without it the folder is unfinished, and only what it lacks is written.
        """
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
            text = policy.template(
                locations.as_written_in(folder, dataset), locations.as_written_in(folder, keys), tables
            )
            durable.write_file(folder / policy.NAME, text)

    def state(self) -> Json:
        return self.ledger.read()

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
        if not expected.plan.is_hardened_server and _could_hold_code(settings.folders[0]):
            raise DucksealError(
                f"That deployment mounts the host's files at {settings.data[0]}, from where they could be loaded as "
                "code. Do not trust it; ask the operator to build it again with this release."
            )
        with tempfile.TemporaryDirectory(prefix="duckseal-") as scratch:
            return build.build(expected.plan, Path(scratch), manifest.default_signing_key(), expected, binaries)

    def user_folders(self) -> list[Path]:
        return sorted((self.folder / "users").glob("*/"))

    def expect(self, trust: Trust) -> None:
        for folder in (self.folder, *self.user_folders()):
            save_trust(folder, trust)

    def add_user(self, name: str, role: str, expires: datetime.date | None = None) -> Path:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,62}", name):
            raise DucksealError(f'"{name}" cannot name a user. Use letters, digits, and any of _ . @ -')
        with durable.locked(self.folder):
            current = Policy.load(self.folder)
            if role not in current.roles:
                raise DucksealError(f'{self.folder / policy.NAME} has no role "{role}". {suggest(role, current.roles)}')
            if name in current.users:
                raise DucksealError(
                    f'"{name}" is already a user. To issue a new certificate, run `duckseal owner remove-user` first.'
                )
            folder = self.folder / "users" / name
            folder.mkdir(0o700, parents=True, exist_ok=True)
            fingerprint = identities.make_user(self.folder, name, folder)
            save_trust(folder, load_trust(self.folder, Trust()))
            ServersCa(self.folder).copy_to(folder)
            path = self.folder / policy.NAME
            durable.write_file(path, policy.with_user(path, name, role, fingerprint, expires))
        return folder

    def remove_user(self, name: str) -> None:
        path = self.folder / policy.NAME
        with durable.locked(self.folder):
            users = Policy.load(self.folder).users
            if name not in users:
                raise DucksealError(f'{path} has no user "{name}". {suggest(name, users)}')
            policy.remember_removal(self.folder, name, users[name].text("certificate"))
            durable.write_file(path, policy.without_user(path, name))

    def prepare(self) -> Release:
        """From the policy and the owner's copy of the dataset, as they are now."""
        current = Policy.load(self.folder)
        if current.revival:
            warn(current.revival)
        ring = KeyRing(current.keys)
        catalog, digest = load_catalog(current.dataset, ring)
        self.ledger.require_latest(catalog, current.dataset)
        return release.prepare(current, catalog, digest, ring)

    def unlock(self, address: str, trust: Trust) -> tuple[Attested, int, int]:
        """Returns the server, and the revisions of the dataset and the policy that it now has."""
        return self.send(self.prepare(), address, trust)

    def send_over(self, line: protocol.Line, prepared: Release, instance: str, number: int) -> protocol.Answer:
        text, audit_key = prepared.policy_text(number), self.audit_key(instance)
        answer = line.unlock(text, audit_key, prepared.key_file, prepared.pseudonym_key)
        self.ledger.after_unlock(prepared, instance, number, answer)
        return answer

    def send(self, prepared: Release, address: str, trust: Trust) -> tuple[Attested, int, int]:
        if prepared.counts_calls:
            raise DucksealError(
                "The policy sets max_calls, and only `duckseal owner serve` can count calls across replicas and "
                "restarts. Run that instead, or take max_calls out."
            )
        server = platforms.attest(self.folder, address, trust)
        self.ledger.set_lock(is_locked=False)
        number = self.ledger.before_unlock(prepared, server.instance, address, is_leased=False)
        # The folder is free meanwhile, so that a removal need not wait for this unlock.
        with protocol.call(server, self.folder) as line:
            answer = self.send_over(line, prepared, server.instance, number)
        _warn_of(answer)
        if answer.health and answer.health.has_lease:
            warn(
                f"the server locks itself in {answer.health.seconds_left} seconds unless `duckseal owner serve` renews "
                "its lease. To do without that service, lock the server and unlock it again."
            )
        return server, prepared.revision, number

    def lock(self, address: str, trust: Trust) -> Attested:
        """The lock is put in force first, so that it holds even if this server cannot be reached."""
        self.ledger.set_lock(is_locked=True)
        server = endpoint.attest(address, load_trust(self.folder, dataclasses.replace(trust, only_locks=True)))
        self.lock_instance(server)
        return server

    def lock_instance(self, server: Attested) -> protocol.Answer:
        with protocol.call(server, self.folder) as line:
            return self.lock_over(line, server.instance)

    def lock_over(self, line: protocol.Line, instance: str) -> protocol.Answer:
        answer = line.lock()
        _warn_of(answer)
        self.ledger.note(instance, has_keys=False)
        record = leases.load(self.folder, instance)
        if answer.health and record.renewed:
            record.take_in(answer.health)
            leases.save(self.folder, instance, record)
        return answer

    def health(self, address: str, trust: Trust) -> protocol.Health:
        with protocol.call(endpoint.attest(address, load_trust(self.folder, trust)), self.folder) as line:
            return line.status().require_health()

    def reach(self, instance: str, seconds: float = endpoint.CONNECT_SECONDS) -> Attested:
        """An instance that was sent keys, by the start of its name."""
        name, entry = self.ledger.find(instance)
        return endpoint.find_again(entry["address"], name, seconds)

    def status(self, instance: str, seconds: float = endpoint.CONNECT_SECONDS) -> protocol.Answer:
        with protocol.call(self.reach(instance, seconds), self.folder, seconds=seconds) as line:
            return line.status()

    def resident_tables(self, instance: str) -> list[protocol.ResidentTable]:
        return self.status(instance).resident

    def await_views(self, instance: str) -> None:
        """Raises if some could not be loaded."""
        while (health := self.status(instance).health) and health.is_loading_views:
            time.sleep(_POLL_SECONDS)
        if health:
            health.require_views()

    def cancel(self, instance: str, query: int) -> None:
        with protocol.call(self.reach(instance), self.folder) as line:
            line.cancel(query)

    def unconfirmed(self, *, after_lock: bool) -> dict[str, Json]:
        """The instances without a lease that may still hold keys: all, or those without the latest policy and data."""
        state = self.state()
        latest = {**state.get("latest", {}), "policy": state["policy_revision"]}
        return {
            name: instance
            for name, instance in state["instances"].items()
            if instance["has_keys"] and not instance.get("is_leased")
            if after_lock or instance["confirmed"] != latest
        }

    def leased(self) -> dict[str, leases.Record]:
        """The instances that may have keys, and whose leases still run by this machine's clock."""
        names = (name for name, each in self.state()["instances"].items() if each["has_keys"] and each.get("is_leased"))
        return {name: record for name in names if (record := leases.load(self.folder, name)).is_running}

    def forget(self, prefix: str) -> None:
        self.ledger.note(self.ledger.find(prefix)[0], has_keys=False)
