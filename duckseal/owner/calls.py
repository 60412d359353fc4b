"""Counts each user's calls of the approved queries that have max_calls."""

import enum

from duckseal.data.names import fold
from duckseal.errors import DucksealError
from duckseal.owner.policy import Policy
from duckseal.owner.protocol import Call
from duckseal.owner.revocation_files import CALLS, RevocationFiles


class Verdict(enum.IntEnum):
    GRANTED = 0
    USED_UP = 1
    NOT_NOW = 2


def count(files: RevocationFiles, policy: Policy, call: Call) -> Verdict:
    """A call is on the disk before it is granted, so a crash can only count one too many."""
    limit, user = policy.max_calls().get((call.role, call.query)), policy.users.get(call.user)
    if limit is None or user is None or user.text("role") != call.role or call.user in policy.expired():
        return Verdict.NOT_NOW  # The server has yet to get this policy.
    with files.changing() as record:
        counts, key = record.revocations.calls, (call.user, call.role, fold(call.query))
        if record.has_lost_counts:
            path = policy.folder / CALLS
            raise DucksealError(
                f"{path} is missing or damaged, and neither this machine nor a server has its counts. Restore it with "
                f'`duckseal owner restore`, or count from zero by saving this there: {{"version": 1, "calls": []}}'
            )
        if counts[key] >= limit:
            return Verdict.USED_UP
        counts[key] += 1
    return Verdict.GRANTED
