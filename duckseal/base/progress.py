"""Progress on stderr: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from types import TracebackType


class Progress:
    def __init__(self, label: str, total: int, unit: str, *, quiet: bool = False) -> None:
        """`unit` is "B" for bytes. With `quiet`, work that is soon done prints no line."""
        from tqdm import tqdm

        self._label, self._total, self._done = label, total, 0
        self._last_line = time.monotonic()
        self._bar = tqdm(
            desc=label, total=total, unit=unit if unit == "B" else f" {unit}", unit_scale=unit == "B", disable=None
        )
        if self._bar.disable and unit != "B" and not quiet:
            print(f"{label}: {total} {unit}", file=sys.stderr)

    def advance(self, amount: int) -> None:
        amount = min(amount, self._total - self._done)
        self._done += amount
        self._bar.update(amount)
        if self._bar.disable and time.monotonic() - self._last_line > 15:
            self._last_line = time.monotonic()
            print(f"{self._label}: {self._done / max(self._total, 1):.0%}", file=sys.stderr)

    def move_to(self, done: int) -> None:
        self.advance(max(0, done - self._done))

    def say(self, message: str) -> None:
        self._bar.write(message, file=sys.stderr)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None:
            self._bar.update(self._total - self._done)
        self._bar.close()
