"""A virtual machine's scratch disk is a file as large as the host's disk, and nearly all holes."""

import os
from contextlib import suppress


def written_bytes(path):
    parts, end = [], 0
    with path.open("rb") as file, suppress(OSError):  # There is no data after the last part.
        while True:
            start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            parts.append(os.pread(file.fileno(), end - start, start))
    return b"".join(parts)
