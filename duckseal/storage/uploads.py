"""Files on their way from this machine to a bucket, and the conditions that keep two writers apart.

obstore cannot put a condition on an upload in parts. So a file that needs one goes in a single request.
"""

import functools
import io
import mmap
import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from duckseal.base.progress import Progress
from duckseal.base.sizes import GIB, MIB
from duckseal.base.threads import run_all
from duckseal.storage import bucket as buckets
from duckseal.storage.bucket import REQUESTS_AT_ONCE, Bucket, Object
from duckseal.storage.failures import Cause, StorageError, ignoring
from duckseal.storage.locations import BucketUrl

# S3 and Azure take about 5 GB in one put or copy.
LARGEST_REQUEST = 4 * GIB
_SMALL_FILE = 8 * MIB
_LARGE_FILES_AT_ONCE = 3
# The end of an encrypted file has a nonce and a tag, which no other file has.
_TELLING_END = 4096


class _Upload(io.FileIO):
    """Tells the size of each piece that is read of it, before that is sent. An error from `on_read` ends the upload."""

    def __init__(self, path: Path, on_read: Callable[[int], None]) -> None:
        super().__init__(path)
        self._on_read = on_read

    def read(self, size: int | None = -1) -> Any:
        piece = super().read(size)
        self._on_read(len(piece))
        return piece


def _bucket_of(url: BucketUrl) -> Bucket:
    return buckets.named(url.scheme, url.bucket_name)


def files_at_once(largest: int) -> int:
    return REQUESTS_AT_ONCE if largest <= _SMALL_FILE else _LARGE_FILES_AT_ONCE


def send_all(
    files: Mapping[Path, BucketUrl], before_the_end: Callable[[], None] | None = None, *, quiet: bool = False
) -> None:
    """In parts, and without a condition. No upload is still running when it returns or raises.

    `before_the_end` is called before a file's last part is sent, and may raise to keep the file from appearing.
    """
    sizes = {staged: staged.stat().st_size for staged in files}
    sent, given_up, refusals = list[int](), threading.Event(), list[BaseException]()

    def send(staged: Path) -> None:
        def on_read(size: int) -> None:
            sent.append(size)
            if before_the_end and size and file.tell() == sizes[staged]:
                try:
                    run_all([before_the_end], 1)  # obstore takes no request from the thread on which it reads.
                except StorageError as refusal:
                    refusals.append(refusal)
            if given_up.is_set() or refusals:
                raise OSError("the upload was given up")

        with _Upload(staged, on_read) as file:
            _bucket_of(files[staged]).upload(files[staged].key, file, sizes[staged])

    with nullcontext() if quiet else Progress("Uploading", sum(sizes.values()), "B") as progress:
        tasks = [functools.partial(send, staged) for staged in files]
        workers = files_at_once(max(sizes.values(), default=0))
        try:
            run_all(tasks, workers, lambda: progress.move_to(sum(sent)) if progress else None, given_up.set)
        except Exception:
            if refusals:  # obstore passes on only the text of a reader's error.
                raise refusals[0] from None
            raise


def _send_whole(staged: Path, target: BucketUrl, replaces: Object | None) -> None:
    """The file is mapped, so the system can drop its pages as they are sent."""
    with staged.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    _bucket_of(target).put_if(target.key, content, replaces)


def _create_in_parts(staged: Path, target: BucketUrl) -> None:
    """Just before the end, a conditional put of a few bytes takes the name. The file then replaces those."""
    claim = f"duckseal was finishing an upload to this name. {secrets.token_hex(16)}\n".encode()

    def is_claimed() -> bool:
        return _bucket_of(target).get_tail(target.key, len(claim))[1] == claim

    def take_name() -> None:
        with ignoring(Cause.CHANGED):
            _bucket_of(target).put_if(target.key, claim, None)
        if not is_claimed():
            raise StorageError(Cause.CHANGED, f"{target} was made meanwhile.")

    try:
        send_all({staged: target}, take_name)
    except BaseException:
        with suppress(StorageError):
            if is_claimed():
                _bucket_of(target).delete([target.key])
        raise


def _is_stored(staged: Path, found: Object, end: bytes) -> bool:
    with staged.open("rb") as file:
        file.seek(found.size - len(end))
        return found.size == staged.stat().st_size and file.read() == end


def create(staged: Path, target: BucketUrl) -> bool:
    """Returns False, and changes nothing, if another file has that name."""
    try:
        if staged.stat().st_size <= LARGEST_REQUEST:
            _send_whole(staged, target, None)
        else:
            _create_in_parts(staged, target)
    except StorageError:
        # A put whose answer was lost fails against itself. And a service may refuse one by closing the connection.
        with suppress(StorageError):
            return _is_stored(staged, *_bucket_of(target).get_tail(target.key, _TELLING_END))
        raise
    return True


def replace(staged: Path, target: BucketUrl, replaces: Object | None) -> None:
    """Fails if the object is no longer `replaces`. For the largest files, that is asked just before their last part."""

    def require_unchanged() -> None:
        if _bucket_of(target).head(target.key) != replaces:
            raise StorageError(Cause.CHANGED, f"{target} has changed meanwhile. Run the command again.")

    if staged.stat().st_size <= LARGEST_REQUEST:
        _send_whole(staged, target, replaces)
    else:
        send_all({staged: target}, require_unchanged)


def _is_refused(probe: BucketUrl, replaces: Object | None) -> bool:
    with ignoring(Cause.CHANGED):
        _bucket_of(probe).put_if(probe.key, b"again", replaces)
        return False
    return True


def _keeps_conditions_once(probe: BucketUrl) -> bool:
    _bucket_of(probe).put(probe.key, b"first")
    try:
        return _is_refused(probe, None) and _is_refused(probe, Object("", 0, f'"{"0" * 32}"', "1"))
    finally:
        _bucket_of(probe).delete([probe.key])


def keeps_conditions(probe: BucketUrl) -> bool:
    """Some services accept a conditional put whether or not its condition holds. A vacuum may spoil one try."""
    return _keeps_conditions_once(probe) or _keeps_conditions_once(probe)
