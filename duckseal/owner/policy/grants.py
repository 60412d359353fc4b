"""What each role of a policy gets of one revision of the dataset."""

import dataclasses
import functools
from collections.abc import Collection
from typing import TYPE_CHECKING

from duckseal.base.errors import DucksealError, suggest
from duckseal.base.settings_models import TablePlace
from duckseal.base.toml_files import SettingError
from duckseal.dataset.catalog import Catalog
from duckseal.dataset.names import fold
from duckseal.owner.policy import approvals
from duckseal.owner.policy.mistakes import Mistakes
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import (
    ResolvedApproval,
    ResolvedPolicy,
    ResolvedQuery,
    ResolvedRole,
    ResolvedSql,
    ResolvedUser,
)
from duckseal.owner.policy.roles import Role
from duckseal.owner.policy.sql import renames
from duckseal.owner.policy.sql.memory import ColumnMemory

if TYPE_CHECKING:
    from duckseal.owner.policy.sql.checker import Checker


class _Resolver:
    """Whatever has a mistake is noted, and grants nothing."""

    def __init__(self, catalog: Catalog, memory: ColumnMemory, mistakes: Mistakes) -> None:
        self._catalog, self._memory, self._mistakes = catalog, memory, mistakes

    @functools.cached_property
    def _checker(self) -> "Checker":
        from duckseal.owner.policy.sql.checker import Checker

        return Checker(self._catalog.tables, self._memory)

    def _names(self, listed: list[str], known: Collection[str], place: TablePlace, setting: str) -> list[str]:
        for name in sorted(set(listed) - {"*", *known}):
            problem = f'{setting} names "{name}", which the dataset lacks. {suggest(name, known)}'
            self._mistakes.add(place.fault(setting, problem))
        return sorted(known if "*" in listed else set(listed).intersection(known))

    def tables(self, listed: list[str], place: TablePlace, setting: str) -> list[str]:
        return self._names(listed, self._catalog.tables, place, setting)

    def _once_hidden(self, name: str, role: Role, beneath: set[str]) -> set[str]:
        """Taking a view or query away grants nothing, so what was beneath it stays hidden until `unhide` names it."""
        unhidden = self.tables(role.settings.unhide, role.place, "unhide")
        self._memory.hide(name, set(map(fold, beneath)))
        # If it stayed there, taking the view away would grant the table after all.
        for table in sorted(beneath.intersection(unhidden)):
            problem = f'unhide names "{table}", which one of its views or queries still hides. Take it out.'
            self._mistakes.add(role.place.fault("unhide", problem))
        hidden = self._memory.hidden.get(name, ())
        return {table for table in self._catalog.tables if fold(table) in hidden and table not in unhidden}

    def _own_tables(self, name: str, role: Role, beneath: set[str], *, is_unclear: bool) -> tuple[list[str], list[str]]:
        """Those that it gets, and those that are still hidden.

        A table beneath its views and queries would show what those hide, so only its name grants it.
        """
        tables = self.tables(role.settings.tables, role.place, "tables")
        named = [] if role.settings.hide_beneath_views else role.settings.tables
        # A view takes the place of the table of its name, even if it has a mistake.
        taken = set(map(fold, role.listed.views))
        for table in tables:
            if fold(table) in taken and table in named:
                problem = f'tables names "{table}", which is also one of its views. Take it out, or rename the view.'
                self._mistakes.add(role.place.fault("tables", problem))
        beneath = beneath | {table for table in self._catalog.tables if fold(table) in taken}
        once_hidden = self._once_hidden(name, role, beneath)
        hidden = set(tables) if is_unclear else beneath | once_hidden
        granted = [table for table in tables if fold(table) not in taken and (table in named or table not in hidden)]
        return granted, [table for table in tables if table in once_hidden - beneath and table not in named]

    def role(self, name: str, role: Role) -> ResolvedRole:
        views: dict[str, ResolvedSql] = {}
        queries: dict[str, ResolvedQuery] = {}
        beneath, is_unclear = set[str](), False
        for definition in role.definitions:
            try:
                checked = self._checker.resolve(definition)
            except SettingError as mistake:
                self._mistakes.add(mistake)
                meant = self._checker.meant_to_read(definition)
                beneath.update(meant or ())
                is_unclear |= meant is None
                continue
            beneath.update(checked.tables)
            if isinstance(checked, ResolvedQuery):
                queries[definition.name] = checked
            else:
                views[definition.name] = checked
        tables, still_hidden = self._own_tables(name, role, beneath, is_unclear=is_unclear)
        key_ids = {key for table in self._catalog.tables.values() for key in table.column_keys.values()}
        keys = self._names(role.settings.keys, key_ids, role.place, "keys")
        return ResolvedRole(tables, keys, views, queries, still_hidden)


def _approvals(policy: Policy, catalog: Catalog, mistakes: Mistakes) -> dict[str, ResolvedApproval]:
    from duckseal.owner.policy import own_part  # It loads DuckDB.

    found = {}
    for agreement_id, approval in policy.approvals.items():
        if approval.agreement.has_expired:
            continue
        try:
            party = approval.agreement.party_with(policy.owner_certificate)
            resolved = own_part.resolve(approval.agreement, party, catalog)
            own_part.require_as_consented(resolved, party, approval.consent, catalog)
            found[agreement_id] = resolved
        except DucksealError as error:
            mistakes.add(policy.place.table(approvals.NAME).fault(agreement_id, f"{agreement_id} is paused. {error}"))
    return found


def _note_lists(policy: Policy, memory: ColumnMemory, mistakes: Mistakes) -> None:
    """A slip can make a query's table parameter unrecognisable, while its callers go on sending their lists."""
    listing = {name for name, role in policy.roles.items() if role.listed.has_table_parameter}
    # A preview has only one of the roles.
    unclear = (name for name in memory.roles_with_lists if mistakes.found or name not in policy.roles)
    memory.roles_with_lists = sorted(listing.union(unclear))


def resolve(policy: Policy, catalog: Catalog, memory: ColumnMemory, mistakes: Mistakes) -> ResolvedPolicy:
    """It brings `memory` up to date, and adds to `mistakes`."""
    memory.note_roles(list(policy.roles))
    renames.follow(catalog, memory)
    resolver, expired = _Resolver(catalog, memory, mistakes), policy.expired()
    roles = {name: resolver.role(name, role) for name, role in policy.roles.items()}
    _note_lists(policy, memory, mistakes)
    for name in roles.keys() & memory.roles_with_lists:
        roles[name] = dataclasses.replace(roles[name], expects_lists=True)
    return ResolvedPolicy(
        None if policy.resident is None else resolver.tables(policy.resident, policy.place, "resident"),
        {name: role for name, role in roles.items() if not policy.roles[name].is_unclear},
        {
            user.certificate: ResolvedUser(name, user.roles, user.end)
            for name, user in policy.users.items()
            if name not in expired
        },
        _approvals(policy, catalog, mistakes) if policy.approvals else {},
        policy.staff,
    )
