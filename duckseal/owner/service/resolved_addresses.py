"""The IP addresses behind the addresses that the service was given."""

import threading
import time

from duckseal.base.errors import DucksealError
from duckseal.owner.addresses import resolve
from duckseal.owner.service.service_log import Alarms

_LOOKUP_SECONDS = 2


class ResolvedAddresses:
    """Each name is looked up in a thread of its own. One that stops resolving keeps the addresses that it had."""

    def __init__(self, addresses: list[str], alarms: Alarms) -> None:
        self._alarms = alarms
        self._found: dict[str, set[str] | None] = dict.fromkeys(addresses)
        for address in self._found:
            threading.Thread(target=self._follow, args=(address,), daemon=True).start()

    def _follow(self, address: str) -> None:
        subject = f"the name in {address}"
        while True:
            try:
                self._found[address] = resolve(address)
                self._alarms.end(subject)
            except DucksealError as error:
                self._found[address] = self._found[address] or set()
                self._alarms.sound(subject, str(error))
            time.sleep(_LOOKUP_SECONDS)

    @property
    def is_complete(self) -> bool:
        return None not in self._found.values()

    def names_of(self, address: str) -> list[str]:
        """The given addresses that lead to this one."""
        return [name for name, found in self._found.items() if address in (found or ())]

    def addresses(self) -> set[str]:
        return {address for found in self._found.values() for address in found or ()}
