"""What all watchers share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from duckseal.attest.trust import Trust
from duckseal.owner.folder import Owner
from duckseal.owner.servers_ca import ServersCa
from duckseal.owner.service.file_follower import FileFollower
from duckseal.owner.service.service_log import Alarms


class Duplicate(Exception):
    """Another watcher has that instance."""


@dataclass
class SharedState:
    owner: Owner
    files: FileFollower
    authority: ServersCa
    alarms: Alarms
    trust: Trust
    # The names and IP addresses that the service was given.
    hosts: list[str]
    # By which a server tells this service from that of another copy of the folder.
    service_id: bytes = field(default_factory=lambda: os.urandom(8))
    _claims: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def claim(self, instance: str, address: str) -> Iterator[None]:
        """An instance may have several addresses, and gets one watcher."""
        if (holder := self._claims.setdefault(instance, address)) != address:
            raise Duplicate(holder)
        try:
            yield
        finally:
            del self._claims[instance]
