"""SQL over encrypted Parquet on a host you do not trust."""

from duckseal.connection import connect, connect_server
from duckseal.errors import DucksealError
from duckseal.storing import encrypt

__all__ = ["DucksealError", "connect", "connect_server", "encrypt"]
