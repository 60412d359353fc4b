"""Reads a server's audit log. docs/formats.md describes the file."""

import hashlib
import json
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from duckseal.errors import DucksealError

_LINK = struct.Struct("!Q32s")
_NONCE_SIZE = 12
_LARGEST_RECORD = 64 << 20


def read(path: Path, key_for: Callable[[str], bytes]) -> Iterator[dict[str, Any]]:
    """Yields each record. Where the chain is broken, it yields one whose event is "gap", and goes on."""
    with path.open("rb") as file:
        header = file.readline(200)
        match = re.fullmatch(rb"duckseal audit (\d+) ([0-9a-f]{64})\n", header)
        if not match or match[1] != b"1":
            raise DucksealError(f"{path} is not an audit log that this duckseal knows. Check the path, or upgrade.")
        instance = match[2].decode()
        cipher, expected = AESGCM(key_for(instance)), (0, hashlib.sha256(header).digest())

        def gap(problem: str) -> dict[str, Any]:
            return {"instance": instance, "number": expected[0], "event": "gap", "problem": problem}

        while length := file.read(4):
            sealed = file.read(min(int.from_bytes(length), _LARGEST_RECORD))
            link, nonce, rest = (
                sealed[: _LINK.size],
                sealed[_LINK.size :][:_NONCE_SIZE],
                sealed[_LINK.size + _NONCE_SIZE :],
            )
            try:
                record = json.loads(cipher.decrypt(nonce, rest, header + link))
            except (InvalidTag, ValueError):
                yield gap("a record was altered or cut short, or the log is another owner's")
                continue
            number, previous = _LINK.unpack(link)
            if (number, previous) != expected:
                yield gap(f"record {number} follows where record {expected[0]} should")
            expected = (number + 1, hashlib.sha256(sealed).digest())
            yield {"instance": instance, "number": number, **record}
