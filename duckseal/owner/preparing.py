"""Makes an unlock's request from a policy and one revision of the dataset."""

import copy
from collections.abc import Callable

from duckseal.base import durable
from duckseal.base.errors import DucksealError
from duckseal.dataset.catalog import Catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner.migrations import policy_hash
from duckseal.owner.policy import grantable, grants, policy_file, rights
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedPolicy
from duckseal.owner.policy.sql.memory import ColumnMemory
from duckseal.owner.unlock_request import UnlockRequest

# Given what a policy would grant, and its mistakes.
Judge = Callable[[ResolvedPolicy, Mistakes], frozenset[rights.Right]]


def resolve(policy: Policy, catalog: Catalog, mistakes: Mistakes) -> ResolvedPolicy:
    """What is learnt of the columns is saved before any key is sent on the strength of it."""
    with durable.locked(policy.folder):
        stored = ColumnMemory.load(policy.folder)
        memory = copy.deepcopy(stored) or ColumnMemory()
        if stored is None and any(role.definitions for role in policy.roles.values()):
            from duckseal.owner.migrations import first_column_memory  # It loads DuckDB.

            memory = first_column_memory.first_memory(policy, catalog)
        resolved = grants.resolve(policy, catalog, memory, mistakes)
        if memory != stored:
            memory.save(policy.folder)
    return resolved


def prepare(
    policy: Policy, catalog: Catalog, digest: str, ring: KeyRing, judge: Judge, *, can_count: bool = True
) -> UnlockRequest:
    """Only what some table, view or query needs is unwrapped and sent, all from the owner's own catalog."""
    mistakes = Mistakes(policy.folder / policy_file.NAME, policy.mistakes)
    written = resolve(policy, catalog, mistakes)
    withheld = judge(written, mistakes)
    meant = rights.without(written, withheld)
    resolved, keys = grantable.part_of(meant, policy, catalog, ring, mistakes, can_count=can_count)
    if catalog.key not in ring.available_ids():
        raise DucksealError(f"{policy.keys} lacks the key of the catalog, {catalog.key}.")
    return UnlockRequest(
        dataset_id=catalog.id,
        revision=catalog.revision,
        catalog_digest=digest,
        renamings=tuple(catalog.renamings),
        resolved=resolved,
        former_hashes=policy_hash.former_hashes(resolved, meant),
        role_rights={name: rights.ids_of_role(name, policy, role, catalog) for name, role in resolved.roles.items()},
        placed_mistakes=tuple(mistakes.placed()),
        withheld=withheld,
        packed_keys=ring.packed({catalog.key, *keys.ids}),
        pseudonym_key=keys.for_pseudonyms,
    )
