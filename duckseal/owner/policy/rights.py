"""A policy as single rights, so that what one edit takes away can be named, remembered and sent by itself."""

import hashlib
import json
import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from duckseal.base.quoting import toml_key
from duckseal.dataset.catalog import Catalog
from duckseal.owner.json_files import Json
from duckseal.owner.policy import expiries
from duckseal.owner.policy.model import Policy

# These belong to a certificate, and all other kinds to a role.
USER_KINDS = ("certificate", "user", "expiry")
# The setting that lists each kind.
_SETTINGS = {"table": "tables", "key": "keys", "view": "views", "query": "queries"}
_UNLIMITED = "inf"


class Right(NamedTuple):
    """
    | kind        | holder      | name       | terms                             |
    | certificate | certificate |            |                                   |
    | user        | certificate | their role |                                   |
    | expiry      | certificate |            | when they end, in milliseconds    |
    | role        | role        |            |                                   |
    | table, key  | role        | or "*"     |                                   |
    | view, query | role        | its name   | a digest of its SQL and arguments |
    | calls       | role        | a query's  | max_calls                         |
    """

    kind: str
    holder: str
    name: str = ""
    terms: str = ""

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:16]

    def describe(self, policy: Policy) -> str:
        if self.kind in USER_KINDS:
            user = toml_key(policy.user_with(self.holder) or self.holder[:16])
            return f"the later expiry of user {user}" if self.kind == "expiry" else f"user {user}"
        what = {"calls": "the higher max_calls of query"}.get(self.kind, self.kind)
        return f"{what} {toml_key(self.name)} of role {toml_key(self.holder)}"


def _of_user(values: Json) -> Iterator[Right]:
    certificate, end = values["certificate"], expiries.end_of(values.get("expires"))
    yield Right("certificate", certificate)
    yield Right("user", certificate, values["role"])
    yield Right("expiry", certificate, terms=_UNLIMITED if end is None else str(end))


def _digest(definition: Any) -> str:
    terms = {k: v for k, v in definition.items() if k != "max_calls"} if isinstance(definition, dict) else definition
    return hashlib.sha256(json.dumps(terms, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _definitions(role: Json, kind: str) -> Json:
    listed = role.get(_SETTINGS[kind])
    return listed if isinstance(listed, dict) else {}


def _listed(role: Json, kind: str) -> list[object]:
    listed = role.get(_SETTINGS[kind], [])
    return listed if isinstance(listed, list) else [listed]


def _max_calls(query: Any) -> str:
    limit = query.get("max_calls") if isinstance(query, dict) else None
    return str(limit) if type(limit) is int else _UNLIMITED


def _of_role(name: str, written: Json, resolved: Json) -> Iterator[Right]:
    yield Right("role", name)
    for kind in ("table", "key"):
        wildcard = ["*"] if "*" in _listed(written, kind) else []
        yield from (Right(kind, name, each) for each in (*wildcard, *resolved[_SETTINGS[kind]]))
    for kind in ("view", "query"):
        yield from (Right(kind, name, each, _digest(value)) for each, value in _definitions(written, kind).items())
    yield from (Right("calls", name, each, _max_calls(query)) for each, query in _definitions(written, "query").items())


def of_policy(policy: Policy, resolved: Json) -> list[Right]:
    """All that it would grant, with its roles in the file's order."""
    rights = [right for user in policy.users.values() for right in _of_user(user.values)]
    for name, role in resolved["roles"].items():
        rights += _of_role(name, policy.roles[name].values, role)
    return rights


def is_by_wildcard(right: Right, policy: Policy) -> bool:
    return right.kind in ("table", "key") and right.name not in _listed(policy.roles[right.holder].values, right.kind)


def _user_has_lost(right: Right, policy: Policy) -> bool:
    name = policy.user_with(right.holder)
    if name is None:  # An entry that is there but has a mistake grants nothing, and is not meant to take anything.
        return not policy.file.mentions(right.holder)
    now = {each.kind: each for each in _of_user(policy.users[name].values)}[right.kind]
    return float(now.terms) < float(right.terms) if right.kind == "expiry" else now != right


def is_given_up(right: Right, policy: Policy) -> bool:
    """Whether the file itself shows that the owner has taken it away, whatever the dataset holds."""
    if right.kind in USER_KINDS:
        return _user_has_lost(right, policy)
    if right.holder not in policy.roles:
        return not policy.may_hide_roles
    if right.kind == "role" or right.holder in policy.unclear_roles:
        return False
    role = policy.roles[right.holder].values
    if right.kind in ("table", "key"):
        return right.name not in _listed(role, right.kind) and "*" not in _listed(role, right.kind)
    found = _definitions(role, "query" if right.kind == "calls" else right.kind).get(right.name)
    if found is None:
        return True
    return float(_max_calls(found)) < float(right.terms) if right.kind == "calls" else _digest(found) != right.terms


def is_missing_from(right: Right, roles: dict[str, Json], users: list[Json]) -> bool:
    """Whether the readable parts of a broken file show that it is gone. What is not among them may still be there."""
    if right.kind == "user":
        return any(
            each.get("certificate") == right.holder and each.get("role", right.name) != right.name for each in users
        )
    role = roles.get(right.holder, {})
    if right.kind in ("table", "key"):
        listed = _listed(role, right.kind)
        return _SETTINGS[right.kind] in role and right.name not in listed and "*" not in listed
    if right.kind == "view":
        sql = _definitions(role, "view").get(right.name)
        return sql is not None and _digest(sql) != right.terms
    return False


def hidden_tables(policy: Policy, resolved: Json, catalog: Catalog) -> Iterator[Right]:
    """Those that a role lists, if only as `*`, and does not get because of a view or a query."""
    for name, role in resolved["roles"].items():
        listed = _listed(policy.roles[name].values, "table")
        for table in catalog.tables.keys() - set(role["tables"]):
            if "*" in listed or table in listed:
                yield Right("table", name, table)


def is_in_abeyance(right: Right, policy: Policy) -> bool:
    """Whether its holder has a mistake, or has expired."""
    if right.kind == "role":
        return right.holder not in policy.roles or right.holder in policy.unclear_roles
    name = policy.user_with(right.holder) if right.kind == "certificate" else ""
    return name is None or name in policy.expired()


def without(resolved: Json, withheld: Collection[Right]) -> Json:
    names = {("query" if right.kind == "calls" else right.kind, right.holder, right.name) for right in withheld}
    roles: Json = {}
    for name, role in resolved["roles"].items():
        roles[name] = {}
        for kind, setting in _SETTINGS.items():
            kept = [each for each in role.get(setting, ()) if (kind, name, each) not in names]
            if kind in ("table", "key"):
                roles[name][setting] = kept
            elif kept:
                roles[name][setting] = {each: role[setting][each] for each in kept}
    gone = {right.holder for right in withheld if right.kind in USER_KINDS}
    users = {certificate: user for certificate, user in resolved["users"].items() if certificate not in gone}
    return resolved | {"roles": roles, "users": users}


def ids_of_user(certificate: str, role: str) -> list[str]:
    """Those by whose loss a server ends the user's sessions."""
    return [Right("certificate", certificate).id, Right("user", certificate, role).id]


def ids_of_role(name: str, policy: Policy, role: Json, catalog: Catalog) -> list[str]:
    """Those by whose loss a server ends the role's sessions."""
    keys_in_use = {key for table in role["tables"] for key in catalog.tables[table].column_keys.values()}

    def matters(right: Right) -> bool:
        if right.kind == "calls":  # The owner's service holds calls to a lower number by itself.
            return math.isinf(float(right.terms)) and right.name in role.get("queries", ())
        if right.kind == "key":
            return right.name in keys_in_use
        return right.kind == "role" or right.name in role.get(_SETTINGS[right.kind], ())

    return [right.id for right in _of_role(name, policy.roles[name].values, role) if matters(right)]
