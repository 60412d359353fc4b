"""One version of an object, as a file.

obstore's own reader asks for each range without a condition and hides the answer's ETag. Of an object that is replaced
meanwhile it returns a mix of both versions, and no error.
"""

import io
from typing import Any

from duckseal.base.sizes import MIB
from duckseal.storage.bucket import Bucket, Object
from duckseal.storage.failures import Cause, StorageError

_FIRST_READ, _LARGEST_READ = MIB // 16, 16 * MIB


class ObjectReader(io.RawIOBase):
    """It fetches more at a time the longer it is read in order. Nothing of it reaches a disk."""

    def __init__(self, bucket: Bucket, found: Object) -> None:
        self._bucket, self._found = bucket, found
        self._position = self._held_from = 0
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._found.size}[whence]
        return self._position

    def _fetch(self, wanted: int) -> None:
        is_in_order = self._position == self._held_from + len(self._held)
        size = min(max(wanted, _FIRST_READ, 4 * len(self._held) if is_in_order else 0), _LARGEST_READ)
        end = min(self._position + size, self._found.size)
        found, content = self._bucket.get_range(self._found.key, self._position, end)
        if found.e_tag.strip('"') != self._found.e_tag.strip('"') or len(content) != end - self._position:
            url = self._bucket.url_of(found.key)
            raise StorageError(Cause.CHANGED, f"{url} was replaced while it was read. Run the command again.")
        self._held_from, self._held = self._position, memoryview(content)

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._found.size:
            return 0
        if not self._held_from <= self._position < self._held_from + len(self._held):
            self._fetch(len(buffer))
        piece = self._held[self._position - self._held_from :][: len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
