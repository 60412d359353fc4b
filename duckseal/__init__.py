"""SQL over encrypted Parquet on a host you do not trust."""

from duckseal.api import connect, connect_server, encrypt
from duckseal.base.errors import DucksealError

__all__ = ["DucksealError", "connect", "connect_server", "encrypt"]
