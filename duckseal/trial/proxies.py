"""The analysts' part of a trial: a proxy for each user of the policy."""

import threading
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest import endpoint
from duckseal.client.proxy import Proxy
from duckseal.owner.policy.model import Policy

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class TrialUser:
    name: str
    role: str
    identity: Path
    url: str


class UserProxies:
    def __init__(self, address: str, check: endpoint.Check) -> None:
        self._address, self._check = address, check
        # By name and certificate, so that a URL does not pass to a later user of the same name.
        self._proxies: dict[tuple[str, str], Proxy] = {}

    def follow(self, policy: Policy) -> list[TrialUser]:
        """Returns the users who are new. One whose folder has been handed over and deleted gets no proxy."""
        users = {(name, user.certificate): user.roles[0] for name, user in policy.users.items()}
        for key in [key for key in self._proxies if key not in users and key[0] in policy.users]:
            self._close(key)
        added = []
        for (name, certificate), role in users.items():
            identity = policy.folder / "users" / name
            if (name, certificate) not in self._proxies and (identity / "user.key").is_file():
                proxy = Proxy("127.0.0.1:0", self._address, identity.absolute(), self._check)
                self._proxies[name, certificate] = proxy
                threading.Thread(target=proxy.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
                added.append(TrialUser(name, role, identity, proxy.url))
        return added

    def _close(self, key: tuple[str, str]) -> None:
        proxy = self._proxies.pop(key)
        proxy.shutdown()
        proxy.server_close()

    def close(self) -> None:
        for key in list(self._proxies):
            self._close(key)
