"""The stores that a server or a shell keeps, as the host and the owner see them."""

import re
from contextlib import suppress
from pathlib import Path

from duckseal.owner.folder import Owner
from tests.harness.waiting import wait_until


def folder_of(server):
    return server.home / "spill" / (f"stores-{server.name}" if server.name else "stores")


def indexes(folder):
    """One for each store."""
    return sorted(Path(folder).glob("*.store"))


def blocks(folder):
    """The largest first."""
    return sorted(Path(folder).glob("*.blocks"), key=lambda path: -path.stat().st_size)


def blocks_in_use(server):
    """Whether or not they still have their names."""
    found = set()
    for descriptor in Path(f"/proc/{server.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.update(re.findall(r"\w+\.blocks", str(descriptor.readlink())))
    return found


def flip_every_block(path):
    """But for the first and the last, which are read as the store is opened."""
    stored = bytearray(path.read_bytes())
    for place in range(20_000, len(stored) - 300_000, 100_000):
        stored[place] ^= 1
    with path.open("r+b") as file:
        file.write(stored)


def status(server):
    owner = Owner(server.owner)
    *_, latest = owner.state.read().instances
    return {(each.role, each.table): each for each in owner.resident_tables(latest)}


def settled(server):
    """Its status, once no table is loading."""
    wait_until(lambda: not any(each.is_loading for each in status(server).values()))
    return status(server)


def is_on_parquet(connection, table):
    return "PARQUET" in str(connection.execute(f"EXPLAIN FROM {table}").fetchall()).upper()
