"""What the service prints, and its alarms."""

import queue
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import TextIO

from duckseal.owner.service_report import Alarm
from duckseal.owner.times import utc

_KEPT_ALARMS = 20
_COMMAND_SECONDS = 60


def one_line(text: str) -> str:
    """A host has a say in some errors, and must not write to the owner's terminal through them."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    with suppress(OSError):  # Leases are renewed whether or not anybody reads this.
        stream.write(f"{utc(time.time())} {one_line(text)}\n")
        stream.flush()


class Alarms:
    """Each subject, such as an address, has one alarm at most."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._mutex = threading.Lock()
        self._sounding: dict[str, Alarm] = {}
        self._ended: deque[Alarm] = deque(maxlen=_KEPT_ALARMS)
        self._unsent: queue.Queue[str] = queue.Queue(_KEPT_ALARMS)
        if command:
            threading.Thread(target=self._send, daemon=True).start()

    def sound(self, subject: str, problem: str) -> None:
        with self._mutex:
            earlier = self._sounding.get(subject)
            alarm = Alarm(subject=subject, problem=one_line(problem), since=earlier.since if earlier else time.time())
            self._sounding[subject] = alarm
        if alarm != earlier:
            say(f"ALARM: {alarm}", sys.stderr)
        if earlier is None and self._command:
            with suppress(queue.Full):
                self._unsent.put_nowait(str(alarm))

    def end(self, subject: str) -> None:
        with self._mutex:
            if alarm := self._sounding.pop(subject, None):
                self._ended.append(alarm.model_copy(update={"until": time.time()}))
        if alarm:
            say(f"{subject}: the alarm has ended.")

    def follow(self, subject: str, problem: str | None) -> None:
        if problem is None:
            self.end(subject)
        else:
            self.sound(subject, problem)

    def listed(self) -> list[Alarm]:
        with self._mutex:
            return [*self._ended, *self._sounding.values()]

    def _send(self) -> None:
        while True:
            message = self._unsent.get()
            try:
                subprocess.run(self._command, input=f"{message}\n", text=True, timeout=_COMMAND_SECONDS, check=True)
            except (OSError, subprocess.SubprocessError) as error:
                say(f"The --on-alarm command failed: {error}", sys.stderr)
