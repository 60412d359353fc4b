"""SQL over encrypted Parquet on a host you do not trust."""

from duckseal.connection import connect
from duckseal.errors import DucksealError

__all__ = ["DucksealError", "connect"]
