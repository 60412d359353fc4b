"""What a server's process has in its memory."""

import os
import re
from pathlib import Path

PIECE = 64 << 20


def secrets_in(pid, secrets):
    """Which of them are anywhere in a process's memory."""
    found = set()
    with Path(f"/proc/{pid}/mem").open("rb", 0) as memory, Path(f"/proc/{pid}/smaps").open() as maps:
        regions = re.findall(r"(?ms)^(\w+)-(\w+) .*?^Anonymous: +(\d+)", maps.read())
        for start, end in ((int(start, 16), int(end, 16)) for start, end, used in regions if used != "0"):
            for offset in range(start, end, PIECE):
                piece = os.pread(memory.fileno(), min(PIECE + 100, end - offset), offset)
                found |= {name for name, secret in secrets.items() if secret in piece}
    return found
