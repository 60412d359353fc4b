"""The gateway's side of what duckdb-ext/core/gateway speaks. docs/reference/formats.md describes it."""

import enum
import hashlib
import struct

from duckseal.storage.bucket import Object

TAIL_SIZE = 64 << 10
LARGEST_REQUEST = 4 << 20
LARGEST_READ = 8 << 20
MODES = ("cached", "anew", "whole", "uncached")


class Status(enum.IntEnum):
    DONE = 0
    MISSING = 1
    CHANGED = 2
    DENIED = 3
    CREDENTIALS = 4
    NO_BUCKET = 5
    THROTTLED = 6
    UNAVAILABLE = 7
    NOT_SERVED = 8
    UNUSABLE_NAME = 9
    DISK_FULL = 10
    DISK_FAULT = 11


def header(status: Status, number: int, length: int) -> bytes:
    return struct.pack("<4sIQQ", b"DSG1", status, number, length)


def ending(number: int) -> bytes:
    return struct.pack("<Q", number)


def version_of(found: Object) -> int:
    return int.from_bytes(hashlib.sha256(f"{found.size} {found.e_tag}".encode()).digest()[:8])


def opening(found: Object, tail: bytes) -> bytes:
    return struct.pack("<QQ", found.size, version_of(found)) + tail


def is_whole_opening(body: bytes) -> bool:
    return len(body) == 16 + min(int.from_bytes(body[:8], "little"), TAIL_SIZE)
