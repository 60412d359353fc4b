"""The platforms that may get keys at each of the owner's addresses: the first one there, and those accepted since.

An address is as the owner wrote it. The host decides where a name leads, so a new IP address earns no new first time.
"""

import shlex
from collections.abc import Collection
from pathlib import Path

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested, join_address, split_address
from duckseal.attest.trust import Trust, load_trust
from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest
from duckseal.owner.json_files import StoredModel, read_stored, write_stored

NAME = "platforms.json"
# Says that there was such a file, so that its loss does not make every platform the first.
MARKER = "platforms.made"


class NotAccepted(DucksealError):
    """The platform is not known at its address, and needs the owner's word."""


class Forgotten(DucksealError):
    """The file is lost or cannot be read, so nothing is known of any platform."""


class KnownPlatforms(StoredModel):
    # The PPIDs that are accepted at each.
    addresses: dict[str, list[str]]
    # False once the file was lost: an address that it lacks may then have had a platform.
    is_complete: bool


def _key(address: str) -> str:
    host, port = split_address(address)
    return join_address(host.lower().removesuffix("."), port)


def _read(folder: Path) -> KnownPlatforms | None:
    """None if the file is lost."""
    path = folder / NAME
    advice = "Or delete it, and accept each platform again with `duckseal owner accept-platform`."
    try:
        memory = read_stored(path, KnownPlatforms)
    except DucksealError as error:
        raise Forgotten(f"{error} {advice}") from None
    except OSError as error:
        raise Forgotten(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    if memory is None and not (folder / MARKER).exists():
        return KnownPlatforms(addresses={}, is_complete=True)
    return memory


def _write(folder: Path, memory: KnownPlatforms) -> None:
    write_stored(folder / NAME, memory)
    try:
        durable.write_file(folder / MARKER, "")
    except OSError as error:
        raise DucksealError(f"Cannot write {folder / MARKER}: {error.strerror}. Check its disk.") from None


def command_to_accept(folder: Path, ppid: str, address: str | None = None) -> str:
    place = ["--at", address] if address else []
    return shlex.join(["duckseal", "owner", "accept-platform", ppid, *place, "--folder", str(folder.absolute())])


def _judge(folder: Path, addresses: Collection[str], ppid: str) -> tuple[KnownPlatforms, list[str]]:
    """Returns the memory, and the addresses at which this platform is the first."""
    memory, first = _read(folder), []
    if memory is None:
        raise Forgotten(
            f"{folder / NAME} is missing, so it is not known whether platform {ppid} belongs there. Restore the file "
            f"from a backup. Or ask the operator whether it does, and run: "
            f"{command_to_accept(folder, ppid, min(addresses))}"
        )
    for address in addresses:
        known = memory.addresses.get(address)
        if known is None and memory.is_complete:
            first.append(address)
        elif ppid not in (known or ()):
            before = f"which had {', '.join(known)}" if known else f"of which {NAME} has no record since it was lost"
            raise NotAccepted(
                f"Platform {ppid} is new at {address}, {before}. A key taken from any machine can sign a quote, so "
                "ask the operator whether this one is theirs and in a safe place. If it is, run: "
                f"{command_to_accept(folder, ppid, address)}"
            )
    return memory, first


def admit(folder: Path, addresses: Collection[str], server: Attested, trust: Trust) -> list[str]:
    """For a server that has passed attestation, before it gets keys. `addresses` are all that led to it.

    Returns those at which its platform is the first, and is remembered from now on.
    """
    if server.tcb is None or trust.platforms or trust.any_platform or trust.only_locks:
        return []
    if not addresses:
        raise DucksealError("None of your addresses leads there any more.")
    keys, ppid = sorted(set(map(_key, addresses))), server.tcb.ppid
    if not _judge(folder, keys, ppid)[1] and (folder / MARKER).exists():
        return []
    with durable.locked(folder):
        memory, first = _judge(folder, keys, ppid)  # Another may have come first meanwhile.
        memory.addresses |= {address: [ppid] for address in first}
        _write(folder, memory)
    return first


def attest(folder: Path, address: str, given: Trust) -> Attested:
    """For an unlock by hand, which shares the service's memory."""
    trust = load_trust(folder, given)
    server = endpoint.attest(address, trust)
    admit(folder, [address], server, trust)
    return server


def accept(folder: Path, address: str, ppid: str, *, replaces: bool) -> list[str]:
    """Returns all that are now accepted there."""
    key = _key(address)
    with durable.locked(folder):
        memory = _read(folder) or KnownPlatforms(addresses={}, is_complete=False)
        if replaces and key not in memory.addresses:  # A misspelt address would leave the old platform accepted.
            raise DucksealError(
                f"No platform is known at {key}, so there is nothing to replace. {suggest(key, memory.addresses)}"
            )
        others = [] if replaces else memory.addresses.get(key, [])
        memory.addresses[key] = list(dict.fromkeys([*others, ppid]))
        _write(folder, memory)
    return memory.addresses[key]
