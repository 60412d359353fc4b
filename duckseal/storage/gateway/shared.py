"""The one gateway of a command or a Python program, for its own DuckDB connections and the owner's library."""

import os
import threading

from duckseal import durable
from duckseal.native import Session
from duckseal.storage.bucket_path import BucketPath
from duckseal.storage.gateway.process import Gateway
from duckseal.storage.locations import Location

_lock = threading.Lock()
# By process, since a fork has none of its parent's threads.
_gateways: dict[int, Gateway] = {}
_served: set[tuple[int, BucketPath]] = set()


def reach(folder: Location) -> None:
    """Lets the C++ side read what is in the folder. A connection learns of it as it loads keys."""
    if not isinstance(folder, BucketPath):
        return
    with _lock:
        process = os.getpid()
        if process not in _gateways:
            _gateways[process] = Gateway(durable.own_spill_folder())
        root = next((outer for outer in folder.parents if (process, outer) in _served), folder)
        _served.add((process, root))
        _gateways[process].serve({str(root): root})
        Session().call("use_gateway", _gateways[process].ticket(), "Cannot reach the gateway")


def ticket() -> bytes | None:
    with _lock:
        gateway = _gateways.get(os.getpid())
        return gateway.ticket() if gateway else None
