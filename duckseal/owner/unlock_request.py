"""All that an owner hands to a server at once: a policy, the catalog that it is for, and the keys that it needs."""

import functools
import json
from dataclasses import dataclass, field

from duckseal.base.secret import Secret
from duckseal.base.toml_files import PlacedMistake
from duckseal.dataset.table import Renaming
from duckseal.owner import policy_json
from duckseal.owner.policy import expiries, policy_file
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedPolicy
from duckseal.owner.policy.rights import Right
from duckseal.owner.protocol import Health, Restriction

_MOST_NAMED = 20


@dataclass(frozen=True)
class UnlockRequest:
    dataset_id: str
    revision: int
    catalog_digest: str
    renamings: tuple[Renaming, ...]
    resolved: ResolvedPolicy
    # Other hashes that state.json may have for this policy.
    former_hashes: frozenset[str]
    # The ids of each role's rights.
    role_rights: dict[str, list[str]]
    # Why parts of the policy grant nothing.
    placed_mistakes: tuple[PlacedMistake, ...]
    withheld: frozenset[Right]
    packed_keys: Secret
    # Empty unless it has a view, a query or an agreement.
    pseudonym_key: bytes = field(repr=False)

    @functools.cached_property
    def policy_hash(self) -> str:
        return policy_json.hash_of(policy_json.of_policy(self.resolved))

    @property
    def mistakes(self) -> tuple[str, ...]:
        return tuple(mistake.message for mistake in self.placed_mistakes)

    @property
    def has_views(self) -> bool:
        return any(role.views for role in self.resolved.roles.values())

    @property
    def counts_calls(self) -> bool:
        queries = [role.queries for role in self.resolved.roles.values()]
        queries += [approval.sql.queries for approval in self.resolved.approvals.values()]
        return any(query.is_counted for named in queries for query in named.values())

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

    def policy_text(
        self, number: int, health: Health, restriction: Restriction, auditors_keys: str, *, awaits_files: bool
    ) -> str:
        """`restriction` has to be read after `health`, so that nothing which was taken in between is given back."""
        values = policy_json.for_server(self.resolved)
        roles = [{"name": name, "rights": ids, **values["roles"][name]} for name, ids in self.role_rights.items()]
        names = {"revision": number, "hash": self.policy_hash, "catalog_digest": self.catalog_digest}
        order = {"after_restrictions": health.restrictions, "restriction": restriction.to_json()}
        moment = {"now": expiries.now(), "awaits_files": awaits_files}
        renamed = [(each.table, old, new) for each in self.renamings for old, new in each.names.items()]
        for_log = {"auditors_keys": auditors_keys, "renamed_columns": json.dumps(renamed) if renamed else ""}
        return json.dumps(values | {"roles": roles} | for_log | names | order | moment)
