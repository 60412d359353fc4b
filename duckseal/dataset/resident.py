"""Resident tables in a shell or a Python connection: which to load, and the progress that the extension reports."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from duckseal.base.errors import DucksealError, suggest, warn
from duckseal.base.progress import Progress
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.names import ByName, fold

ALL = "*"
_POLL_SECONDS = 0.02


def choose(names: Iterable[str], catalogs: Iterable[Catalog]) -> dict[str, int]:
    """The tables that the user has named, with their rows."""
    catalogs = list(catalogs)
    rows = ByName((name, table.rows) for catalog in catalogs for name, table in catalog.tables.items())
    names = list(names)
    for name in names:
        if name not in rows and (name != ALL or not catalogs):
            advice = suggest(name, rows) if catalogs else "Give its dataset too."
            raise DucksealError(f'There is no table "{name}" to make resident. {advice}')
    return {table: count for table, count in rows.items() if ALL in names or fold(table) in map(fold, names)}


class _Follower:
    def __init__(self, descriptor: int, rows: Mapping[str, int]) -> None:
        self._descriptor, self._rows = descriptor, rows
        self._done = dict.fromkeys(rows, 0)
        self._bar: Progress | None = None
        self._open_bar = ExitStack()
        self.must_stop = threading.Event()

    def _show(self, table: str, percent: int) -> None:
        if self._bar is None:
            label, total = "Loading resident tables", sum(self._rows.values())
            self._bar = self._open_bar.enter_context(Progress(label, total, "rows", quiet=True))
        self._done[table] = self._rows[table] * percent // 100
        self._bar.move_to(sum(self._done.values()))

    def run(self) -> None:
        position, problems = 0, list[str]()
        waiting = set(self._rows)
        while waiting and not self.must_stop.wait(_POLL_SECONDS):
            *lines, _ = os.pread(self._descriptor, 1 << 20, position).split(b"\n")
            for line in lines:
                position += len(line) + 1
                event = json.loads(line)
                if "problem" in event:
                    problems.append(f'table "{event["table"]}" stays on Parquet: {event["problem"].rstrip(".")}.')
                if "table" in event:
                    self._show(event["table"], event.get("percent", 100))
                    continue
                waiting -= set(event["finished"])
                if not waiting:
                    self._open_bar.close()
                    for problem in problems:
                        warn(problem)
                position += os.pwrite(self._descriptor, b" ", position)


@contextmanager
def showing_progress(rows: Mapping[str, int]) -> Iterator[Path | None]:
    """Yields the file for the extension's report. It is in memory, since the disk may be what fails."""
    if not rows:
        yield None
        return
    with os.fdopen(os.memfd_create("duckseal-progress"), "rb") as file:
        follower = _Follower(file.fileno(), rows)
        thread = threading.Thread(target=follower.run, daemon=True)
        thread.start()
        try:
            yield Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")
        finally:
            follower.must_stop.set()
            thread.join()
