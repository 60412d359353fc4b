"""The one gateway of a command or a Python program, for its own DuckDB connections and the owner's library."""

import os
import threading

from duckseal.base import durable
from duckseal.base.binding import Binding
from duckseal.storage.gateway.process import Gateway
from duckseal.storage.locations import BucketUrl, Location

_lock = threading.Lock()
# By process, since a fork has none of its parent's threads.
_gateways: dict[int, Gateway] = {}


def _serve(name: str, folder: BucketUrl) -> None:
    with _lock:
        if os.getpid() not in _gateways:
            _gateways[os.getpid()] = Gateway(durable.own_spill_folder())
        gateway = _gateways[os.getpid()]
        gateway.serve({name: folder})
        Binding().call("use_gateway", gateway.ticket(), "Cannot reach the gateway")


def reach(folder: Location) -> None:
    """Lets the C++ side read what is in the folder. A connection learns of it as it loads keys."""
    if isinstance(folder, BucketUrl):
        _serve(str(folder), folder)


def name_for_attach(file: Location) -> str:
    """The same for a database. DuckDB attaches a cloud's own URLs only through httpfs."""
    if not isinstance(file, BucketUrl):
        return str(file)
    folder = f"gateway://{file.scheme}/{file.bucket_name}/{file.parent.key}".removesuffix("/")
    _serve(folder, file.parent)
    return f"{folder}/{file.name}"


def ticket() -> bytes | None:
    with _lock:
        gateway = _gateways.get(os.getpid())
        return gateway.ticket() if gateway else None
