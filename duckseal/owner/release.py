"""All that an owner hands to a server at once: a policy, the catalog that it is for, and the keys that it needs."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from duckseal.data.catalog import Catalog
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing, master_id
from duckseal.owner import pseudonyms
from duckseal.owner.grants import derived_of
from duckseal.owner.policy import Policy


def _as_sent(role: dict[str, Any]) -> dict[str, Any]:
    """The first release would pass over views and queries. It does refuse a role that has no `tables`."""
    if not derived_of(role):
        return role
    return {"whole_tables" if name == "tables" else name: value for name, value in role.items()}


@dataclass(frozen=True)
class Release:
    dataset_id: str
    revision: int
    catalog_digest: str
    resolved: dict[str, Any]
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

    def policy_text(self, policy_revision: int) -> str:
        roles = {name: _as_sent(role) for name, role in self.resolved["roles"].items()}
        added = {"roles": roles, "revision": policy_revision, "catalog_digest": self.catalog_digest}
        return json.dumps(self.resolved | added)


def prepare(policy: Policy, catalog: Catalog, digest: str, ring: KeyRing, *, is_latest: bool = True) -> Release:
    """Only what some table, view or query needs is unwrapped and sent, all from the owner's own catalog."""
    resolved = policy.resolve(catalog, is_latest=is_latest)
    derived = [each for role in resolved["roles"].values() for each in derived_of(role)]
    needed = {
        material
        for reader in (*resolved["roles"].values(), *derived)
        for table in reader["tables"]
        for file in catalog.tables[table].files
        for material in file.materials
        if material == file.footer_key or master_id(material) in reader["keys"]
    }
    for material in sorted(needed):
        ring.fetch_material(material, required=True)
    key_ids = {catalog.key, *map(master_id, needed)}
    if missing := key_ids - ring.available_ids():
        raise DucksealError(f"{policy.keys} lacks keys that the policy needs: {', '.join(sorted(missing))}.")
    pseudonym_key = pseudonyms.key_of(policy.folder) if derived else b""
    return Release(catalog.id, catalog.revision, digest, resolved, ring.export(key_ids), pseudonym_key)
