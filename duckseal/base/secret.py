"""Key bytes that cannot be printed by accident."""

import hmac
from typing import NoReturn


class Secret:
    """Only `reveal` gives the bytes. Printing, formatting, JSON and pickling do not."""

    __slots__ = ("_bytes",)

    def __init__(self, content: bytes) -> None:
        self._bytes = content

    def reveal(self) -> bytes:
        return self._bytes

    def __len__(self) -> int:
        return len(self._bytes)

    def __repr__(self) -> str:
        return f"<secret of {len(self)} bytes>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and hmac.compare_digest(self._bytes, other._bytes)

    def __hash__(self) -> int:
        return len(self)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a secret is not copied or pickled")
