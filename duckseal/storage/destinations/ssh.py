"""A destination on a Linux host that has ssh and rsync, and neither duckseal nor a key."""

import hashlib
import os
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.storage.destinations.interface import ARRIVING, CATALOG, FileStatus, Span, busy
from duckseal.storage.destinations.ssh_address import SshAddress
from duckseal.storage.destinations.ssh_connection import SshConnection

_LIST = (
    'test -e "$folder" || exit 0; cd "$folder"; '
    r'find . -path ./lost+found -prune -o -type d -o -printf "%y %s %C@ %P\0"'
)
# The same file lock as duckseal takes on a dataset. A push that was killed may keep it for a moment longer.
_LOCK = (
    'mkdir -p "$folder"; cd "$folder"; exec 9<.; '
    'flock -w 3 9 || { echo "another command is changing it" >&2; exit 1; }; '
    f"rm -rf {ARRIVING}"
)
_DUPLICATE = (
    f'mkdir -p {ARRIVING} "${{2%/*}}"; ln -f "$1" {ARRIVING}/copy 2>/dev/null || cp "$1" {ARRIVING}/copy; '
    f'mv -fT {ARRIVING}/copy "$2"'
)
_DELETE = 'for name; do rm -f "$name"; rmdir -p "${name%/*}" 2>/dev/null || true; done'
_REMOVE_STAGING = f"rmdir -p {ARRIVING} 2>/dev/null || true"


def _as_input(names: Iterable[PurePosixPath]) -> bytes:
    """With ./ before it, no name is an option."""
    return b"".join(os.fsencode(f"./{name}\0") for name in names)


def _for_names(script: str, at_once: int = 1000) -> str:
    """The script gets the names on standard input as its arguments."""
    return f'cd "$folder"; xargs -0 -r -n {at_once} sh -ec {shlex.quote(script)} sh'


class SshDestination:
    def __init__(self, address: SshAddress, connection: SshConnection) -> None:
        self._address, self._connection = address, connection

    def __str__(self) -> str:
        return str(self._address)

    def _garbled(self) -> DucksealError:
        return DucksealError(f"{self} gave an answer that duckseal cannot read. It needs GNU's find and coreutils.")

    def entries(self) -> dict[PurePosixPath, FileStatus]:
        found = {}
        for record in self._connection.run(_LIST).split(b"\0")[:-1]:
            try:
                kind, size, changed, name = os.fsdecode(record).split(" ", 3)
                found[PurePosixPath(name)] = FileStatus(int(size), float(changed), kind == "f")
            except ValueError:
                raise self._garbled() from None
        return found

    def read(self, name: PurePosixPath) -> bytes:
        return self._connection.run(_for_names('cat "$1"'), _as_input([name]))

    def digests(self, names: Collection[PurePosixPath], span: Span) -> dict[PurePosixPath, str]:
        if not names:
            return {}
        cut = "cat" if span.size is None else f"{'tail' if span.is_at_end else 'head'} -c {span.size}"
        script = _for_names(f'for name; do {cut} "$name" | sha256sum; done')
        lines = self._connection.run(script, _as_input(names)).decode(errors="replace").splitlines()
        if len(lines) != len(names):
            raise self._garbled()
        return {name: line.partition(" ")[0] for name, line in zip(names, lines, strict=True)}

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._connection.holding(_LOCK):
            yield
            self._connection.run(f'cd "$folder"; {_REMOVE_STAGING}')

    def staging(self) -> AbstractContextManager[Path]:
        return durable.staging_folder(durable.own_spill_folder())

    def receive(self, staging: Path, names: Collection[PurePosixPath]) -> None:
        self._connection.send(staging, _as_input(names), str(ARRIVING))

    def duplicate(self, originals: Mapping[PurePosixPath, PurePosixPath]) -> None:
        pairs = (each for name, original in originals.items() for each in (original, name))
        self._connection.run(_for_names(_DUPLICATE, at_once=2), _as_input(pairs))

    def swap_catalog(self, content: bytes, replaces: bytes | None) -> None:
        with self.staging() as staging:
            (staging / ARRIVING).mkdir(parents=True)
            (staging / ARRIVING / "next").write_bytes(content)
            self.receive(staging, [ARRIVING / "next"])
        expected = "" if replaces is None else hashlib.sha256(replaces).hexdigest()
        script = (
            'now=$(if test -e "$1"; then sha256sum <"$1" | cut -c 1-64; fi); '
            f'test "$now" = "{expected}" || exit 0; '
            f'if test -e "$1"; then chmod --reference="$1" {ARRIVING}/next; fi; '
            f'sync -f .; mv -fT {ARRIVING}/next "$1"; sync .; echo swapped'
        )
        if self._connection.run(_for_names(script), _as_input([CATALOG])) != b"swapped\n":
            raise busy(self)

    def delete(self, names: Collection[PurePosixPath]) -> None:
        if names:
            self._connection.run(_for_names(_DELETE), _as_input(names))
