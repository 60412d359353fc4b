"""calls.json: how often each user has called each approved query that has max_calls."""

import enum
from collections import Counter
from pathlib import Path

from duckseal import durable
from duckseal.data.names import fold
from duckseal.errors import DucksealError
from duckseal.owner.json_files import read_versioned, write_versioned
from duckseal.owner.policy import Policy
from duckseal.owner.protocol import Call

NAME = "calls.json"
_KEY = ("user", "role", "query")


class Verdict(enum.IntEnum):
    GRANTED = 0
    USED_UP = 1
    NOT_NOW = 2


def made(folder: Path) -> Counter[tuple[str, ...]]:
    """By user, role and query."""
    try:
        rows = (read_versioned(folder / NAME) or {"calls": []})["calls"]
        return Counter({tuple(row[name] for name in _KEY): int(row["count"]) for row in rows})
    except (KeyError, TypeError, ValueError):
        raise DucksealError(f"{folder / NAME} is damaged. Restore it from a backup.") from None


def count(policy: Policy, call: Call) -> Verdict:
    """A call is on the disk before it is granted, so a crash can only count one too many."""
    limit, user = policy.max_calls().get((call.role, call.query)), policy.users.get(call.user)
    if limit is None or user is None or user.text("role") != call.role or call.user in policy.shut_out():
        return Verdict.NOT_NOW  # The server has yet to get this policy.
    with durable.locked(policy.folder):
        counts, key = made(policy.folder), (call.user, call.role, fold(call.query))
        if counts[key] >= limit:
            return Verdict.USED_UP
        counts[key] += 1
        rows = [dict(zip(_KEY, names, strict=True), count=number) for names, number in counts.items()]
        write_versioned(policy.folder / NAME, {"calls": rows})
    return Verdict.GRANTED
