"""The requests that duckseal makes of a bucket. obstore signs them, and repeats those that are throttled or cut off."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import IO, Any

from duckseal.base.sizes import MIB
from duckseal.base.threads import run_all
from duckseal.storage import credentials, environment
from duckseal.storage.failures import CREDENTIALS, Cause, StorageError, explained, ignoring, is_left_to_repeat

_PART_SIZE = 8 * MIB
# S3 takes 10,000.
_MOST_PARTS = 9000
_PARTS_AT_ONCE = 4
_REPEATS = 2
_DELETED_TOGETHER = 1000
_SECONDS_FOR_A_REQUEST = 120
# In bytes a second. A put that is larger than a part gets more time, at this rate.
_SLOWEST_UPLOAD = 64 << 10
REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class Object:
    key: str
    size: int
    e_tag: str
    # Google's conditions go by this.
    generation: str | None = None
    # When it was written. A listing is more exact about that than a HEAD.
    changed: float = field(default=0, compare=False)

    @classmethod
    def of(cls, meta: Any) -> "Object":
        return cls(meta["path"], meta["size"], meta["e_tag"] or "", meta["version"], meta["last_modified"].timestamp())


def _connect(scheme: str, name: str, *, is_patient: bool, seconds: int = _SECONDS_FOR_A_REQUEST) -> Any:
    from obstore.store import AzureStore, GCSStore, S3Store

    environment.require_well_formed(scheme)
    credentials.require(scheme, os.environ)
    client: Any = {"timeout": f"{seconds}s", "connect_timeout": "5s"} | ({} if is_patient else {"read_timeout": "8s"})
    client |= {"allow_http": True} if environment.names_plain_http(scheme) else {}
    retries: Any = {
        "max_retries": 10 if is_patient else 6,
        "retry_timeout": timedelta(seconds=60 if is_patient else 12),
        "backoff": {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=4), "base": 3},
    }
    kind = {"s3": S3Store, "gs": GCSStore, "az": AzureStore}[scheme]
    try:
        return kind(name, client_options=client, retry_config=retries)
    except Exception:  # Its text may quote a credential.
        advice = f"Check {CREDENTIALS[scheme]}."
        raise StorageError(
            Cause.CREDENTIALS, f"The settings for {scheme}:// are incomplete or malformed. {advice}"
        ) from None


class Bucket:
    def __init__(self, scheme: str, name: str, *, is_patient: bool) -> None:
        self._scheme, self._name = scheme, name
        self._client = _connect(scheme, name, is_patient=is_patient)

    def url_of(self, key: str) -> str:
        return f"{self._scheme}://{self._name}/{key}"

    @contextmanager
    def _attempt(self, action: str, key: str) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, FileNotFoundError, ValueError) as error:
            raise explained(error, self._scheme, f"Cannot {action} {self.url_of(key)}") from None

    def _repeating(self, action: str, key: str, request: Callable[[], Any]) -> Any:
        """For what obstore's own retries leave out. Our requests do no harm if they arrive twice."""
        from obstore.exceptions import BaseError

        with self._attempt(action, key):
            for _ in range(_REPEATS):
                try:
                    return request()
                except BaseError as error:
                    if not is_left_to_repeat(error):
                        raise
            return request()

    def _get(self, key: str, **options: Any) -> tuple[Object, bytes]:
        with self._attempt("read", key):
            result = self._client.get(key, options=options)
            return Object.of(result.meta), bytes(result.bytes())

    def get(self, key: str) -> tuple[Object, bytes]:
        return self._get(key)

    def get_unless(self, key: str, known: Object) -> tuple[Object, bytes] | None:
        """None if the object is still that one."""
        from obstore.exceptions import NotModifiedError

        with self._attempt("read", key), suppress(NotModifiedError):
            result = self._client.get(key, options={"if_none_match": known.e_tag})
            return Object.of(result.meta), bytes(result.bytes())
        return None

    def get_range(self, key: str, start: int, end: int) -> tuple[Object, bytes]:
        return self._get(key, range=(start, end))

    def get_tail(self, key: str, most: int) -> tuple[Object, bytes]:
        """In one request, except on Azure, which has no range that counts from the end."""
        if self._scheme != "az":
            with ignoring(Cause.CHANGED):  # An empty object has no range at all.
                return self._get(key, range={"suffix": most})
        found = self.head(key)
        return self.get_range(key, max(found.size - most, 0), found.size) if found.size else (found, b"")

    def head(self, key: str) -> Object:
        try:
            with self._attempt("read", key):
                return Object.of(self._client.head(key))
        except StorageError as error:
            if error.cause == Cause.UNAVAILABLE and "(400)" not in str(error):
                raise
        return self.get_range(key, 0, 1)[0]  # The answer to a HEAD has no body to say what is wrong.

    def below(self, prefix: str) -> Iterator[Object]:
        """All objects in that folder and its subfolders. Pages are fetched as they are needed."""
        with self._attempt("list", prefix):
            for page in self._client.list(prefix or None, chunk_size=1000):
                yield from map(Object.of, page)

    def put(self, key: str, content: bytes) -> None:
        with self._attempt("write", key):
            self._client.put(key, content, use_multipart=False)

    def put_if(self, key: str, content: bytes | memoryview, replaces: Object | None) -> Object:
        """Fails with Cause.CHANGED unless the object is `replaces`, or with None, unless there is none."""
        mode = "create" if replaces is None else {"e_tag": replaces.e_tag, "version": replaces.generation or ""}
        client = self._client
        if len(content) > _PART_SIZE:
            seconds = _SECONDS_FOR_A_REQUEST + len(content) // _SLOWEST_UPLOAD
            client = _connect(self._scheme, self._name, is_patient=True, seconds=seconds)
        result = self._repeating("write", key, lambda: client.put(key, content, mode=mode))
        return Object(key, len(content), result["e_tag"] or "", result["version"])

    def upload(self, key: str, file: IO[bytes], size: int) -> None:
        part_size = max(_PART_SIZE, size // _MOST_PARTS)

        def send() -> None:
            file.seek(0)
            self._client.put(key, file, chunk_size=part_size, max_concurrency=_PARTS_AT_ONCE)

        self._repeating("write", key, send)

    def copy(self, key: str, target: str) -> None:
        with self._attempt("copy", key):
            self._client.copy(key, target)

    def _delete(self, keys: list[str]) -> None:
        with ignoring(Cause.MISSING):
            self._repeating("delete", keys[0], lambda: self._client.delete(keys))

    def delete(self, keys: Sequence[str]) -> None:
        """Those that are gone already are no error."""
        size = _DELETED_TOGETHER if self._scheme == "s3" else 1  # The others stop at a missing one.
        batches = (list(keys[first : first + size]) for first in range(0, len(keys), size))
        run_all([functools.partial(self._delete, batch) for batch in batches], REQUESTS_AT_ONCE)


@functools.lru_cache(32)
def _remembered(scheme: str, name: str, is_patient: bool, _process: int, _settings: object) -> Bucket:
    return Bucket(scheme, name, is_patient=is_patient)


def named(scheme: str, name: str, *, is_patient: bool = True) -> Bucket:
    """With the environment as it is now. One that is not patient gives up within about 20 seconds."""
    return _remembered(scheme, name, is_patient, os.getpid(), environment.of_clouds())
