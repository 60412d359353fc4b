"""The platforms that may get keys at each of the owner's addresses: the first one there, and those accepted since.

An address is as the owner wrote it. The host decides where a name leads, so a new IP address earns no new first time.
"""

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from duckseal.attest import endpoint
from duckseal.attest.endpoint import Attested, join_address, split_address
from duckseal.attest.trust import Trust, load_trust
from duckseal.base import durable
from duckseal.base.errors import DucksealError, suggest
from duckseal.owner.json_files import read_versioned, write_versioned

NAME = "platforms.json"
# Says that there was such a file, so that its loss does not make every platform the first.
MARKER = "platforms.made"


class NotAccepted(DucksealError):
    """The platform is not known at its address, and needs the owner's word."""


class Forgotten(DucksealError):
    """The file is lost or cannot be read, so nothing is known of any platform."""


@dataclass
class _Memory:
    ppids: dict[str, list[str]]
    # False once the file was lost: an address that it lacks may then have had a platform.
    is_complete: bool


def _key(address: str) -> str:
    host, port = split_address(address)
    return join_address(host.lower().removesuffix("."), port)


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _read(folder: Path) -> _Memory | None:
    """None if the file is lost."""
    path = folder / NAME
    advice = "Or delete it, and accept each platform again with `duckseal owner accept-platform`."
    try:
        values = read_versioned(path)
    except DucksealError as error:
        raise Forgotten(f"{error} {advice}") from None
    except OSError as error:
        raise Forgotten(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    if values is None:
        return None if (folder / MARKER).exists() else _Memory({}, is_complete=True)
    ppids, is_complete = values.get("addresses"), values.get("is_complete")
    if not (isinstance(ppids, dict) and all(map(_is_list_of_texts, ppids.values())) and isinstance(is_complete, bool)):
        raise Forgotten(f"{path} is damaged. Restore it from a backup. {advice}")
    return _Memory(ppids, is_complete)


def _write(folder: Path, memory: _Memory) -> None:
    write_versioned(folder / NAME, {"addresses": memory.ppids, "is_complete": memory.is_complete})
    try:
        durable.write_file(folder / MARKER, "")
    except OSError as error:
        raise DucksealError(f"Cannot write {folder / MARKER}: {error.strerror}. Check its disk.") from None


def command_to_accept(folder: Path, ppid: str, address: str | None = None) -> str:
    place = ["--at", address] if address else []
    return shlex.join(["duckseal", "owner", "accept-platform", ppid, *place, "--folder", str(folder.absolute())])


def _judge(folder: Path, addresses: Collection[str], ppid: str) -> tuple[_Memory, list[str]]:
    """Returns the memory, and the addresses at which this platform is the first."""
    memory, first = _read(folder), []
    if memory is None:
        raise Forgotten(
            f"{folder / NAME} is missing, so it is not known whether platform {ppid} belongs there. Restore the file "
            f"from a backup. Or ask the operator whether it does, and run: "
            f"{command_to_accept(folder, ppid, min(addresses))}"
        )
    for address in addresses:
        known = memory.ppids.get(address)
        if known is None and memory.is_complete:
            first.append(address)
        elif ppid not in (known or ()):
            before = f"which had {', '.join(known)}" if known else f"of which {NAME} has no record since it was lost"
            raise NotAccepted(
                f"Platform {ppid} is new at {address}, {before}. A key taken from any SGX machine can sign a quote, so "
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
        memory.ppids |= {address: [ppid] for address in first}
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
        memory = _read(folder) or _Memory({}, is_complete=False)
        if replaces and key not in memory.ppids:  # A misspelt address would leave the old platform accepted.
            raise DucksealError(
                f"No platform is known at {key}, so there is nothing to replace. {suggest(key, memory.ppids)}"
            )
        others = [] if replaces else memory.ppids.get(key, [])
        memory.ppids[key] = list(dict.fromkeys([*others, ppid]))
        _write(folder, memory)
    return memory.ppids[key]
