"""`duckseal owner check` and `preview`."""

import argparse
import textwrap
from collections.abc import Iterator

from duckseal.base import durable
from duckseal.base.errors import DucksealError, warn
from duckseal.base.quoting import toml_key, toml_value
from duckseal.base.text_tables import counted
from duckseal.client import remote_shell
from duckseal.dataset.catalog import Catalog, Table
from duckseal.dataset.catalog import load as load_catalog
from duckseal.dataset.names import is_within
from duckseal.deploy.plan.planner import MOST_AUTO_ROLES
from duckseal.keys.ring import KeyRing
from duckseal.owner import preview as previews
from duckseal.owner.folder import Owner
from duckseal.owner.migrations import policy_version
from duckseal.owner.policy.model import Policy
from duckseal.owner.policy.resolved import ResolvedParameter, ResolvedPolicy, ResolvedSql, TypedColumns
from duckseal.owner.policy.sql import fields
from duckseal.owner.policy.visible import visible_columns
from duckseal.owner.unlock_request import UnlockRequest


def _listed(label: str, items: list[str]) -> str:
    return textwrap.fill(", ".join(items), 120, initial_indent=f"    {label}: ", subsequent_indent=" " * 6)


def _columns(columns: TypedColumns) -> str:
    return _listed("columns", [f"{toml_key(name)} {kind}" for name, kind in columns])


def _table(name: str, table: Table, keys: list[str]) -> Iterator[str]:
    hidden = [path for path, key in table.column_keys.items() if key not in keys]
    types = table.schema.types
    yield f"  table {toml_key(name)}, with all its rows"
    yield _columns(list(visible_columns(table, keys).items()))
    if present := [toml_key(path) for path in hidden if any(is_within(path, column) for column in types)]:
        yield _listed("without", present)


def _kept_from(resolved: ResolvedSql, catalog: Catalog) -> list[str]:
    return [
        f"{toml_key(name)}.{fields.label(field)}"
        for name, shown in resolved.shown.items()
        for field in sorted(fields.types(catalog.tables[name].schema.types).keys() - fields.types(dict(shown)).keys())
    ]


def _derived(resolved: ResolvedSql, catalog: Catalog, own_tables: list[str]) -> Iterator[str]:
    yield _columns(resolved.columns)
    whole = " (WHICH THE ROLE ALSO HAS WITH ALL ITS ROWS)"
    yield _listed("from", [toml_key(name) + whole * (name in own_tables) for name in resolved.tables] or ["no table"])
    if resolved.keys:
        yield _listed("with the column keys", resolved.keys)
    if kept := _kept_from(resolved, catalog):
        yield _listed("without the later columns, until it names them", kept)


def _parameter(parameter: ResolvedParameter) -> str:
    limits = [
        f"{word} {bound}" for word, bound in (("from", parameter.min), ("up to", parameter.max)) if bound is not None
    ]
    limits += [f"one of {', '.join(parameter.choices)}"] if parameter.choices else []
    return _listed(parameter.name, [parameter.type, *(limits or ["any value"])])


def _role(policy: Policy, catalog: Catalog, resolved: ResolvedPolicy, name: str) -> Iterator[str]:
    role, users = resolved.roles[name], (each.name for each in resolved.users.values() if each.role == name)
    yield f"role {toml_key(name)}: {', '.join(sorted(users)) or 'no users'}"
    for table in role.tables:
        yield from _table(table, catalog.tables[table], role.keys)
    for table in role.still_hidden:
        yield f"  not table {toml_key(table)}, which was beneath a view or query"
        yield f"    to grant it with all its rows, add to the role: unhide = [{toml_value(table)}]"
    for view_name, view in role.views.items():
        yield f"  view {toml_key(view_name)}"
        yield from _derived(view, catalog, role.tables)
    for query_name, query in role.queries.items():
        limit = policy.max_calls().get((name, query_name))
        calls = "any number of calls" if limit is None else f"{counted(limit, 'call')} for each user"
        yield f"  query {query_name}({', '.join(each.name for each in query.parameters)}), {calls}"
        yield from map(_parameter, query.parameters)
        yield from _derived(query, catalog, role.tables)


def _too_many_roles(owner: Owner, prepared: UnlockRequest) -> list[str]:
    """The limit is that of the last deployment that the owner has measured or unlocked."""
    roles, most = list(prepared.role_rights), owner.state.read().max_roles
    if most is None:
        if len(roles) > MOST_AUTO_ROLES:
            warn(f"it has {len(roles)} roles. `duckseal owner expect --lock` tells how many a server takes.")
        return []
    if len(roles) <= most:
        return []
    return [
        f"The policy has {len(roles)} roles, and the deployment was planned for {most}, so these would get nothing: "
        f"{', '.join(map(toml_key, roles[most:]))}. Merge roles, or have the operator raise max_roles."
    ]


def check(arguments: argparse.Namespace) -> None:
    owner = Owner(arguments.folder)
    policy_version.migrate(owner.folder)
    prepared, problems = owner.prepare_parts(is_trial=True)
    policy = Policy.read(owner.folder)
    if problems := problems + _too_many_roles(owner, prepared):
        raise DucksealError("\n".join(problems))
    catalog = load_catalog(policy.dataset, KeyRing(policy.keys))[0]
    for name in prepared.resolved.roles:
        print(*_role(policy, catalog, prepared.resolved, name), "", sep="\n")
    print(f"The policy checks against revision {prepared.revision} of the dataset.", flush=True)
    if prepared.counts_calls:
        warn("it sets max_calls, so it needs `duckseal owner serve`.")


def preview(arguments: argparse.Namespace) -> None:
    owner = Owner(arguments.folder)
    policy_version.migrate(owner.folder)
    policy = Policy.load(owner.folder)
    with previews.connected(policy, arguments.role, durable.own_spill_folder()) as connection:
        remote_shell.run(connection, arguments)
