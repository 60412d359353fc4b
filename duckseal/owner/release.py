"""All that an owner hands to a server at once: a policy, the catalog that it is for, and the keys that it needs."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from duckseal.data.catalog import Catalog
from duckseal.errors import DucksealError
from duckseal.keys.ring import KeyRing, master_id
from duckseal.owner.policy import Policy


@dataclass(frozen=True)
class Release:
    dataset_id: str
    revision: int
    catalog_digest: str
    resolved: dict[str, Any]
    key_file: bytes = field(repr=False)

    @property
    def policy_hash(self) -> str:
        return hashlib.sha256(json.dumps(self.resolved, sort_keys=True).encode()).hexdigest()

    def policy_text(self, policy_revision: int) -> str:
        return json.dumps(self.resolved | {"revision": policy_revision, "catalog_digest": self.catalog_digest})


def prepare(policy: Policy, catalog: Catalog, digest: str, ring: KeyRing, *, is_latest: bool = True) -> Release:
    """Only what some role needs is unwrapped and sent, and all of it comes from the owner's own catalog."""
    resolved = policy.resolve(catalog, is_latest=is_latest)
    needed = {
        material
        for role in resolved["roles"].values()
        for table in role["tables"]
        for file in catalog.tables[table].files
        for material in file.materials
        if material == file.footer_key or master_id(material) in role["keys"]
    }
    for material in sorted(needed):
        ring.fetch_material(material, required=True)
    key_ids = {catalog.key, *map(master_id, needed)}
    if missing := key_ids - ring.available_ids():
        raise DucksealError(f"{policy.keys} lacks keys that the policy needs: {', '.join(sorted(missing))}.")
    return Release(catalog.id, catalog.revision, digest, resolved, ring.export(key_ids))
