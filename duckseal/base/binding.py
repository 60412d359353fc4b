"""Calls into libduckseal_binding, the same C++ that the extension is made of (duckdb-ext/binding/)."""

import ctypes
import functools
import io
import json
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from duckseal.base import installed, threads
from duckseal.base.errors import DucksealError


class UnusableFile(DucksealError):
    """The C++ side refused a file."""


class NeedsRewrite(UnusableFile):
    """A Parquet file is valid, but has to be decoded and written again to be encrypted."""


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed.share("libduckseal_binding.so")))
    library.duckseal_session_new.restype = ctypes.c_void_p
    library.duckseal_session_free.argtypes = [ctypes.c_void_p]
    library.duckseal_call.restype = ctypes.c_void_p
    library.duckseal_call.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t]
    library.duckseal_answer_free.argtypes = [ctypes.c_void_p]
    return library


def _as_text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


class Binding:
    """A key ring on the C++ side, and the operations that use it. Calls release the GIL."""

    def __init__(self) -> None:
        self._handle = _library().duckseal_session_new()
        weakref.finalize(self, _library().duckseal_session_free, self._handle).atexit = False

    def call(self, operation: str, request: bytes | dict[str, Any], failure: str) -> Any:
        """An error's message starts with `failure`."""
        payload = request if isinstance(request, bytes) else json.dumps(request, default=_as_text).encode()
        pointer = _library().duckseal_call(self._handle, operation.encode(), payload, len(payload))
        try:
            answer = json.loads(ctypes.string_at(pointer))
        finally:
            _library().duckseal_answer_free(pointer)
        if "error" in answer:
            raise (NeedsRewrite if answer.get("needs_rewrite") else UnusableFile)(f"{failure}: {answer['error']}.")
        return answer["result"]

    def run_all(
        self, tasks: Sequence[Callable[[], object]], workers: int, tick: Callable[[], None] = lambda: None
    ) -> None:
        threads.run_all(tasks, workers, tick, lambda: self.call("cancel", b"", ""))


class PlainFile(io.RawIOBase):
    """An encrypted Parquet file, read as a plain one. Each read is decrypted straight into the caller's memory."""

    def __init__(self, binding: Binding, request: dict[str, Any], failure: str) -> None:
        self._binding, self._failure, self._position = binding, failure, 0
        self._size: int = binding.call("open_plain", {**request, "number": id(self)}, failure)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = max(0, min(len(buffer), self._size - self._position))
        if size:
            address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
            request = {"number": id(self), "address": address, "size": size, "offset": self._position}
            self._binding.call("read_plain", request, self._failure)
        self._position += size
        return size

    def close(self) -> None:
        self._binding.call("close_plain", {"number": id(self)}, self._failure)
        super().close()
