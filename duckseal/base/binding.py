"""Calls into libduckseal_binding, the same C++ that the extension is made of (duckdb-ext/binding/)."""

import ctypes
import functools
import io
import json
import threading
import weakref
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_size_t, c_uint64, c_void_p
from typing import Any

from duckseal.base import installed, threads
from duckseal.base.errors import DucksealError
from duckseal.base.secret import Secret

# The arguments of the functions in exports.cpp. Each returns a pointer, or nothing.
_FUNCTIONS: dict[str, list[Any]] = {
    "duckseal_binding_new": [],
    "duckseal_binding_free": [c_void_p],
    "duckseal_call": [c_void_p, c_char_p, c_char_p, c_size_t],
    "duckseal_copy_key": [c_void_p, c_char_p, c_char_p, c_size_t],
    "duckseal_plain_open": [c_void_p, c_char_p, c_size_t, ctypes.POINTER(c_void_p)],
    "duckseal_plain_read": [c_void_p, c_void_p, c_uint64, c_uint64],
    "duckseal_plain_close": [c_void_p],
    "duckseal_answer_free": [c_void_p],
}


class UnusableFile(DucksealError):
    """The C++ side refused a file."""


class NeedsRewrite(UnusableFile):
    """A Parquet file is valid, but has to be decoded and written again to be encrypted."""


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed.share("libduckseal_binding.so")))
    for name, arguments in _FUNCTIONS.items():
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, None if name.endswith(("_free", "_close")) else c_void_p
    return library


def _as_text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _payload(request: Secret | bytes | dict[str, Any]) -> bytes:
    if isinstance(request, Secret):
        return request.reveal()
    return request if isinstance(request, bytes) else json.dumps(request, default=_as_text).encode()


def _result(answer_pointer: int, failure: str) -> Any:
    try:
        answer = json.loads(ctypes.string_at(answer_pointer))
    finally:
        _library().duckseal_answer_free(answer_pointer)
    if "error" in answer:
        raise (NeedsRewrite if answer.get("needs_rewrite") else UnusableFile)(f"{failure}: {answer['error']}.")
    return answer["result"]


class Binding:
    """A key ring on the C++ side, and the operations that use it. Calls release the GIL."""

    def __init__(self) -> None:
        self.handle = _library().duckseal_binding_new()
        weakref.finalize(self, _library().duckseal_binding_free, self.handle).atexit = False

    def call(self, operation: str, request: Secret | bytes | dict[str, Any], failure: str) -> Any:
        """An error's message starts with `failure`."""
        payload = _payload(request)
        answer = _library().duckseal_call(self.handle, operation.encode(), payload, len(payload))
        del payload  # Some tools print the variables of a traceback.
        return _result(answer, failure)

    def copy_key(self, key_id: str, size: int) -> Secret:
        key = ctypes.create_string_buffer(size)
        _result(_library().duckseal_copy_key(self.handle, key_id.encode(), key, size), f'Cannot read "{key_id}"')
        return Secret(key.raw)

    def run_all(
        self, tasks: Sequence[Callable[[], object]], workers: int, tick: Callable[[], None] = lambda: None
    ) -> None:
        threads.run_all(tasks, workers, tick, lambda: self.call("cancel", b"", ""))


class PlainFile(io.RawIOBase):
    """An encrypted Parquet file, read as a plain one. Each read is decrypted straight into the caller's memory."""

    def __init__(self, binding: Binding, request: dict[str, Any], failure: str) -> None:
        self._failure, self._position, self._file = failure, 0, c_void_p()
        # pyarrow reads on threads of its own, and the file must not be freed under one.
        self._in_use = threading.Lock()
        payload = _payload(request)
        answer = _library().duckseal_plain_open(binding.handle, payload, len(payload), ctypes.byref(self._file))
        self._size: int = _result(answer, failure)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise ValueError("seek to before the file's start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        with self._in_use:
            if not self._file:
                raise ValueError("read of a closed file")
            size = max(0, min(memoryview(buffer).nbytes, self._size - self._position))
            if size:
                out = ctypes.byref(ctypes.c_char.from_buffer(buffer))
                _result(_library().duckseal_plain_read(self._file, out, size, self._position), self._failure)
            self._position += size
            return size

    def close(self) -> None:
        with self._in_use:
            file, self._file = self._file, c_void_p()
            _library().duckseal_plain_close(file)
        super().close()
