"""All that an owner hands to a server at once: a policy, the catalog that it is for, and the keys that it needs."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from duckseal.base.errors import DucksealError
from duckseal.dataset.catalog import Catalog
from duckseal.keys.ring import KeyRing
from duckseal.owner.json_files import Json
from duckseal.owner.policy import expiries, grantable, policy_file, rights
from duckseal.owner.policy.grants import derived_of
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.rights import Right
from duckseal.owner.protocol import Health, Restriction
from duckseal.owner.revoker import PolicyVerdict

# Given what a policy would grant, and its mistakes.
Judge = Callable[[Json, Mistakes], PolicyVerdict]
_MOST_NAMED = 20


@dataclass(frozen=True)
class UnlockRequest:
    dataset_id: str
    revision: int
    catalog_digest: str
    resolved: Json
    # The ids of each role's rights, with the oldest role first.
    role_rights: dict[str, list[str]]
    # Why parts of the policy grant nothing.
    mistakes: tuple[str, ...]
    withheld: frozenset[Right]
    key_file: bytes = field(repr=False)
    # Empty unless some role has a view or a query.
    pseudonym_key: bytes = field(repr=False)

    @property
    def policy_hash(self) -> str:
        return hashlib.sha256(json.dumps(self.resolved, sort_keys=True).encode()).hexdigest()

    @property
    def has_views(self) -> bool:
        return any("views" in role for role in self.resolved["roles"].values())

    @property
    def counts_calls(self) -> bool:
        return any(each.get("is_counted") for role in self.resolved["roles"].values() for each in derived_of(role))

    def revival(self, policy: Policy) -> str | None:
        """What to tell an owner whose policy has users that they have removed."""
        names = sorted(policy.user_with(right.holder) or "" for right in self.withheld if right.kind == "certificate")
        if not names:
            return None
        return (
            f"{policy.folder / policy_file.NAME} lists users that you have removed, who stay out: {', '.join(names)}. "
            "To let one in again, run `duckseal owner remove-user` and `add-user`, which issues a new certificate."
        )

    def lag(self, policy: Policy) -> str | None:
        """What to tell an owner whose copy of the folder has missed other losses."""
        removed = {right.holder for right in self.withheld if right.kind == "certificate"}
        gone = {right.holder for right in self.withheld if right.kind == "user"}
        missed = sorted(
            right.describe(policy)
            for right in self.withheld
            if right.holder not in removed and not (right.kind == "expiry" and right.holder in gone)
        )
        if not missed:
            return None
        more = f"; and {len(missed) - _MOST_NAMED} more" if len(missed) > _MOST_NAMED else ""
        return (
            f"{policy.folder / policy_file.NAME} is behind, as a backup or a second copy can be. These were taken away "
            f"since, and stay so: {'; '.join(missed[:_MOST_NAMED])}{more}. Take them out of the policy, or give them "
            "back with `duckseal owner unlock --grant-again`."
        )

    def policy_text(self, number: int, health: Health, restriction: Restriction, *, awaits_files: bool) -> str:
        """`restriction` has to be read after `health`, so that nothing which was taken in between is given back."""
        roles = [
            {"name": name, "rights": ids, **self.resolved["roles"][name]} for name, ids in self.role_rights.items()
        ]
        users = {
            certificate: user | {"rights": rights.ids_of_user(certificate, user["role"])}
            for certificate, user in self.resolved["users"].items()
        }
        names = {"revision": number, "hash": self.policy_hash, "catalog_digest": self.catalog_digest}
        order = {"after_restrictions": health.restrictions, "restriction": restriction.to_json()}
        moment = {"now": expiries.now(), "awaits_files": awaits_files}
        return json.dumps(self.resolved | {"roles": roles, "users": users} | names | order | moment)


def prepare(
    policy: Policy, catalog: Catalog, digest: str, ring: KeyRing, judge: Judge, *, can_count: bool = True
) -> UnlockRequest:
    """Only what some table, view or query needs is unwrapped and sent, all from the owner's own catalog."""
    mistakes = Mistakes(policy.folder / policy_file.NAME, policy.mistakes)
    resolved = policy.resolve(catalog, mistakes)
    verdict = judge(resolved, mistakes)
    resolved = rights.without(resolved, verdict.withheld)
    keys = grantable.drop_the_rest(resolved["roles"], policy, catalog, ring, mistakes, can_count=can_count)
    if catalog.key not in ring.available_ids():
        raise DucksealError(f"{policy.keys} lacks the key of the catalog, {catalog.key}.")
    role_rights = {
        name: rights.ids_of_role(name, policy, resolved["roles"][name], catalog)
        for name in verdict.roles
        if name in resolved["roles"]
    }
    key_file = ring.export({catalog.key, *keys.ids})
    return UnlockRequest(
        catalog.id,
        catalog.revision,
        digest,
        resolved,
        role_rights,
        tuple(mistakes.messages()),
        verdict.withheld,
        key_file,
        keys.for_pseudonyms,
    )
