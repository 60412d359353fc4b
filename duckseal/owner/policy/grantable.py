"""Takes out of a resolved policy each table, view, query and agreement that a server could not be given."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass, field

from duckseal.base.binding import UnusableFile
from duckseal.base.errors import DucksealError
from duckseal.base.quoting import shown_name
from duckseal.base.settings_models import TablePlace
from duckseal.dataset.catalog import Catalog
from duckseal.keys.kms.interface import KmsRefusal
from duckseal.keys.ring import KeyRing
from duckseal.owner.policy import approvals, pseudonyms
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.readable import NeededKey, needed_keys, visible_columns
from duckseal.owner.policy.resolved import ResolvedApproval, ResolvedPolicy, ResolvedQuery, ResolvedRole, ResolvedSql

_NEEDS_SERVICE = (
    "it sets max_calls, and only `duckseal owner serve` can count calls across replicas and restarts. Run that "
    "instead, or take max_calls out."
)


@dataclass
class Keys:
    """Those that the remaining parts need."""

    ids: set[str] = field(default_factory=set)
    for_pseudonyms: bytes = field(default=b"", repr=False)


class _KeyFinder:
    def __init__(self, policy: Policy, catalog: Catalog, ring: KeyRing) -> None:
        self._policy, self._catalog, self._ring = policy, catalog, ring
        self.keys = Keys()
        # Many roles and views ask the same, of a table that may have many files.
        self._needed: dict[tuple[str, frozenset[str]], list[NeededKey]] = {}

    def _needed_for(self, table: str, column_keys: Collection[str]) -> list[NeededKey]:
        if (question := (table, frozenset(column_keys))) not in self._needed:
            self._needed[question] = needed_keys(self._catalog.tables[table], column_keys)
        return self._needed[question]

    def find(self, tables: Collection[str], column_keys: Collection[str], *, is_derived: bool) -> str | None:
        """Returns what is missing. A KMS that is only away raises, so that its outage takes nothing from anyone."""
        try:
            needed = {key for table in tables for key in self._needed_for(table, column_keys)}
        except UnusableFile as error:
            return str(error)
        try:
            for key in sorted(needed):
                self._ring.fetch_material(key.metadata, required=True)
        except KmsRefusal as refusal:
            return str(refusal)
        key_ids = {key.id for key in needed}
        if missing := key_ids - self._ring.available_ids():
            return f"{self._policy.keys} lacks keys that the policy needs: {', '.join(sorted(missing))}."
        if is_derived and not self.keys.for_pseudonyms:
            try:
                self.keys.for_pseudonyms = pseudonyms.key_of(self._policy.folder)
            except DucksealError as error:
                return str(error)
        self.keys.ids |= key_ids
        return None


def _without_columns(table: str, catalog: Catalog, column_keys: Collection[str]) -> str | None:
    stored = catalog.tables[table]
    lacking = sorted(set(stored.column_keys.values()).difference(column_keys))
    try:
        if not lacking or visible_columns(stored, column_keys):
            return None
    except UnusableFile as error:
        return str(error)
    return f"the role has the key of no column of it. Add {' or '.join(lacking)} to keys, or list the other tables."


def _of_role(
    role: ResolvedRole, place: TablePlace, catalog: Catalog, finder: _KeyFinder, mistakes: Mistakes, *, can_count: bool
) -> ResolvedRole:
    def can_grant_table(table: str) -> bool:
        problem = _without_columns(table, catalog, role.keys) or finder.find([table], role.keys, is_derived=False)
        if problem:
            mistakes.add(place.fault("tables", f"table {shown_name(table)} cannot be granted: {problem}"))
        return not problem

    def can_grant_sql(setting: str, name: str, sql: ResolvedSql) -> bool:
        needs_service = isinstance(sql, ResolvedQuery) and sql.is_counted and not can_count
        problem = _NEEDS_SERVICE if needs_service else finder.find(sql.tables, sql.keys, is_derived=True)
        if problem:
            mistakes.add(place.fault(setting, f"{shown_name(name)} cannot be granted: {problem}"))
        return not problem

    return dataclasses.replace(
        role,
        tables=list(filter(can_grant_table, role.tables)),
        views={name: view for name, view in role.views.items() if can_grant_sql("views", name, view)},
        queries={name: query for name, query in role.queries.items() if can_grant_sql("queries", name, query)},
    )


def part_of(
    resolved: ResolvedPolicy, policy: Policy, catalog: Catalog, ring: KeyRing, mistakes: Mistakes, *, can_count: bool
) -> tuple[ResolvedPolicy, Keys]:
    """It notes why the rest is left out."""
    finder = _KeyFinder(policy, catalog, ring)
    roles = {
        name: _of_role(role, policy.roles[name].place, catalog, finder, mistakes, can_count=can_count)
        for name, role in resolved.roles.items()
    }

    def can_grant(agreement_id: str, approval: ResolvedApproval) -> bool:
        needs_service = not can_count and any(query.is_counted for query in approval.sql.queries.values())
        problem = _NEEDS_SERVICE if needs_service else finder.find(approval.tables, approval.keys, is_derived=True)
        if problem:
            place = policy.place.table(approvals.NAME)
            mistakes.add(place.fault(agreement_id, f"{agreement_id} cannot be granted: {problem}"))
        return not problem

    approved = {name: approval for name, approval in resolved.approvals.items() if can_grant(name, approval)}
    return dataclasses.replace(resolved, roles=roles, approvals=approved), finder.keys
