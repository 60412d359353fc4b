"""Attests one instance in a thread of its own, so that a slow PCCS holds up no removal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from duckseal.attest.endpoint import Attested
from duckseal.base.errors import DucksealError
from duckseal.owner.service.attester import Attester

_PAUSE_SECONDS = 0.3


class BackgroundAttestation:
    def __init__(self, attester: Attester, found: Attested) -> None:
        self._attester, self._found = attester, found
        self._mutex = threading.Lock()
        # The latest verdict, if there is one yet.
        self.latest: Attested | DucksealError | None = None

    def require(self) -> Attested:
        """A verdict of this moment, for which it may wait."""
        with self._mutex:
            try:
                self.latest = admitted = self._attester.admit(self._found)
            except Exception as error:  # Whatever a host sends, no earlier pass may stand.
                self.latest = failure = error if isinstance(error, DucksealError) else DucksealError(repr(error))
                raise failure from None
        return admitted

    @contextmanager
    def repeated(self) -> Iterator[None]:
        """It gives the first verdict a moment to come, since a lease may be about to end."""
        is_over, has_verdict = threading.Event(), threading.Event()

        def repeat() -> None:
            while not is_over.is_set():
                with suppress(DucksealError):  # `latest` has it.
                    self.require()
                has_verdict.set()
                is_over.wait(_PAUSE_SECONDS)

        threading.Thread(target=repeat, daemon=True).start()
        has_verdict.wait(_PAUSE_SECONDS)
        try:
            yield
        finally:
            is_over.set()
