"""Starts the service's threads, and keeps service.json up to date."""

import functools
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from duckseal.attest.trust import Trust, load_trust
from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.owner import leases, service_report, taking_away
from duckseal.owner.addresses import host_of
from duckseal.owner.folder import Owner
from duckseal.owner.json_files import stamp_of
from duckseal.owner.policy import policy_file
from duckseal.owner.servers_ca import ServersCa
from duckseal.owner.service.address_watcher import AddressWatcher
from duckseal.owner.service.file_follower import FileFollower, Stamp
from duckseal.owner.service.resolved_addresses import ResolvedAddresses
from duckseal.owner.service.service_log import Alarms, say
from duckseal.owner.service.shared_state import SharedState
from duckseal.owner.service_report import Report
from duckseal.owner.times import utc

_TICK_SECONDS = 0.1
_PATIENCE_SECONDS = 5
_OWN_FILES = "your policy, keys and dataset"
_NAMES = "a part of your policy"
_USERS = "a user in your policy"
_BEHIND = "this copy of your folder"
_OWN_FOLDER = "your owner's folder"


def require_expectation(owner: Owner, trust: Trust) -> None:
    if not load_trust(owner.folder, trust).measurements and not trust.allow_unattested:
        raise DucksealError("No measurement is expected yet, so every server would fail. Run `duckseal owner expect`.")


def _authority(owner: Owner) -> ServersCa:
    with durable.locked(owner.folder):
        authority = ServersCa(owner.folder)
        if lacking := [folder.name for folder in owner.user_folders() if authority.copy_to(folder)]:
            say(f"Send these users the servers.crt that is now in their folders: {', '.join(lacking)}")
    return authority


def _problem_of_files(files: FileFollower) -> str | None:
    if files.problem is None:
        return None
    if files.is_usable:
        ends = utc(files.patience_ends)
        return f"{files.problem} Servers go on with its last good content. Leases are renewed until {ends} only."
    return f"{files.problem} No lease is renewed until this is mended."


def _follow_files(files: FileFollower, alarms: Alarms) -> None:
    while True:
        time.sleep(2 * _TICK_SECONDS)
        files.refresh()
        wanted, is_current = files.wanted, files.is_current
        mistakes = " ".join(wanted.latest.mistakes)
        alarms.follow(_NAMES, f"{mistakes} That part grants nothing, and the rest is in force." if mistakes else None)
        alarms.follow(_USERS, wanted.latest.revival(wanted.policy) if is_current else None)
        alarms.follow(_BEHIND, wanted.latest.lag(wanted.policy) if is_current else None)
        alarms.follow(_OWN_FILES, _problem_of_files(files))


def _follow_losses(owner: Owner, files: FileFollower) -> None:
    """Apart from the other files, which may wait for a KMS or a bucket. Users also expire without any edit."""
    path, followed, due = owner.folder / policy_file.NAME, None, 0.0
    while True:
        stamp = stamp_of(path)
        time.sleep(2 * _TICK_SECONDS)
        is_settled = stamp == stamp_of(path)  # An editor may still be writing it.
        if is_settled and (stamp != followed or time.monotonic() > due):
            with suppress(DucksealError, OSError):  # The file follower meets the same fault, and raises the alarm.
                owner.revoker.follow_file(files.wanted.policy)
            followed, due = stamp, time.monotonic() + 1


class _Presence:
    """The lock by which commands see that the service runs. It is taken again if the folder is replaced."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._stack, self._inode = folder, ExitStack(), 0

    def keep(self, seconds: float) -> None:
        """A command that looks holds the lock for a moment too."""
        place = self._folder / leases.FOLDER
        if (self._folder / policy_file.NAME).exists():
            place.mkdir(exist_ok=True)
        if (inode := place.stat().st_ino) != self._inode:
            self._stack.close()
            self._inode = 0
            self._stack.enter_context(durable.locked_within(place, seconds))
            self._inode = inode


class _Service:
    def __init__(self, owner: Owner, addresses: list[str], trust: Trust, on_alarm: list[str]) -> None:
        self._owner, self._addresses = owner, addresses
        hosts = list(map(host_of, addresses))
        files, alarms = FileFollower(owner), Alarms(on_alarm)
        self._shared = SharedState(owner, files, _authority(owner), alarms, trust, hosts)
        self._resolved = ResolvedAddresses(addresses, alarms)
        self._watchers: dict[str, AddressWatcher] = {}
        self._is_locked = False
        self._saved_stamp: Stamp = None
        self._saved: Report | None = None
        self._followers = [
            threading.Thread(target=_follow_files, args=(files, alarms), daemon=True),
            threading.Thread(target=_follow_losses, args=(owner, files), daemon=True),
        ]
        for follower in self._followers:
            follower.start()

    def _follow_lock(self) -> None:
        is_locked = self._owner.revoker.lock_id is not None
        if is_locked != self._is_locked:
            self._is_locked = is_locked
            say(
                "The owner's lock is in force. `duckseal owner unlock` lifts it."
                if is_locked
                else "The lock is lifted."
            )

    def _follow_addresses(self) -> None:
        addresses = self._resolved.addresses()
        for address in self._watchers.keys() - addresses:
            self._watchers.pop(address).stop()
            say(f"{address}: no name leads there any more, so its lease is not renewed.")
        for address in sorted(addresses - self._watchers.keys()):
            self._watchers[address] = AddressWatcher(self._shared, address, self._resolved)

    def _save_report(self, *, has_all_watchers: bool) -> None:
        standings = [standing for watcher in self._watchers.values() if (standing := watcher.standing)]
        shared = self._shared
        current = Report(
            addresses=self._addresses,
            is_complete=has_all_watchers,
            servers=standings,
            alarms=shared.alarms.listed(),
            policy_version=policy_file.VERSION,
        )
        try:
            path = self._owner.folder / service_report.NAME
            if current != self._saved or stamp_of(path) != self._saved_stamp:  # A backup may have replaced it.
                current.save(self._owner.folder)
                self._saved, self._saved_stamp = current, stamp_of(path)
                shared.alarms.end(_OWN_FOLDER)
        except DucksealError as error:
            shared.alarms.sound(_OWN_FOLDER, str(error))

    def tick(self) -> None:
        if not all(follower.is_alive() for follower in self._followers):
            raise DucksealError("The service can no longer follow the policy, and stops. Start it again.")
        has_all_watchers = self._resolved.is_complete
        self._follow_lock()
        self._follow_addresses()
        self._save_report(has_all_watchers=has_all_watchers)


def _take_away_once(owner: Owner, addresses: list[str]) -> None:
    """For a service that cannot start."""
    with suppress(DucksealError, OSError):
        owner.revoker.follow_file()
    taking_away.at_each_address(owner, functools.partial(taking_away.restrict, owner), addresses)


def _start(owner: Owner, addresses: list[str], trust: Trust, on_alarm: list[str], presence: _Presence) -> _Service:
    require_expectation(owner, trust)
    (owner.folder / service_report.NAME).unlink(missing_ok=True)
    presence.keep(_PATIENCE_SECONDS)
    return _Service(owner, addresses, trust, on_alarm)


def serve(
    owner: Owner, addresses: list[str], trust: Trust, on_alarm: list[str], until: threading.Event | None = None
) -> None:
    """Runs until it is interrupted, or `until` is set. Servers then go on until their leases end."""
    if service_report.is_running(owner.folder):
        raise DucksealError(f"`duckseal owner serve` already runs for {owner.folder}. Stop it first.")
    presence = _Presence(owner.folder)
    try:
        service = _start(owner, addresses, trust, on_alarm, presence)
    except (DucksealError, OSError):
        _take_away_once(owner, addresses)
        raise
    say(f"Serving {', '.join(addresses)}.")
    while not (until and until.is_set()):
        with suppress(DucksealError, OSError):
            presence.keep(0)
        service.tick()
        time.sleep(_TICK_SECONDS)
