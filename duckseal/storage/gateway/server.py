"""Answers the extension's requests, for the folders that it was given and to whoever has the ticket."""

import base64
import errno
import functools
import hmac
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from duckseal.base.sizes import GIB
from duckseal.storage import locations, patterns
from duckseal.storage.backends import BucketStorage, storage_at
from duckseal.storage.failures import StorageError
from duckseal.storage.gateway import folder_reads, protocol
from duckseal.storage.gateway.audit_folder import AuditFolder
from duckseal.storage.gateway.fetcher import Fetcher, Slice
from duckseal.storage.gateway.protocol import Status
from duckseal.storage.locations import BucketUrl, Location

_SECONDS_FOR_A_STRANGER = 5
_SECONDS_BETWEEN_LIKE_MESSAGES = 10
_MOST_AHEAD = 4 * GIB
_REMEMBERED_URLS = 1024


class NotServed(Exception):
    pass


def _ranges(request: Any) -> list[tuple[int, int]]:
    ranges = [(int(start), int(end)) for start, end in request["ranges"]]
    sizes = [end - start for start, end in ranges if start >= 0]
    if len(sizes) < len(ranges) or min(sizes) <= 0 or sizes[0] > protocol.LARGEST_READ:
        raise NotServed
    return ranges if sum(sizes) <= _MOST_AHEAD else ranges[:1]


class _DiskFault(Exception):
    def __init__(self, error: OSError) -> None:
        super().__init__(str(error))
        self.status = Status.DISK_FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else Status.DISK_FAULT


@contextmanager
def _on_hosts_disk() -> Iterator[None]:
    """A fault of the cache only ends the connection, so that the request is made again."""
    try:
        yield
    except OSError as error:
        raise _DiskFault(error) from None


def _send_slice(connection: socket.socket, part: Slice) -> None:
    """`socket.sendfile` makes five more system calls."""
    offset, end = part.offset, part.offset + part.size
    while offset < end:
        sent = os.sendfile(connection.fileno(), part.file.fileno(), offset, end - offset)
        if sent == 0:
            raise OSError("a file of the cache has been cut short")
        offset += sent


@_on_hosts_disk()
def _answer_of_folder(request: Any, path: Path, open_files: ExitStack) -> bytes | Slice:
    if request["ask"] == "open":
        return folder_reads.opening(path, open_files)
    return folder_reads.read(path, request["mode"], int(request["version"]), *_ranges(request)[0], open_files)


class Server:
    def __init__(
        self, roots: Mapping[str, Location], ticket_pass: str, fetcher: Fetcher, audit: AuditFolder | None = None
    ) -> None:
        """`roots` has each folder under the URL by which the extension knows it."""
        self._roots, self._pass, self._fetcher, self._audit = roots, ticket_pass.encode(), fetcher, audit
        self._last_told: dict[Status, float] = {}
        self._locate = functools.lru_cache(_REMEMBERED_URLS)(self._find)

    def _find(self, url: str) -> tuple[str, Location]:
        """The root's URL, and the object."""
        for name, root in self._roots.items():
            below = url.removeprefix(f"{name}/")
            if below != url and not {"", ".", ".."} & set(below.split("/")):
                return name, root / below
        raise NotServed

    def _list(self, url: str) -> bytes:
        name, pattern = self._locate(url)
        root, found = self._roots[name], []
        if not isinstance(root, BucketUrl) or not isinstance(pattern, BucketUrl):
            raise NotServed  # Only a shell lists files, and it reads folders itself.
        if patterns.has_wildcard(pattern.key):
            folder = max(patterns.before_wildcards(pattern), root, key=lambda path: len(path.parts))
            found = [path for path in BucketStorage(folder).files() if patterns.matches(pattern, path)]
        if not found and storage_at(pattern).is_file():
            found = [pattern]
        return b"".join(f"{name}/{locations.below(path, root)}\0".encode() for path in found)

    @_on_hosts_disk()
    def _answer_of_logs(self, request: Any) -> bytes:
        audit, ask, path = self._audit, request["ask"], request["path"]
        if audit is None:
            raise NotServed
        if ask == "list_logs":
            return audit.names(path)
        if ask == "read_log":
            return audit.read(path, int(request["offset"]), int(request["size"]))
        if ask == "write_log":
            audit.write(path, int(request["offset"]), base64.b64decode(request["bytes"]), int(request["turn"]))
        else:
            audit.sync(path)
        return b""

    def _answer(self, request: Any, open_files: ExitStack) -> Sequence[bytes | Slice]:
        ask = request["ask"]
        if ask in ("write_log", "sync_log", "list_logs", "read_log"):
            return [self._answer_of_logs(request)]
        if ask == "list":
            return [self._list(request["path"])]
        if ask == "expect":
            for url in request["paths"]:
                if isinstance(expected := self._locate(url)[1], BucketUrl):
                    self._fetcher.expect(expected)
            return []
        path = self._locate(request["path"])[1]
        if ask == "purge":
            if isinstance(path, BucketUrl):
                self._fetcher.purge(path, int(request["revision"]))
            return []
        if (mode := request["mode"]) not in protocol.MODES or ask not in ("open", "read"):
            raise NotServed
        if isinstance(path, Path):
            return [_answer_of_folder(request, path, open_files)]
        if ask == "open":
            return [self._fetcher.open(path, mode)]
        return self._fetcher.read(path, mode, int(request["version"]), _ranges(request), open_files)

    def _tell_operator(self, status: Status, error: Exception) -> None:
        """The extension is told only the status."""
        now = time.monotonic()
        if status not in (Status.MISSING, Status.CHANGED) and now >= self._last_told.get(status, now):
            self._last_told[status] = now + _SECONDS_BETWEEN_LIKE_MESSAGES
            with suppress(OSError):
                print(f"duckseal: gateway: {error}", file=sys.stderr, flush=True)

    def _reply(self, connection: socket.socket, request: Any) -> None:
        with ExitStack() as open_files:
            try:
                status, parts = Status.DONE, self._answer(request, open_files)
            except (StorageError, _DiskFault) as error:
                status, parts = error.status if isinstance(error, _DiskFault) else Status[error.cause.name], []
                self._tell_operator(status, error)
            except NotServed:
                status, parts = Status.NOT_SERVED, []
            length = sum(part.size if isinstance(part, Slice) else len(part) for part in parts)
            for part in (protocol.header(status, request["number"], length), *parts):
                if isinstance(part, Slice):
                    _send_slice(connection, part)
                else:
                    connection.sendall(part, socket.MSG_MORE)
            connection.sendall(protocol.ending(request["number"]))

    def _converse(self, connection: socket.socket) -> None:
        """A request that is malformed, or lacks the ticket's pass, ends the connection."""
        malformed = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
        with suppress(OSError, *malformed), connection, connection.makefile("rb") as lines:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(_SECONDS_FOR_A_STRANGER)
            while True:
                request = json.loads(lines.readline(protocol.LARGEST_REQUEST))
                if not hmac.compare_digest(request["pass"].encode(), self._pass):
                    return
                connection.settimeout(None)
                self._reply(connection, request)

    def run(self, listener: socket.socket) -> None:
        # Any user may choose this one. A host's default may be BBR, which paces even loopback with a timer.
        with suppress(OSError):
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
        while True:
            threading.Thread(target=self._converse, args=[listener.accept()[0]], daemon=True).start()
