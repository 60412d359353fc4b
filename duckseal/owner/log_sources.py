"""Gathers audit logs from servers and folders, with the keys and the heads that the reader has for them."""

import math
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from duckseal.attest import endpoint
from duckseal.base.errors import DucksealError, warn
from duckseal.owner import audit, auditor_keys, identities, leases, protocol, taking_away
from duckseal.owner.folder import Owner
from duckseal.owner.leases import LeaseRecord
from duckseal.owner.log_changes import ChangeFinder
from duckseal.owner.policy.staff import AUDITOR

_FILE_NAME = r"[0-9a-f]{64}\.(log|keys)"


class _NoKey(Exception):
    """An auditor was given none for that instance."""


class Logs:
    """No server has to be attested for this. A log proves itself, and an instance's name is its certificate's hash."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        """`folder` is an owner's, an administrator's or an auditor's. What is fetched goes to `scratch`."""
        is_auditors = not identities.is_owners(folder) and identities.office_of(folder) == AUDITOR
        self._folder, self._scratch, self._owner = folder, scratch, None if is_auditors else Owner(folder)
        # A head that the service hears later may be past the end of what was fetched.
        self._began = math.inf
        self._files: list[Path] = []
        self._fetched: dict[str, Path] = {}
        # By instance, as each has just told it.
        self._heads: dict[str, LeaseRecord] = {}
        self._of_auditor: dict[str, auditor_keys.KnownLog] = {}
        # Whether a whole folder was read, so that a log which is not in it is missing.
        self.is_complete = False

    def _add_folder(self, folder: Path) -> None:
        logs = list(folder.glob("*.log"))
        if not logs and (inner := sorted({str(log.parent) for log in folder.glob("*/*.log")})):
            raise DucksealError(f"Each party has its own logs. Name your folder: {' or '.join(inner)}")
        self._files += logs
        self.is_complete = True

    def _fetch(self, address: str) -> None:
        self._began = min(self._began, time.time())
        server = endpoint.look_at(address)
        (folder := self._scratch / server.instance).mkdir(exist_ok=True)
        with protocol.call(server, self._folder) as line:
            listing = line.list_logs()
            for name in filter(re.compile(_FILE_NAME).fullmatch, listing.log_files):
                with (folder / name).open("wb") as file:
                    while piece := line.read_log(name, file.tell()):
                        file.write(piece)
        health = listing.health
        if health.audit_records and health.audit_hash:
            head = LeaseRecord(heard=time.time(), audit_records=health.audit_records, audit_hash=health.audit_hash)
            self._heads[server.instance] = head
        for log in folder.glob("*.log"):  # Replicas may share their folder.
            self._fetched[log.name] = max(log, self._fetched.get(log.name, log), key=lambda copy: copy.stat().st_size)
        self.is_complete = True

    def _fetch_from_known_servers(self) -> None:
        if self._owner is None:
            raise DucksealError("Give a server's HOST:PORT, or a folder of logs.")
        for address in sorted(taking_away.known_addresses(self._owner)):
            try:
                self._fetch(address)
            except endpoint.Unreachable as error:
                warn(str(error))
        if not self.is_complete:
            raise DucksealError("No server that this folder knows has answered. Give a HOST:PORT, or a folder of logs.")

    def gather(self, sources: Iterable[str]) -> None:
        """Each is a path or an address. Without any, it asks the servers that the owner's folder knows."""
        if not (sources := list(sources)):
            self._fetch_from_known_servers()
        for source in sources:
            if (path := Path(source)).is_dir():
                self._add_folder(path)
            elif path.exists():
                self._files.append(path)
            elif re.fullmatch(r"[^/]+:[0-9]+", source):
                self._fetch(source)
            else:
                raise DucksealError(f"{source} does not exist. Give a log, an audit folder or a server's HOST:PORT.")
        self._files += self._fetched.values()
        if self._owner is None:
            folders = {file.parent for file in self._files}
            sealed = [path for folder in folders for path in folder.glob(f"*{auditor_keys.SUFFIX}")]
            self._of_auditor = auditor_keys.opened(self._folder, sealed)
            if not self._of_auditor:
                raise DucksealError("No keys for you are beside these logs. They come with the owner's next unlock.")

    def _key_for(self, instance: str) -> bytes:
        if self._owner:
            return self._owner.audit_key(instance)
        if instance not in self._of_auditor:
            raise _NoKey(instance)
        return bytes.fromhex(self._of_auditor[instance].key)

    def _head_of(self, instance: str) -> LeaseRecord:
        heads = [self._heads.get(instance, LeaseRecord())]
        if self._owner:
            recorded = leases.load(self._folder, instance)
            heads.append(recorded if recorded.heard < self._began else LeaseRecord())
        elif instance in self._of_auditor:
            heads.append(self._of_auditor[instance].head)
        return max(heads, key=lambda head: head.audit_records)

    @property
    def expected(self) -> set[str]:
        """The instances that are known to have been unlocked."""
        if self._owner is None:
            return set(self._of_auditor)
        return {name for name, instance in self._owner.state.read().instances.items() if instance.confirmed}

    def _start_of(self, file: Path) -> tuple[float, float]:
        with suppress(_NoKey):
            for record in audit.read(file, self._key_for):
                return record.get("host_time", 0), file.stat().st_mtime
        return 0, 0

    def records(self) -> Iterator[dict[str, Any]]:
        changes = ChangeFinder()
        for file in sorted(self._files, key=self._start_of):
            try:
                for record in audit.with_outcomes(audit.read(file, self._key_for, self._head_of)):
                    changes.explain(record)
                    yield record
            except _NoKey as instance:
                warn(
                    f"you have no key for the log of {str(instance)[:16]}: the unlock of that instance did not list "
                    "you. Ask the owner whether you are still an auditor."
                )

    def renamed_columns(self) -> set[tuple[str, str, str]]:
        """Each with its table, its old name and its new one. It reads all the logs once more."""
        renamed = set[tuple[str, str, str]]()
        for file in self._files:
            with suppress(_NoKey):
                for record in audit.read(file, self._key_for):
                    renamed.update(map(tuple, record.get("renamed_columns", ())))
        return renamed
