"""How one version of an object is cut up in the cache. A piece has the bounds that were first asked for, so no byte is
fetched for the sake of alignment."""

import bisect
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path

from duckseal.base.sizes import MIB

LARGEST = 4 * MIB


@dataclass(eq=False)
class Piece:
    start: int
    end: int
    file: Path
    # Held while it is fetched, so that a reader waits for a fetch that has begun.
    fetching: threading.Lock = field(default_factory=threading.Lock)


class Pieces:
    def __init__(self, folder: Path, version: int) -> None:
        self._folder, self._version = folder, version
        self._lock = threading.Lock()
        # Both their starts and their ends rise. Those of two gateways may overlap.
        self._known: list[Piece] = []
        names = (re.fullmatch(rf"{version}-(\d+)-(\d+)", file.name) for file in folder.glob(f"{version}-*"))
        for start, end in sorted((int(name[1]), int(name[2])) for name in names if name):
            if not self._known or end > self._known[-1].end:
                self._known.append(self._piece(start, end))

    def _piece(self, start: int, end: int) -> Piece:
        return Piece(start, end, self._folder / f"{self._version}-{start}-{end}")

    def covering(self, start: int, end: int) -> list[Piece]:
        """In order. Where none is known, there are new ones."""
        found = []
        with self._lock:
            while start < end:
                at = bisect.bisect_right(self._known, start, key=lambda piece: piece.end)
                following = self._known[at].start if at < len(self._known) else end
                if following > start:
                    self._known.insert(at, self._piece(start, min(following, end, start + LARGEST)))
                found.append(self._known[at])
                start = found[-1].end
        return found
