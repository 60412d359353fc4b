"""Counts each user's calls of the approved queries that have max_calls."""

import enum

from duckseal.base.errors import DucksealError
from duckseal.dataset.names import fold
from duckseal.owner.policy.model import Policy
from duckseal.owner.protocol import CountedCall
from duckseal.owner.revocation.files import CALLS, RevocationFiles


class CallVerdict(enum.IntEnum):
    GRANTED = 0
    USED_UP = 1
    NOT_NOW = 2


def count(files: RevocationFiles, policy: Policy, call: CountedCall) -> CallVerdict:
    """A call is on the disk before it is granted, so a crash can only count one too many."""
    limit = policy.max_calls().get((call.role, call.query))
    if limit is None or not policy.admits(call.user, call.role):
        return CallVerdict.NOT_NOW  # The server has yet to get this policy.
    with files.changing() as record:
        counts, key = record.revocations.calls, (call.user, call.role, fold(call.query))
        if record.has_lost_counts:
            path = policy.folder / CALLS
            raise DucksealError(
                f"{path} is missing or damaged, and neither this machine nor a server has its counts. Restore it with "
                f'`duckseal owner restore`, or count from zero by saving this there: {{"version": 1, "calls": []}}'
            )
        if counts[key] >= limit:
            return CallVerdict.USED_UP
        counts[key] += 1
    return CallVerdict.GRANTED
