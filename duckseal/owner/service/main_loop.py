"""Starts the service's threads, and keeps service.json up to date."""

import threading
import time

from duckseal import durable
from duckseal.client.trust import Trust, load_trust
from duckseal.errors import DucksealError
from duckseal.owner import leases, ledger
from duckseal.owner.folder import Owner
from duckseal.owner.servers_ca import ServersCa
from duckseal.owner.service import report
from duckseal.owner.service.journal import Alarms, say
from duckseal.owner.service.keeper import Keeper, Office
from duckseal.owner.service.report import Report
from duckseal.owner.service.roster import Roster, host_of
from duckseal.owner.service.source import Source, Stamp, stamp_of
from duckseal.owner.times import utc

_TICK_SECONDS = 0.1
_OWN_FILES = "your policy, keys and dataset"
_NAMES = "a part of your policy"
_USERS = "a user in your policy"
_OWN_FOLDER = "your owner's folder"


def require_expectation(owner: Owner, trust: Trust) -> None:
    if load_trust(owner.folder, trust).mrenclave is None and not trust.allow_unattested:
        raise DucksealError("No MRENCLAVE is expected yet, so every server would fail. Run `duckseal owner expect`.")


def _authority(owner: Owner) -> ServersCa:
    with durable.locked(owner.folder):
        authority = ServersCa(owner.folder)
        if lacking := [folder.name for folder in owner.user_folders() if authority.copy_to(folder)]:
            say(f"Send these users the servers.crt that is now in their folders: {', '.join(lacking)}")
    return authority


def _problem_of_files(source: Source) -> str | None:
    if source.problem is None:
        return None
    if source.is_usable:
        return f"{source.problem} Leases are renewed until {utc(source.patience_ends)} only."
    return f"{source.problem} No lease is renewed until this is mended."


def _follow_files(source: Source, alarms: Alarms) -> None:
    while True:
        time.sleep(2 * _TICK_SECONDS)
        source.refresh()
        unknown = source.unknown_name
        alarms.follow(_NAMES, unknown and f"{unknown} It grants nothing, and the rest is in force.")
        alarms.follow(_USERS, source.wanted.policy.revival)
        alarms.follow(_OWN_FILES, _problem_of_files(source))


class _Service:
    def __init__(self, owner: Owner, addresses: list[str], trust: Trust, on_alarm: list[str]) -> None:
        self._owner, self._addresses = owner, addresses
        hosts = list(map(host_of, addresses))
        source, alarms = Source(owner), Alarms(on_alarm)
        self._office = Office(owner, source, _authority(owner), alarms, trust, hosts, is_locked=False)
        self._roster = Roster(addresses, alarms)
        self._keepers: dict[str, Keeper] = {}
        self._ledger_stamp: Stamp = None
        self._saved: Report | None = None
        self._follower = threading.Thread(target=_follow_files, args=(source, alarms), daemon=True)
        self._follower.start()

    def _follow_lock(self) -> None:
        stamp = stamp_of(self._owner.folder / ledger.NAME)
        if stamp == self._ledger_stamp:
            return
        self._ledger_stamp, is_locked = stamp, self._owner.ledger.is_locked()
        if is_locked != self._office.is_locked:
            self._office.is_locked = is_locked
            say(
                "The owner's lock is in force. `duckseal owner unlock` lifts it."
                if is_locked
                else "The lock is lifted."
            )

    def _follow_roster(self) -> None:
        addresses = self._roster.addresses()
        for address in self._keepers.keys() - addresses:
            self._keepers.pop(address).dismiss()
            say(f"{address}: no name leads there any more, so its lease is not renewed.")
        for address in sorted(addresses - self._keepers.keys()):
            self._keepers[address] = Keeper(self._office, address, self._roster)

    def _save_report(self, *, has_all_keepers: bool) -> None:
        standings = [standing for keeper in self._keepers.values() if (standing := keeper.standing)]
        office = self._office
        current = Report(self._addresses, has_all_keepers, standings, office.alarms.listed())
        try:
            if current != self._saved:
                current.save(self._owner.folder)
                self._saved = current
                office.alarms.end(_OWN_FOLDER)
        except DucksealError as error:
            office.alarms.sound(_OWN_FOLDER, str(error))

    def tick(self) -> None:
        if not self._follower.is_alive():
            raise DucksealError("The service can no longer follow the policy, and stops. Start it again.")
        has_all_keepers = self._roster.is_complete
        self._follow_lock()
        self._follow_roster()
        self._save_report(has_all_keepers=has_all_keepers)


def serve(owner: Owner, addresses: list[str], trust: Trust, on_alarm: list[str]) -> None:
    """Runs until it is interrupted. Servers then go on until their leases end."""
    (owner.folder / leases.FOLDER).mkdir(exist_ok=True)
    if report.is_running(owner.folder):
        raise DucksealError(f"`duckseal owner serve` already runs for {owner.folder}. Stop it first.")
    (owner.folder / report.NAME).unlink(missing_ok=True)
    with durable.locked(owner.folder / leases.FOLDER):
        service = _Service(owner, addresses, trust, on_alarm)
        say(f"Serving {', '.join(addresses)}.")
        while True:
            service.tick()
            time.sleep(_TICK_SECONDS)
