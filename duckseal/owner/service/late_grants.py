"""Keeps what was granted after a table had changed from a host that still has the table as it was before.

An owner who drops a column, and then grants the table or writes `SELECT *`, has never granted that column.
"""

import math
from collections.abc import Collection, Iterator, Mapping

from duckseal.base import durable
from duckseal.dataset.catalog import Catalog
from duckseal.owner.policy import rights
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedPolicy
from duckseal.owner.policy.rights import Right
from duckseal.owner.policy.sql.memory import ColumnMemory
from duckseal.owner.unlock_request import UnlockRequest

# By a right's id: the dataset's revision when it was first granted.
FirstGranted = Mapping[str, int]


def _tables_of(right: Right, resolved: ResolvedPolicy) -> Collection[str]:
    """Those that it opens, or may open more of."""
    if right.kind not in ("table", "key", "view", "query") or right.name == "*":
        return ()
    role = resolved.roles[right.holder]
    if right.kind in ("table", "key"):
        return [right.name] if right.kind == "table" else role.tables
    sql = (role.views if right.kind == "view" else role.queries).get(right.name)
    return sql.tables if sql else ()


def note(policy: Policy, latest: UnlockRequest) -> FirstGranted:
    """What is no longer granted is forgotten, unless a mistake may be the reason."""
    granted = [right.id for right in rights.of_policy(policy, latest.resolved) if _tables_of(right, latest.resolved)]
    with durable.locked(policy.folder):
        memory = ColumnMemory.load(policy.folder) or ColumnMemory()
        before = memory.first_granted
        now = {right: min(before.get(right, latest.revision), latest.revision) for right in granted}
        memory.first_granted = before | now if latest.mistakes else now
        if memory.first_granted != before:
            memory.save(policy.folder)
    return memory.first_granted


def withheld_at(
    revision: int, policy: Policy, resolved: ResolvedPolicy, latest: Catalog, first_granted: FirstGranted
) -> Iterator[Right]:
    """`resolved` is for that earlier revision."""
    unchanged = {name for name, table in latest.tables.items() if table.since <= revision}
    for right in rights.of_policy(policy, resolved):
        if first_granted.get(right.id, math.inf) > revision and not unchanged.issuperset(_tables_of(right, resolved)):
            yield right
