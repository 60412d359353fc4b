"""Calls into libduckseal_owner, the same C++ that the extension is made of (duckdb-ext/owner/)."""

import ctypes
import functools
import json
import weakref
from typing import Any

from duckseal import installed
from duckseal.errors import DucksealError


class UnusableFile(DucksealError):
    """The C++ side refused a file."""


class NeedsRewrite(UnusableFile):
    """A Parquet file is valid, but has to be decoded and written again to be encrypted."""


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(installed.share("libduckseal_owner.so")))
    library.duckseal_session_new.restype = ctypes.c_void_p
    library.duckseal_session_free.argtypes = [ctypes.c_void_p]
    library.duckseal_call.restype = ctypes.c_void_p
    library.duckseal_call.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t]
    library.duckseal_answer_free.argtypes = [ctypes.c_void_p]
    return library


class Session:
    """A key ring on the C++ side, and the operations that use it. Calls release the GIL."""

    def __init__(self) -> None:
        self._handle = _library().duckseal_session_new()
        weakref.finalize(self, _library().duckseal_session_free, self._handle).atexit = False

    def call(self, operation: str, request: bytes | dict[str, Any], failure: str) -> Any:
        """An error's message starts with `failure`."""
        payload = request if isinstance(request, bytes) else json.dumps(request, default=str).encode()
        pointer = _library().duckseal_call(self._handle, operation.encode(), payload, len(payload))
        try:
            answer = json.loads(ctypes.string_at(pointer))
        finally:
            _library().duckseal_answer_free(pointer)
        if "error" in answer:
            raise (NeedsRewrite if answer.get("needs_rewrite") else UnusableFile)(f"{failure}: {answer['error']}.")
        return answer["result"]
