"""The owner's folder, and what the owner asks of the instances that it knows."""

import datetime
import functools
import re
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested
from duckseal.attest.trust import Trust, load_trust, save_trust
from duckseal.base import durable
from duckseal.base.certificates import fingerprint_of
from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.toml_files import FileMistakes, PlacedMistake
from duckseal.dataset.catalog import load as load_catalog
from duckseal.deploy.build import build_record, builder, manifest
from duckseal.keys.key_file import random_key
from duckseal.keys.ring import KeyRing
from duckseal.owner import audit_key, identities, leases, preparing, protocol
from duckseal.owner.machine_copy import MachineCopy
from duckseal.owner.owner_state import Instances, OwnerState, Revisions
from duckseal.owner.policy import policy_file, staff, users
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.revocation import files as revocation_files
from duckseal.owner.revocation import removal
from duckseal.owner.revocation.files import RevocationFiles
from duckseal.owner.revocation.revoker import Revoker
from duckseal.owner.servers_ca import ServersCa
from duckseal.owner.unlock_request import UnlockRequest
from duckseal.storage import locations
from duckseal.storage.locations import Location

_POLL_SECONDS = 0.1


class Owner:
    def __init__(self, folder: Path, *, is_temporary: bool = False) -> None:
        """It may be an administrator's copy. A temporary one leaves nothing outside its folder."""
        office = None if identities.is_owners(folder) else identities.office_of(folder)
        if office == staff.AUDITOR:
            raise DucksealError(f"{folder} is an auditor's folder, which serves only for `duckseal owner log`.")
        if office is None and not identities.is_owners(folder):
            if (folder / "request.crt").is_file() and not (folder / "owner.crt").exists():
                raise DucksealError(
                    f"{folder} has only a request, or a user's certificate. Copy into it the files that the owner's "
                    "`add-admin` or `add-auditor` has made for that request."
                )
            raise DucksealError(f"{folder} is not an owner's folder. Run `duckseal owner init`, or give --folder.")
        self.folder = folder
        machine = None if is_temporary else MachineCopy.of_owner(folder)
        self.state = OwnerState(folder, machine)
        self.revoker = Revoker(folder, RevocationFiles(folder, machine))

    @staticmethod
    def create(folder: Path, dataset: Location, keys: Path, tables: Collection[str] = ()) -> None:
        """`tables` are granted to the first role.

        The policy comes last. Without it the folder is unfinished, and only what it lacks is written.
        """
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with durable.locked(folder):
            names = {path.name for path in folder.iterdir() if not path.match(durable.STAGING_PATTERN)}
            has_certificate_alone = "owner.crt" in names and "owner.key" not in names
            if has_certificate_alone or not names <= {
                "owner.key",
                "owner.crt",
                audit_key.NAME,
                revocation_files.FOLDER,
            }:
                raise DucksealError(
                    f"{folder} is not empty, and an owner's identity is never overwritten. Choose another --folder."
                )
            identities.complete_owner(folder)
            if audit_key.NAME not in names:
                durable.write_file(folder / audit_key.NAME, random_key(), 0o600)
            with RevocationFiles(folder, None).changing():  # Every copy of the folder has a record of its own.
                pass
            text = policy_file.template(
                locations.as_written_in(folder, dataset), locations.as_written_in(folder, keys), tables
            )
            durable.write_file(folder / policy_file.NAME, text)

    def audit_key(self, instance: str) -> bytes:
        return audit_key.for_instance(self.folder, instance)

    def store_secret(self) -> bytes:
        return audit_key.for_stores(self.folder)

    def measure(self, lock_file: Path, binaries: Path | None) -> build_record.BuildRecord:
        """Repeats the operator's build with this machine's binaries."""
        expected = build_record.BuildRecord.load(lock_file)
        settings = expected.plan.settings
        if settings.server is None or settings.debug:
            raise DucksealError("That deployment is a shell or a debug enclave, and hides nothing from its host.")
        if (self.folder / "owner.crt").read_text().split() not in [party.owner.split() for party in settings.parties]:
            raise DucksealError("That deployment was built for another owner. Give the operator your owner.crt.")
        if not settings.vm:
            builder.require_gramine()
        key = None if settings.vm else manifest.default_signing_key()
        with tempfile.TemporaryDirectory(prefix="duckseal-") as scratch:
            return builder.build(expected.plan, Path(scratch), key, expected, binaries)

    @property
    def certificate(self) -> str:
        """The fingerprint by which an agreement names this party."""
        return fingerprint_of((self.folder / "owner.crt").read_text())

    def user_folders(self) -> list[Path]:
        return sorted((self.folder / "users").glob("*/"))

    def expect(self, trust: Trust) -> None:
        for folder in (self.folder, *self.user_folders()):
            save_trust(folder, trust)

    def add_user(
        self, name: str, *roles: str, expires: datetime.date | None = None, request: Path | None = None
    ) -> Path:
        """Without a `request`, it makes their key too."""
        if not re.fullmatch(users.PERSON_NAME, name):
            raise DucksealError(f'"{name}" cannot name a user. {users.PERSON_NAME_ADVICE}')
        requested = identities.read_request(request) if request else None
        with durable.locked(self.folder):
            current = Policy.load(self.folder)
            path = self.folder / policy_file.NAME
            for role in roles:
                if role not in current.roles:
                    raise DucksealError(f'{path} has no role "{role}". {suggest(role, current.roles)}')
            if name in current.users:
                raise DucksealError(
                    f'"{name}" is already a user. To issue a new certificate, run `duckseal owner remove-user` first.'
                )
            folder = self.folder / "users" / name
            folder.mkdir(0o700, parents=True, exist_ok=True)
            fingerprint = fingerprint_of(identities.issue(self.folder, name, folder, requested))
            save_trust(folder, load_trust(self.folder, Trust()))
            ServersCa(self.folder).copy_to(folder)
            entry = {"role": roles[0] if len(roles) == 1 else list(roles), "certificate": fingerprint}
            ending = {"expires": expires} if expires else {}
            durable.write_file(path, policy_file.with_entry(path, "users", name, entry | ending))
        return folder

    def remove_user(self, name: str) -> removal.Removal:
        """It tells no server yet."""
        return removal.remove(self.folder, self.revoker, "user", name)

    def prepare_parts(
        self, *, is_trial: bool = False, grants_again: bool = False, can_count: bool = True
    ) -> tuple[UnlockRequest, list[str]]:
        """From the policy and the owner's copy of the dataset, as they are now. With why parts grant nothing."""
        current = Policy.read(self.folder)
        ring = KeyRing(current.keys)
        try:
            catalog, digest = load_catalog(current.dataset, ring)
        except DucksealError as error:
            mistakes = Mistakes(self.folder / policy_file.NAME, current.mistakes).placed()
            raise FileMistakes([*mistakes, PlacedMistake(None, str(error))]) from None
        self.state.require_latest(catalog, current.dataset)

        judge = functools.partial(self.revoker.adopt, current, catalog, is_trial=is_trial, grants_again=grants_again)
        prepared = preparing.prepare(current, catalog, digest, ring, judge, can_count=can_count)
        if revival := prepared.revival(current):
            warn(revival)
        return prepared, [*prepared.mistakes, *filter(None, [prepared.lag(current)])]

    def prepare(self) -> UnlockRequest:
        """A trial, which raises unless all of the policy can be granted."""
        prepared, problems = self.prepare_parts(is_trial=True)
        if problems:
            raise DucksealError("\n".join(problems))
        return prepared

    def health(self, address: str, trust: Trust) -> protocol.Health:
        with protocol.call(endpoint.attest(address, load_trust(self.folder, trust)), self.folder) as line:
            return line.status().health

    def reach(self, instance: str, seconds: float = endpoint.CONNECT_SECONDS) -> Attested:
        """An instance that was sent keys, by the start of its name."""
        name, entry = self.state.find(instance)
        return endpoint.find_again(entry.address, name, seconds)

    def status(self, instance: str, seconds: float = endpoint.CONNECT_SECONDS) -> protocol.Answer:
        with protocol.call(self.reach(instance, seconds), self.folder, seconds=seconds) as line:
            return line.status()

    def resident_tables(self, instance: str) -> list[protocol.ResidentTable]:
        return self.status(instance).resident

    def await_views(self, server: Attested) -> list[str]:
        """Returns the problems that the server has then."""
        with protocol.call(server, self.folder) as line:
            while (health := line.status().health).is_loading_views:
                time.sleep(_POLL_SECONDS)
        return health.problems

    def cancel(self, instance: str, query: int) -> None:
        with protocol.call(self.reach(instance), self.folder) as line:
            line.cancel(query)

    def unconfirmed(self, *, after_lock: bool) -> Instances:
        """The instances unlocked by hand that may still hold keys: all, or those without the latest policy and data."""
        by_hand = {name: entry for name, entry in self.state.with_keys().items() if not entry.is_leased}
        if after_lock:
            return by_hand
        state = self.state.read()
        latest = Revisions(policy=state.policy_revision, dataset=state.latest.dataset) if state.latest else None
        return {name: entry for name, entry in by_hand.items() if latest is None or entry.confirmed != latest}

    def leased(self) -> dict[str, leases.LeaseRecord]:
        """The instances that may have keys, and whose leases still run by this machine's clock."""
        records = {}
        for name, entry in self.state.with_keys().items():
            if entry.is_leased:
                record = records[name] = leases.load(self.folder, name)
                if entry.lease and entry.lease.renewed > record.renewed:  # Its own file could not be written.
                    record.renewed, record.seconds, record.statements = entry.lease
        return {name: record for name, record in records.items() if record.is_running}

    def forget(self, prefix: str) -> None:
        self.state.note_no_keys(self.state.find(prefix)[0])
