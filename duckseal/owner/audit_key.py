"""audit.key, and the keys that are derived from it."""

import hmac
from pathlib import Path

NAME = "audit.key"


def _derived(folder: Path, purpose: str) -> bytes:
    return hmac.digest((folder / NAME).read_bytes(), purpose.encode(), "sha256")


def for_instance(folder: Path, instance: str) -> bytes:
    """Each instance gets its own, so that none can read or write another's log."""
    return _derived(folder, instance)


def for_stores(folder: Path) -> bytes:
    """All instances get the same, so that each can open the stores that another has left."""
    return _derived(folder, "stores")


def for_revocations(folder: Path) -> bytes:
    """For the record that servers keep. An instance's name is a hash, and so is never this text."""
    return _derived(folder, "revocations")


def for_auditor(folder: Path, certificate: str) -> bytes:
    return _derived(folder, f"auditor {certificate}")
